/* Surrogates: functions learnt from few samples, with their error and their sensitivities. */
#ifndef SKETCHFIT_SURROGATE_H
#define SKETCHFIT_SURROGATE_H

#include <sketchfit/basis.h>
#include <sketchfit/model.h>
#include <sketchfit/sparse.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Linear differential equations that each output obeys at some points. At point i, the sum over the
 * parts p of coefficients[i, p] times the derivative of orders[p] is values[i]. */
typedef struct {
  skf_matrix points;
  skf_matrix values;       /* a column for each output; complex if the samples' values are */
  skf_matrix weights;      /* on the scale of the samples' weights; NULL data: ones */
  skf_matrix coefficients; /* real, with a column for each part */
  const int32_t *orders;   /* parts x inputs, row-major, in host memory */
} skf_equations;

/* A row is one run. Views have any layout, precision and memory; those with NULL data are absent.
 * Runs at the same point are merged, so that leaving one out leaves out all of them. */
typedef struct {
  uint64_t size;     /* sizeof(skf_samples) */
  skf_matrix points; /* real, with a column for each input */
  /* Real or complex, with a column for each output: the entries of a vector, or a time trace. */
  skf_matrix values;
  skf_matrix weights; /* from skf_choose_points, or on any scale; absent: ones */
  /* Column o * inputs + j is the derivative of output o by input j, in their own units; complex if
   * the values are. NaN marks one that is not known. */
  skf_matrix gradients;
  int64_t equation_count;
  const skf_equations *equations;
} skf_samples;

typedef struct {
  uint64_t size; /* sizeof(skf_surrogate_options) */

  /* Nonzero: ignore the space's degree, and take that with the least leave-one-out error. */
  int32_t auto_degree;
  /* Nonzero: keep only the terms that matter, so that the space may have more terms than there are
   * samples. This stores the design matrix. */
  int32_t sparse;
  int64_t most_degree; /* for auto_degree; 0: up to 5,000 terms, or 25,000 if sparse */
  int64_t sparsity;    /* how many terms to keep, beside the constant; 0: by cross-validation */

  /* Nonzero: leave out the runs that have a value that is not finite, instead of refusing them. */
  int32_t drop_failed;
  int32_t reserved; /* 0 */

  /* The norm of the outputs as one vector, v^H M v, in place of the sum of squares. M is real,
   * symmetric and positive definite: outputs x outputs, or outputs x 1 for a diagonal, such as the
   * quadrature weights of a time trace. It governs `whole` and the choice of degree and terms. */
  const skf_matrix *mass;
  const skf_csr *sparse_mass; /* in place of `mass` */

  /* As in skf_points_options. The mean, the variance and the stability are then over the pool. */
  const skf_matrix *pool;

  const char *const *output_names; /* UTF-8; NULL: "y0", "y1" and so on */

  /* Output, in the values' shape and any memory, and complex if they are: what a fit without each
   * point predicts there. NaN for a run that was not used. */
  skf_matrix *left_out;
} skf_surrogate_options;

/* Of the surrogate, under the inputs' laws. Features and functions have no such formula, and use
 * the weighted samples unless there is a pool. NaN stands for what the samples do not determine. */
typedef struct {
  const char *name;
  double mean[2];  /* real and imaginary */
  double variance; /* 0 if it is no more than rounding */
  /* The root mean square of the leave-one-out errors, in the output's units; infinite if some point
   * cannot be spared. That flatters a sparse fit, which reports its error on held-out fifths of the
   * samples if that is larger. */
  double loo_error;
  /* By input, the share of the variance that it causes alone, and with any others. They are NaN
   * with a pool, without a product basis, and if the variance is too near rounding to divide. */
  const double *sobol_first, *sobol_total;
} skf_output_summary;

/* Everything that this points to lasts as long as the surrogate. */
typedef struct {
  uint64_t size;   /* sizeof(skf_surrogate_summary) */
  skf_space space; /* the terms that were kept, listed as custom indices or as waves */
  /* space.terms x outputs, on the host and in double precision; complex if the values were. */
  skf_matrix coefficients;
  int64_t output_count;
  const skf_output_summary *outputs;
  /* Of the outputs as one vector, in the mass matrix's norm; mean[0] is the norm of the mean. */
  skf_output_summary whole;

  /* With auto_degree or sparse, an input that takes only k values stays below degree k. */
  int64_t degree; /* given or chosen; -1 for a space that has none */
  int64_t terms;  /* in the space, before a sparse fit chose among them */
  int64_t rank;
  int64_t rows_used, rows_dropped;
  /* The least that the weighted samples see of any function's squared norm: 1 is perfect, 0.1 is
   * sound, and near 0 the error may be far above loo_error where there are no samples. `distortion`
   * is how far any is from 1. Both are found to about two digits, and are NaN with equations, and
   * for features and functions without a pool. */
  double stability, distortion;
  double seconds;    /* 0 for a surrogate that was loaded */
  skf_status status; /* SKF_OK, or SKF_RANK_DEFICIENT if some terms or inputs are not determined */
  skf_device device;
  int32_t device_index;
  int32_t reserved;
  /* Sentences for the user on why these numbers may mislead: samples that do not follow the laws,
   * a low stability, a large error. A surrogate that was loaded has none. */
  int64_t warning_count;
  const char *const *warnings;
} skf_surrogate_summary;

/* It does not depend on the context that made it, and may be read by several threads. */
typedef struct skf_surrogate skf_surrogate;

/* Fits all outputs by weighted least squares, with one factorisation for those whose gradients are
 * known at the same points. It keeps a copy of the samples, but only a block of the design matrix.
 * options may be NULL. *surrogate is NULL unless skf_has_answer holds for the result. A function's
 * `user` must outlive it. */
SKF_API skf_status skf_surrogate_fit(skf_context *ctx, const skf_space *space,
                                     const skf_samples *samples,
                                     const skf_surrogate_options *options,
                                     skf_surrogate **surrogate);

/* Set summary->size first. */
SKF_API skf_status skf_surrogate_describe(skf_context *ctx, const skf_surrogate *surrogate,
                                          skf_surrogate_summary *summary);

/* Writes values and gradients, laid out as in skf_samples; either may be NULL. The views have any
 * layout, precision and memory, and are complex if the surrogate is. A point outside an input's
 * range is an error unless `extrapolate` is nonzero; NaN in an input that matters gives NaN. */
SKF_API skf_status skf_surrogate_predict(skf_context *ctx, const skf_surrogate *surrogate,
                                         const skf_matrix *points, int extrapolate,
                                         skf_matrix *values, skf_matrix *gradients);

/* To and from a model file of kind "surrogate". One with a caller's function cannot be saved. On
 * failure the result is NULL. */
SKF_API skf_status skf_surrogate_to_file(skf_context *ctx, const skf_surrogate *surrogate,
                                         skf_model_file **file);
SKF_API skf_status skf_surrogate_from_file(skf_context *ctx, const skf_model_file *file,
                                           skf_surrogate **surrogate);

/* surrogate may be NULL. */
SKF_API void skf_surrogate_destroy(skf_surrogate *surrogate);

#ifdef __cplusplus
}
#endif
#endif
