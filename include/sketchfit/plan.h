/* The planner: how many samples a model class needs, where best to take them, and how good a draw
 * turned out. */
#ifndef SKETCHFIT_PLAN_H
#define SKETCHFIT_PLAN_H

#include <sketchfit/design.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each class reads only the fields of skf_model that are named beside it. */
typedef enum {
  SKF_MODEL_SUBSPACE = 0, /* dimension */
  /* One of `pieces` subspaces, each of `dimension`. `vectors` holds their bases side by side. */
  SKF_MODEL_UNION = 1,
  SKF_MODEL_SPARSE = 2,   /* `sparsity` nonzeros among `dimension` entries */
  SKF_MODEL_BLOCKS = 3,   /* `sparsity` nonzero blocks of `width`, among `dimension` entries */
  SKF_MODEL_LEVELS = 4,   /* ranks[l] nonzeros among sizes[l] entries, in `parts` levels */
  SKF_MODEL_LOW_RANK = 5, /* `parts` >= 2 sides of sizes[l] and ranks[l], flattened in C order */
  /* The range of a network with `dimension` latent variables. `vectors` holds differences of
   * random outputs. */
  SKF_MODEL_NETWORK = 6,
  SKF_MODEL_TONES = 7, /* `sparsity` well separated tones on an interval */
  /* The caller's: its differences lie in exp(log_pieces) subspaces, each of `dimension`. */
  SKF_MODEL_PROJECTION = 8
} skf_model_class;

typedef struct {
  uint64_t size; /* sizeof(skf_model) */
  skf_model_class kind;
  /* For a subspace. 0: a vector u has the norm of A u in the design's measure, so any basis will
   * do. Nonzero: it has the Euclidean norm, as in all other classes. */
  int32_t orthonormal;
  int64_t dimension, sparsity, width, pieces;
  double log_pieces;
  int64_t parts;
  const int64_t *sizes, *ranks; /* in host memory */
  const skf_matrix *vectors;    /* columns in A's dtype; only skf_plan_design reads them */
} skf_model;

typedef enum {
  SKF_MEASURE_ROWS = 0,        /* rows whose variation is known */
  SKF_MEASURE_GAUSSIAN = 1,    /* independent real standard normal entries */
  SKF_MEASURE_SUBGAUSSIAN = 2, /* random signs, for instance */
  SKF_MEASURE_ENTRIES = 3      /* entries of the vector, matrix or tensor, chosen uniformly */
} skf_measurement;

/* "Variation" is the largest ratio of |B u|^2 / |u|^2, over blocks B and differences u of members
 * of the class, to the density with which B is drawn. */
typedef struct {
  uint64_t size; /* sizeof(skf_plan_options) */
  /* For a subspace: aim for a squared residual within 1 + epsilon of the best. 0: aim only for a
   * stable fit, as all other classes do. */
  double epsilon;
  double failure; /* the probability of missing that aim; default 0.05 */

  /* What skf_plan_design finds for itself. The defaults describe the best possible rows. */
  double variation;   /* default: `coherence` times the dimension of the class's differences */
  double coherence;   /* the variation of vectors with one nonzero, for sparse classes; default 1 */
  double alpha, beta; /* alpha |u|^2 <= E |A u|^2 <= beta |u|^2; default 1, or each other */
  int64_t outcomes;   /* no count is above this, since taking them all is exact; 0: no limit */
  skf_measurement measurement;
  int32_t reserved; /* 0 */

  /* For skf_plan_design, in place of A: an upper bound on |row u|^2 / |u|^2 for each row, such as
   * its leverage. alpha and beta are then taken from above. */
  const skf_matrix *profile;
  /* Output of skf_plan_design: the best probabilities, for the outcomes of one group after another.
   * A real vector in any memory. */
  skf_matrix *best;
} skf_plan_options;

/* A count is 0 where there is none, and `note` then says why. */
typedef struct {
  uint64_t size;      /* sizeof(skf_plan) */
  int64_t guaranteed; /* proved to be enough */
  int64_t practical;  /* found to be enough in experiments: the count to use */
  /* Proved to keep |A u|^2 between alpha |u|^2 / 2 and 3 beta |u|^2 / 2. */
  int64_t two_sided;
  double variation;      /* infinite for Gaussian rows; NaN if unknown */
  double best_variation; /* under the best probabilities; NaN from skf_plan_counts */
  double coherence;      /* NaN unless the class is sparse */
  double alpha, beta;
  /* Differences of members lie in exp(log_pieces) subspaces of this dimension; NaN if they do not.
   */
  double dimension, log_pieces;
  const char *note; /* static text; "" if there is nothing to add */
} skf_plan;

/* Counts from numbers alone. options may be NULL. Set plan->size first. */
SKF_API skf_status skf_plan_counts(skf_context *ctx, const skf_model *model,
                                   const skf_plan_options *options, skf_plan *plan);

/* Plans each group of a design over the rows of A, whatever its `count`. `plans` has one entry for
 * each group; set plans[0].size first. A NULL design is one uniform group over all rows. A may be
 * NULL with options->profile. For SKF_MODEL_TONES it is one column: the point of each row. */
SKF_API skf_status skf_plan_design(skf_context *ctx, const skf_model *model, const skf_matrix *a,
                                   const skf_design *design, const skf_plan_options *options,
                                   skf_plan *plans);

/* The extreme values of |weighted drawn rows of A times u|^2 / |u|^2. */
typedef struct {
  double smallest; /* 0 if the draw lost rank. It certifies the draw: 1/2 or more is good */
  double largest;
  double distortion; /* the farther of the two from 1 */
} skf_distortion;

/* Measures `count` draws from A, into as many `results` in host memory. The lists lie in A's
 * memory. The norm of u is as skf_model's `orthonormal` says; a NULL design gives every row mass 1.
 */
SKF_API skf_status skf_measure_draws(skf_context *ctx, const skf_matrix *a, int orthonormal,
                                     const skf_design *design, int64_t count,
                                     const skf_row_lists *lists, skf_distortion *results);

/* "subspace", "union", "sparse", "blocks", "levels", "lowrank", "network", "tones" or "projection".
 */
SKF_API const char *skf_model_name(skf_model_class kind);

#ifdef __cplusplus
}
#endif
#endif
