/* How densely a design is expected to place points, relative to the inputs' laws. A point's weight
 * is the reciprocal. Batches drawn by different rules, or for different degrees, simply add. */
#ifndef SKF_MODEL_BASIS_DENSITY_H
#define SKF_MODEL_BASIS_DENSITY_H

#include "model/basis/evaluator.h"

/* flat + arcsine (that law's density) + the sum over terms of by_level[its level] (the term)^2. */
typedef struct {
  double flat, arcsine;
  int64_t levels; /* 0 unless the basis is a product */
  double *by_level;
} skf_density;

/* The first input that is neither bounded nor periodic, or NULL. */
const skf_input *skf_unbounded_input(const skf_terms *terms);

/* Zero everywhere. */
skf_status skf_open_density(skf_context *ctx, const skf_terms *terms, skf_density *density);

void skf_add_batch(const skf_terms *terms, skf_point_rule rule, int64_t count,
                   skf_density *density);

/* Finds the density behind a design from its points and weights, on the host, and adds it. That
 * works if it was drawn by these rules for this space or one of lower degree. */
skf_status skf_add_existing(skf_engine *engine, const skf_terms *terms, skf_matrix points,
                            const double *weights, skf_density *density, bool *found);

/* Writes a weight for each point, in any memory, to host memory. */
skf_status skf_weigh_points(skf_engine *engine, const skf_terms *terms, const skf_density *density,
                            skf_matrix points, double *weights);

/* A bound on the weighted sum of the squared terms, for a product basis with bounded inputs. */
skf_status skf_bound_variation(skf_context *ctx, const skf_terms *terms, skf_point_rule rule,
                               double *variation);

#endif
