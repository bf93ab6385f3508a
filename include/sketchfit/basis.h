/* Spaces of real functions of many inputs, and the points at which to sample them. */
#ifndef SKETCHFIT_BASIS_H
#define SKETCHFIT_BASIS_H

#include <sketchfit/context.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  SKF_MOST_BASIS_INPUTS = 1000,
  SKF_MOST_BASIS_TERMS = 1000000,
  SKF_MOST_BASIS_DEGREE = 1000, /* in a uniform, arcsine or periodic input */
  SKF_MOST_OTHER_DEGREE = 128,  /* in any other */
  SKF_MOST_DERIVATIVE = 4       /* by one input */
};

/* An input's distribution, its parameters in order, and the functions that are orthonormal under
 * it. A point more than 100 standard deviations out is outside even an unbounded input's range. */
typedef enum {
  SKF_LAW_UNIFORM = 0,   /* low, high: Legendre polynomials */
  SKF_LAW_ARCSINE = 1,   /* low, high: Chebyshev */
  SKF_LAW_NORMAL = 2,    /* mean, standard deviation: Hermite */
  SKF_LAW_LOGNORMAL = 3, /* the same two, of the logarithm: Hermite in the logarithm */
  SKF_LAW_GAMMA = 4,     /* shape, scale: Laguerre */
  SKF_LAW_BETA = 5,      /* alpha, beta, low, high: Jacobi. Low and high both 0 mean 0 and 1 */
  /* low, high: uniform over that period. Index 2f - 1 is the cosine of frequency f, index 2f is the
   * sine, and both have degree f. Any finite point is in range. */
  SKF_LAW_PERIODIC = 6
} skf_law;

typedef struct {
  const char *name; /* UTF-8, for messages and saved models; NULL: "x0", "x1" and so on */
  double parameters[4];
  skf_law law;
  int32_t reserved; /* 0 */
} skf_input;

typedef enum {
  SKF_BASIS_PRODUCT = 0, /* products of one orthonormal function for each input */
  /* Random features sqrt(2) cos(phase + frequencies . z), where z is the inputs (a log-normal one's
   * logarithm) scaled to mean 0 and variance 1. The first is the constant 1. */
  SKF_BASIS_FEATURES = 1,
  SKF_BASIS_FUNCTION = 2 /* the caller's */
} skf_basis_kind;

/* Which products a space has, by their degrees in each input. Lower degrees come first. */
typedef enum {
  SKF_INDICES_TOTAL = 0,      /* they add up to at most `degree` */
  SKF_INDICES_HYPERBOLIC = 1, /* the product of (each + 1) is at most degree + 1 */
  SKF_INDICES_TENSOR = 2,     /* each is at most `degree` */
  SKF_INDICES_CUSTOM = 3      /* those in `indices` */
} skf_index_set;

/* Writes the terms at some points, a row for each; or unless `orders` is NULL, their derivative of
 * these orders by each input. `points` is real, of any layout and precision; `values` is float64
 * and column-major with no gaps. Work on device memory goes on `stream`, a cudaStream_t. It must
 * not use the context. Any result but 0 ends the call with SKF_CALLBACK_FAILED. */
typedef int (*skf_basis_callback)(void *user, const skf_matrix *points, const int32_t *orders,
                                  const skf_matrix *values, void *stream);

/* Its arrays are in host memory. */
typedef struct {
  uint64_t size; /* sizeof(skf_space) */
  int64_t input_count;
  /* With SKF_BASIS_FUNCTION this may be NULL: any finite point will then do, and designs need a
   * pool. */
  const skf_input *inputs;
  skf_basis_kind kind;
  skf_index_set index_set;
  int64_t degree;
  int64_t terms;          /* of a custom index set, of features, or of a function */
  const int32_t *indices; /* terms x input_count, row-major */

  /* Features have normal frequencies, as for a Gaussian kernel of this length in z. The default is
   * the root of input_count. */
  double length_scale;
  uint64_t seed;
  /* In place of those two: terms x (1 + input_count), row-major, each row a phase and frequencies.
   */
  const double *waves;

  skf_basis_callback function;
  void *user;
  skf_memory function_memory; /* of its matrices */
  int32_t reserved;           /* 0 */
} skf_space;

/* Checks a space and counts its terms. */
SKF_API skf_status skf_space_terms(skf_context *ctx, const skf_space *space, int64_t *terms);

/* Writes a product basis's indices: terms x input_count, row-major, in host memory. */
SKF_API skf_status skf_space_indices(skf_context *ctx, const skf_space *space, int32_t *indices);

/* Writes the design matrix, points x terms; or unless `orders` is NULL, its derivative of these
 * orders by each input. Both views are real, and have any layout, precision and memory. Fits and
 * predictions do not need this. */
SKF_API skf_status skf_evaluate_basis(skf_context *ctx, const skf_space *space,
                                      const skf_matrix *points, const int32_t *orders,
                                      skf_matrix *values);

typedef enum {
  /* In proportion to the sum of the squared terms, which needs the fewest samples. Without an
   * orthonormal basis and a pool, a pool is first drawn from the inputs' laws. */
  SKF_SAMPLING_CHRISTOFFEL = 0,
  SKF_SAMPLING_ARCSINE = 1, /* towards the ends of each input, which must be bounded */
  SKF_SAMPLING_INPUTS = 2   /* from the inputs' own laws, or evenly from the pool */
} skf_sampling;

typedef struct {
  uint64_t size; /* sizeof(skf_points_options) */
  uint64_t seed;
  skf_sampling sampling;
  int32_t reserved; /* 0 */
  double failure;   /* for skf_plan_points: the chance of an unstable draw; default 0.05 */

  /* Candidates, a real row each, that stand for the inputs' joint distribution: an irregular
   * domain, or dependent inputs. The design is drawn from them. */
  const skf_matrix *pool;
  int64_t *pool_rows; /* output in host memory: which candidate each new point is. May be NULL */

  /* A design to add to, and its weights; NULL weights mean that it came from the inputs' laws. */
  const skf_matrix *existing, *existing_weights;
} skf_points_options;

/* The planner's practical count for a stable fit, existing points included. options may be NULL. */
SKF_API skf_status skf_plan_points(skf_context *ctx, const skf_space *space,
                                   const skf_points_options *options, int64_t *count);

/* Fills `points`, count x input_count, and `weights`, count x 1, both float64 in any layout and
 * memory. The sum of w f(point) estimates the mean of f without bias. Existing points come first,
 * with new weights. A candidate that is in the design already gains weight instead, and a
 * pool no larger than the draw is taken whole. So *written says how many rows are in use; without
 * a pool it may be NULL. Equal seeds give equal points, on every device but for rounding. options
 * may be NULL. */
SKF_API skf_status skf_choose_points(skf_context *ctx, const skf_space *space,
                                     const skf_points_options *options, skf_matrix *points,
                                     skf_matrix *weights, int64_t *written);

/* "uniform", "arcsine", "normal", "lognormal", "gamma", "beta" or "periodic". */
SKF_API const char *skf_law_name(skf_law law);

/* "total", "hyperbolic", "tensor" or "custom". */
SKF_API const char *skf_index_set_name(skf_index_set index_set);

/* "christoffel", "arcsine" or "inputs". */
SKF_API const char *skf_sampling_name(skf_sampling sampling);

#ifdef __cplusplus
}
#endif
#endif
