/* Regression on a table of named columns: terms, the summary, prediction and saved models. */
#ifndef SKETCHFIT_REGRESSION_H
#define SKETCHFIT_REGRESSION_H

#include <sketchfit/lstsq.h>
#include <sketchfit/model.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  SKF_REGRESSION_MOST_TERMS = 4000,  /* counting one for every level, the first included */
  SKF_REGRESSION_MOST_LEVELS = 1000, /* the default for one column */
  SKF_REGRESSION_MOST_DEGREE = 100,
  SKF_REGRESSION_MOST_FACTORS = 4 /* columns in one interaction */
};

typedef enum {
  SKF_NUMBERS = 0,
  SKF_CATEGORIES = 1, /* each value is an index into the column's levels */
  SKF_DATES = 2       /* days from 1970-01-01; they enter a model as numbers do */
} skf_column_type;

/* Some rows of one column, in host memory. NaN is a missing value. Text is UTF-8. */
typedef struct {
  const char *name;
  const double *values;
  int64_t step;              /* doubles from one row to the next; 0: no gaps */
  const char *const *levels; /* in any order, which may change from block to block */
  int64_t level_count;
  skf_column_type type;
  int32_t reserved; /* 0 */
} skf_column;

/* A block of rows. */
typedef struct {
  const skf_column *columns;
  int64_t column_count, rows;
} skf_table;

/* Gives the block numbered `index`, which must last until the next call, or leaves *block as zeros
 * after the last. Blocks are asked for in order, and have the same columns; they may have no rows.
 * Index 0 comes again at the start of each further pass. Returns 0, or else stops the fit. */
typedef int (*skf_table_reader)(void *user, int64_t index, skf_table *block);

/* Products of the terms of two or more predictors, without their powers. */
typedef struct {
  const char *const *columns;
  int64_t count;
} skf_interaction;

typedef enum {
  SKF_ERRORS_CLASSICAL = 0,
  /* White's sandwich, which allows the noise to differ from row to row. With h the leverage, each
   * squared residual is multiplied by 1, rows / residual_df, 1 / (1 - h) or 1 / (1 - h)^2. */
  SKF_ERRORS_HC0 = 1,
  SKF_ERRORS_HC1 = 2,
  SKF_ERRORS_HC2 = 3,
  SKF_ERRORS_HC3 = 4
} skf_error_kind;

/* Every column that is not a target or the weights is a predictor. */
typedef struct {
  uint64_t size; /* sizeof(skf_regression_options) */
  const char *const *targets;
  int64_t target_count;
  const char *weights; /* a column w: minimises the sum of w r^2 */
  const skf_interaction *interactions;
  int64_t interaction_count;
  int64_t degree; /* adds raw powers of each predictor that is not categorical */
  /* Of one column. By default, a column with a level for each of 20 or more rows is refused too. */
  int64_t most_levels;
  double ridge;      /* adds ridge |x|^2, leaving out the intercept */
  double confidence; /* of the intervals; default 0.95 */
  int32_t no_intercept;
  skf_error_kind errors; /* robust ones go with neither ridge, sketch nor sample */

  /* As in skf_lstsq_options. The pass that finds the levels also gives the exact answer, so sketch
   * and sample draw rows only if `count` says so. */
  skf_method method;
  int32_t check;
  uint64_t seed;
  int64_t count;

  /* Nonzero: rows that hold the sums of others are data. By default, totals are refused. */
  int32_t keep_totals;
  int32_t reserved; /* 0 */
} skf_regression_options;

/* The results for one target. What is undefined is NaN: with ridge, sketch or sample, everything
 * that rests on a standard error; and the same for a term that is not determined. */
typedef struct {
  const char *name;
  /* One for each term. p is two-sided, from Student's t with residual_df degrees of freedom. */
  const double *coefficients, *standard_errors, *t_values, *p_values, *lower, *upper;
  double r_squared, adjusted_r_squared; /* about the mean; about zero without an intercept */
  double f_value, f_p_value; /* against the intercept alone; Wald's test with robust errors */
  double residual_norm, residual_sd;
} skf_target_summary;

/* All that it points to belongs to the regression. */
typedef struct {
  int64_t term_count;
  const char *const *terms; /* "(intercept)", "carat", "x^2", "cut=Good", "carat:cut=Good" */
  /* 0 for a term that depends on others, or is zero in every row. Its coefficient is then only that
   * of the shortest solution. */
  const int32_t *determined;
  int64_t target_count;
  const skf_target_summary *targets;
  int64_t predictor_count;
  const skf_column *predictors;    /* without values; levels are in byte order, the base first */
  const char *weights;             /* or NULL */
  int64_t rows_used, rows_dropped; /* rows of weight 0 are used, but do not count in residual_df */
  int64_t rank, residual_df;
  int64_t model_df; /* the rank, without the intercept */
  double ridge, confidence;
  int32_t intercept;
  skf_error_kind errors;
  skf_method method;     /* that was asked for */
  int32_t has_inference; /* 0 with ridge, sketch or sample, or no residual degrees of freedom */
} skf_regression_summary;

/* A fitted model. It never changes, and does not depend on the context that made it. */
typedef struct skf_regression skf_regression;

/* Fits a table that is in memory. A row with a missing value is dropped and counted; an infinite
 * value is an error. A categorical column is coded against its first level in byte order, among
 * the rows that count. *fit is set if the status has an answer, or is SKF_NOT_CONVERGED or
 * SKF_CHECK_FAILED; otherwise it is NULL. report may be NULL; its `reads` are passes. */
SKF_API skf_status skf_regress(skf_context *ctx, const skf_table *table,
                               const skf_regression_options *options, skf_regression **fit,
                               skf_lstsq_report *report);

/* The same for a table that comes in blocks, in memory that does not grow with the rows (but for a
 * sample's scores). It takes one pass, and more only for robust errors, `check` or `count`. The
 * reader must not use this context. */
SKF_API skf_status skf_regress_blocks(skf_context *ctx, skf_table_reader reader, void *user,
                                      const skf_regression_options *options, skf_regression **fit,
                                      skf_lstsq_report *report);

/* fit may be NULL. */
SKF_API void skf_regression_destroy(skf_regression *fit);

SKF_API const skf_regression_summary *skf_regression_summarise(const skf_regression *fit);

typedef enum {
  SKF_INTERVAL_PREDICTION = 0, /* for a new observation: of weight 1 if the table has no weights */
  SKF_INTERVAL_CONFIDENCE = 1  /* for the mean */
} skf_interval_kind;

/* Each output is optional: SKF_FLOAT64 in host memory, with a row for each of the table's and a
 * column for each target. */
typedef struct {
  uint64_t size; /* sizeof(skf_prediction_outputs) */
  skf_matrix *values;
  skf_matrix *lower, *upper; /* need has_inference */
  /* These three describe rows of the fitted table, so they need its targets and weights. */
  skf_matrix *residuals;    /* times the root of the weight */
  skf_matrix *standardised; /* those, over residual_sd sqrt(1 - leverage) */
  skf_matrix *leverage;     /* one column */
  double confidence;        /* default: that of the fit */
  skf_interval_kind interval;
  int32_t reserved; /* 0 */
} skf_prediction_outputs;

/* The rows whose outputs are NaN, by cause. */
typedef struct {
  uint64_t size;        /* sizeof(skf_prediction_report) */
  int64_t missing;      /* a value is missing or not finite, or a term overflows */
  int64_t unseen;       /* a level did not occur in the fit */
  int64_t undetermined; /* the fitted terms were dependent, and these are not in the same way */
  const char *unseen_column, *unseen_level; /* the first such; they point into the table */
} skf_prediction_report;

/* Matches columns by name, and ignores the others. report may be NULL. */
SKF_API skf_status skf_regression_predict(skf_context *ctx, const skf_regression *fit,
                                          const skf_table *table,
                                          const skf_prediction_outputs *outputs,
                                          skf_prediction_report *report);

/* To and from a model file of the kind "regression", which keeps the whole summary. The caller
 * destroys what these make. */
SKF_API skf_status skf_regression_to_file(skf_context *ctx, const skf_regression *fit,
                                          skf_model_file **file);
SKF_API skf_status skf_regression_from_file(skf_context *ctx, const skf_model_file *file,
                                            skf_regression **fit);

/* The same, with skf_model_file_write and skf_model_file_read. */
SKF_API skf_status skf_regression_save(skf_context *ctx, const skf_regression *fit,
                                       const char *path);
SKF_API skf_status skf_regression_load(skf_context *ctx, const char *path, skf_regression **fit);

/* The days from 1970-01-01 to an ISO 8601 date such as 2024-02-29, which may go on with T or a
 * space, HH:MM[:SS[.fraction]] and Z or an offset from UTC. NaN for any other text. */
SKF_API double skf_parse_date(const char *text, size_t bytes);

/* The value below which a standard normal variable lies with this probability. */
SKF_API double skf_normal_quantile(double probability);

/* "classical", "hc0", "hc1", "hc2" or "hc3". */
SKF_API const char *skf_error_kind_name(skf_error_kind errors);

#ifdef __cplusplus
}
#endif
#endif
