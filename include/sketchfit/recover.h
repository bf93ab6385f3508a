/* Recovery: finds the member of a model class that best explains linear measurements. */
#ifndef SKETCHFIT_RECOVER_H
#define SKETCHFIT_RECOVER_H

#include <sketchfit/operator.h>
#include <sketchfit/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Why a solver stopped. The first four give SKF_OK, and the others SKF_NOT_CONVERGED. */
typedef enum {
  /* The residual is within the tolerance, and there are enough measurements for that to count. */
  SKF_RECOVER_EXACT = 0,
  SKF_RECOVER_WITHIN_NOISE = 1, /* the same, for the noise level that was given */
  /* No noise level was given, but the measurements are ample, the fit is far closer than chance
   * allows, and a richer model does no better than it would on noise. A sparsity that is chosen
   * from under twice as many rows as columns also needs an error estimate of at most 0.1. */
  SKF_RECOVER_SETTLED = 2,
  SKF_RECOVER_OPTIMAL = 3, /* l1 with a penalty or a noise level reached its minimum */
  /* X fits, but that proves nothing: the model could fit other data as well, or other members of
   * it fit the same data. */
  SKF_RECOVER_AMBIGUOUS = 4,
  SKF_RECOVER_STALLED = 5, /* progress ended, with a residual that noise does not account for */
  SKF_RECOVER_LIMIT = 6,   /* the iterations ran out */
  /* In a batch, this member's column of B is not finite. Its X is NaN, its status SKF_NON_FINITE.
   */
  SKF_RECOVER_NON_FINITE = 7
} skf_recover_stop;

/* "exact", "within_noise", "settled", "optimal", "ambiguous", "stalled", "limit", "non_finite". */
SKF_API const char *skf_recover_stop_name(skf_recover_stop stop);

typedef enum {
  SKF_ACTIVATION_NONE = 0,
  SKF_ACTIVATION_RELU = 1,
  SKF_ACTIVATION_LEAKY_RELU = 2, /* slope 0.2 below zero */
  SKF_ACTIVATION_TANH = 3,
  SKF_ACTIVATION_SIGMOID = 4
} skf_activation;

/* output = activation(weights input + bias). Both are real, and in any layout and memory. */
typedef struct {
  skf_matrix weights; /* outputs x inputs */
  skf_matrix bias;    /* outputs x 1; NULL data for none */
  skf_activation activation;
  int32_t reserved; /* 0 */
} skf_layer;

/* Callbacks return 0; anything else ends the solve with SKF_CALLBACK_FAILED. Their matrices are
 * column-major with no gaps, in double precision. Work on device memory goes on `stream`, a
 * cudaStream_t. They must not use the context that called them. */

/* Writes the real output, n x 1, for a real latent vector, and unless `jacobian` is NULL its
 * derivatives, n x latent variables. */
typedef int (*skf_generator_callback)(void *user, const skf_matrix *latent,
                                      const skf_matrix *output, const skf_matrix *jacobian,
                                      void *stream);

/* Replaces x, n x 1, by a nearest member of the class. x is in the caller's units. */
typedef int (*skf_projection_callback)(void *user, const skf_matrix *x, void *stream);

/* A generative network: dense layers, or else a callback. Its latent variables are taken to be
 * about standard normal. */
typedef struct {
  uint64_t size; /* sizeof(skf_network) */
  int64_t layer_count;
  const skf_layer *layers;
  skf_generator_callback generate;
  void *user;
  int64_t latent;      /* the callback's number of latent variables */
  skf_memory memory;   /* of the callback's matrices */
  int32_t differences; /* nonzero: the callback has no Jacobian, so finite differences stand in */
} skf_network;

typedef struct {
  uint64_t size; /* sizeof(skf_recover_options) */
  /* The norm of the noise in a column of B, or with `joint` in all of B. 0: not known. */
  double noise;
  /* A residual below this fraction of |b| is an exact fit. Default 1e-10; 1e-5 for single B. */
  double tolerance;
  int64_t iterations; /* at most this many; the default depends on the class */
  uint64_t seed;      /* for a network's starts */

  /* Sparse, blocks and levels. Nonzero: the columns of X share their nonzero rows. Otherwise each
   * column of B is a problem of its own, a member of a batch. */
  int32_t joint;

  /* SKF_MODEL_SPARSE with no sparsity. Nonzero: minimise the sum of |column j of A| |x[j]| subject
   * to |A x - b| <= noise, or add it to |A x - b|^2 / 2 with a penalty. */
  int32_t l1;
  double penalty;     /* for l1: a fraction, below 1, of the least penalty that gives x = 0 */
  int32_t unweighted; /* for l1. Nonzero: the plain sum of |x[j]|, whatever the columns' lengths */

  /* SKF_MODEL_PROJECTION. The model's dimension and log_pieces are optional, and serve to tell a
   * fit from chance. An inexact fit needs `noise` to count. */
  skf_memory projection_memory;
  skf_projection_callback project;
  void *user;

  /* SKF_MODEL_NETWORK. */
  const skf_network *network;
  int64_t starts; /* random starts, of which the best is kept; default 10 */

  /* SKF_MODEL_TONES: x[j] is a sum of amplitude exp(i frequency points[j]), so B is complex. */
  const skf_matrix *points; /* n x 1 and real */
  double lowest_frequency, highest_frequency;

  /* Optional outputs. `parameters` has a column for each of B's, in any memory and any dtype that
   * can hold it: a network's latent vector; the index of a union's subspace; or the frequencies of
   * s tones, ascending, and then their s amplitudes. */
  skf_matrix *parameters;
  /* In host memory, one for each member: that is each column of B, or with `joint` just one. */
  int32_t *statuses; /* skf_status values */
  int32_t *stops;    /* skf_recover_stop values */
  int64_t *iteration_counts;
  int64_t *sparsities;
  double *residual_norms;
  double *error_estimates;
} skf_recover_options;

typedef struct {
  uint64_t size;        /* sizeof(skf_recover_report) */
  int64_t count;        /* of members */
  int64_t failed;       /* members whose status is not SKF_OK */
  int64_t first_failed; /* -1 if none */
  int64_t iterations;   /* the most that a member took */
  int64_t sparsity;     /* the most nonzero rows in a member's X; 0 unless the class is sparse */
  double residual_norm; /* |A X - B|, over all members with finite data */
  double seconds;
  skf_status status;
  skf_recover_stop stop; /* of the first member that failed, or else the latest in the list above */
  skf_device device;     /* SKF_DEVICE_CPU or SKF_DEVICE_CUDA */
  int32_t device_index;
  /* The largest of the members' estimates of |x - true x| / |x|. Each takes the whole residual for
   * a part of x that was missed, and assumes measurements that mix x as random ones do. NaN for a
   * member that failed, and for SKF_RECOVER_OPTIMAL. */
  double error_estimate;
} skf_recover_report;

/* Minimises |A x - b| over a model class, for each column b of B. B and X share a dtype, which is
 * complex if A is, and have any layout and memory; the arithmetic is in double. Inputs are left
 * unchanged. options and report may be NULL; otherwise set their `size` first.
 *
 * The model is the planner's. Where its `dimension` is the number of A's columns it may be 0.
 * - SKF_MODEL_SPARSE and SKF_MODEL_BLOCKS choose a `sparsity` of 0 from the data.
 * - SKF_MODEL_UNION needs `vectors`. SKF_MODEL_SUBSPACE is a union of one piece.
 * - SKF_MODEL_TONES also takes NULL for A, when B holds the samples themselves.
 *
 * Rows of A that are zero, as from padding, a mask or a weight of 0, do not count as measurements.
 * B must still be finite there, and what it holds there is part of the residual.
 *
 * SKF_NOT_CONVERGED still writes the best X found and the report, and skf_message says why it is
 * not to be trusted. In a batch a member fails alone, and the call returns the first such status.
 * report->count is 0 if the call was refused or abandoned. */
SKF_API skf_status skf_recover(skf_context *ctx, const skf_operator *a, const skf_matrix *b,
                               const skf_model *model, const skf_recover_options *options,
                               skf_matrix *x, skf_recover_report *report);

/* Fills each column of `vectors`, in any dtype and memory, with the difference of two random
 * outputs of a network: what skf_plan_design needs to find a sampling distribution for it. */
SKF_API skf_status skf_network_differences(skf_context *ctx, const skf_network *network,
                                           uint64_t seed, skf_matrix *vectors);

#ifdef __cplusplus
}
#endif
#endif
