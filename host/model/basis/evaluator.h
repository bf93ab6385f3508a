/* A basis, or one derivative of it, ready to be evaluated on an engine. It lies in scratch. */
#ifndef SKF_MODEL_BASIS_EVALUATOR_H
#define SKF_MODEL_BASIS_EVALUATOR_H

#include "model/basis/terms.h"

#define SKF_BASES(engine, operation, ...)                                                          \
  ((engine)->ops->bases->operation((engine)->state, __VA_ARGS__))

typedef struct {
  skf_engine *engine;
  const skf_terms *terms;
  const int32_t *orders; /* on the host; NULL: no derivative */
  skf_basis_program program;
} skf_evaluator;

/* skf_engine_for_views, for a job of `flops` on this basis. */
skf_status skf_engine_for_terms(skf_context *ctx, const skf_terms *terms, const char *const *names,
                                const skf_matrix *views, int inputs, int count, double flops,
                                skf_engine **engine);

/* `count` items of a host array, as the engine can read them. */
skf_status skf_share_array(skf_engine *engine, const void *host, int64_t count, size_t item_bytes,
                           void *shared);
#define SKF_SHARE(engine, host, count, shared)                                                     \
  skf_share_array(engine, host, count, sizeof *(host), (void *)(shared))

skf_status skf_open_evaluator(skf_engine *engine, const skf_terms *terms, skf_evaluator *evaluator);

/* A derivative of the plain basis, for orders that skf_read_orders gave. */
skf_status skf_derive_evaluator(const skf_evaluator *plain, const int32_t *orders,
                                skf_evaluator *derived);

/* As the back ends' `evaluate`, for every kind of basis, and writing every column. */
skf_status skf_evaluate_terms(const skf_evaluator *evaluator, skf_matrix points,
                              const double *factors, bool add, skf_matrix to);

/* How many of so many rows to hold at once, when each has `width` doubles. */
int64_t skf_points_at_once(const skf_engine *engine, int64_t rows, int64_t width);

/* Every `every`-th output of a view, from `first` on. */
skf_real_columns skf_real_columns_of(skf_matrix view, int64_t first, int64_t every);

/* One column of outputs for each of these, a real work matrix in the engine's memory: the terms
 * times it. With NULL data the outputs are the terms themselves. */
typedef struct {
  skf_matrix coefficients;
  bool squared;     /* square the terms first: only for products, with coefficients by level */
  bool check_range; /* fail, naming a point that is outside an input's range */
} skf_combination;

/* Evaluates a block at a time. The points and `to` may be in any memory. Output i of evaluator e
 * goes to column i * count + e. */
skf_status skf_combine_terms(skf_evaluator *evaluators, int64_t count, skf_matrix points,
                             skf_combination how, skf_matrix to);

#endif
