/* One dense least-squares problem, of any shape. */
#ifndef SKETCHFIT_LSTSQ_H
#define SKETCHFIT_LSTSQ_H

#include <sketchfit/context.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  SKF_METHOD_EXACT = 0, /* as accurate as Householder QR, usually in one read of A */
  SKF_METHOD_QR = 1,    /* Householder QR, a block of rows at a time */
  /* These two promise a squared residual within 1 + epsilon of the best. They solve exactly where
   * that is cheaper or their draws fall short; the report says what ran. */
  SKF_METHOD_SKETCH = 2, /* solves a sparse sign sketch of [A B] */
  SKF_METHOD_SAMPLE = 3, /* solves rows drawn by the leverage of [A B] */
  SKF_METHOD_LSMR = 4    /* iterates; only for a sparse A */
} skf_method;

typedef struct {
  uint64_t size; /* sizeof(skf_lstsq_options) */
  uint64_t seed; /* of all random choices; it changes an exact answer only by rounding */
  /* rows x 1, real, in A's precision and not negative: minimises the sum of w |r|^2. */
  const skf_matrix *weights;
  double ridge; /* adds ridge |x|^2, leaving out the intercept */
  skf_method method;
  int32_t intercept; /* nonzero: a column of ones precedes A, so X has one more row, its first */
  int32_t check;     /* nonzero: solve again by LAPACK on the CPU, and compare */
  int32_t skip_full_pass; /* sketch and sample: leave the residual and the excess unmeasured */
  /* Output, real, in A's precision and X's shape. NaN where there is none: with ridge, from a
   * sketch or sample, with no residual degrees of freedom, and for a coefficient that the data does
   * not determine. */
  skf_matrix *standard_errors;
  /* Outputs in host memory, one number for each right-hand side. */
  double *residual_norms;
  double *error_estimates;

  /* For sketch and sample. */
  double epsilon; /* default 0.1 */
  double failure; /* the probability that a draw misses epsilon; default 0.05 */
  int64_t count;  /* nonzero: one draw of this many rows, whatever its cost and quality */
} skf_lstsq_options;

/* "Scaled" means after scaling the weighted columns of A (its rows, if wide) to unit length. */
typedef struct {
  uint64_t size;      /* sizeof(skf_lstsq_report) */
  int64_t rows, cols; /* cols counts the intercept */
  int64_t rank;
  int64_t residual_df;     /* rows of nonzero weight, less the rank */
  double condition;        /* scaled, of the part that was kept */
  double residual_norm;    /* root of the sum of w |r|^2 over all right-hand sides, without ridge */
  double error_estimate;   /* relative error in scaled x, for the worst right-hand side */
  double seconds;          /* the solve, without the check */
  double check_difference; /* relative, in scaled x, from LAPACK's answer; NaN unless checked */
  double check_backward_error; /* relative; NaN unless checked */
  skf_status status;
  skf_method method;
  skf_device device; /* SKF_DEVICE_CPU or SKF_DEVICE_CUDA */
  int32_t device_index;
  int32_t reads; /* of A, without the check */
  /* 0 if, in a rank-deficient problem, minimising |x| would have spoilt the fit, so that scaled x
   * was minimised instead. */
  int32_t minimum_norm;
  int64_t count; /* rows in the sketch or sample that gave X; 0 for an exact solve */
  /* Estimates (squared residual / the best one) - 1, for the worst right-hand side: 0 for an exact
   * solve, infinite if the draw lost rank, and NaN without the full pass. */
  double excess;
  double check_excess; /* its true value; NaN unless a sketch or sample was checked */
} skf_lstsq_report;

/* Minimises |A X - B|, column by column, and among the minimisers |X|. A, B and X share one dtype;
 * each has its own layout and memory. Inputs are left unchanged, and X may not overlap them. The
 * work is ordered after the context's stream, and is complete on return. options and report may be
 * NULL; otherwise set their `size` first. Test the result with skf_has_answer. */
SKF_API skf_status skf_lstsq(skf_context *ctx, const skf_matrix *a, const skf_matrix *b,
                             const skf_lstsq_options *options, skf_matrix *x,
                             skf_lstsq_report *report);

/* "exact", "qr", "sketch", "sample" or "lsmr". */
SKF_API const char *skf_method_name(skf_method method);

#ifdef __cplusplus
}
#endif
#endif
