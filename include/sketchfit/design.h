/* Designs: which rows to draw, and what weight each drawn row gets. */
#ifndef SKETCHFIT_DESIGN_H
#define SKETCHFIT_DESIGN_H

#include <sketchfit/batched.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  SKF_RULE_IID = 0, /* `count` independent draws, with replacement */
  /* One coin for each outcome, with chance min(1, c score). The constant c makes the chances add up
   * to `count`, or makes them all 1 if no more outcomes than that have a positive score. */
  SKF_RULE_BERNOULLI = 1,
  SKF_RULE_EVERY = 2 /* each outcome once; `count` and the scores are ignored */
} skf_rule;

/* Scores that have been checked and summed once, to serve any number of draws. */
typedef struct skf_distribution skf_distribution;

/* Outcomes, and a rule for choosing among them. Zero means default in all but the first two fields.
 *
 * Outcome t is a block of rows that are drawn together: for j from 0 to block_rows - 1, the row
 *
 *   first_row + (blocks ? blocks[t] : t) * block_step + j * row_step.
 *
 * Groups over different matrices number their rows as if the matrices were stacked. A drawn row has
 * the weight w = (mass of its outcome) / (expected number of times that the outcome is drawn). */
typedef struct {
  int64_t outcomes;
  int64_t count; /* of outcomes to draw */
  skf_rule rule;
  /* An outcome whose score is 0 is never drawn, which biases the result unless its rows are zero.
   * That is an error unless this is set, or another group of the family has no such score. With
   * it, one of several groups may have only zeros: it then draws nothing, so see `starts`. */
  int32_t allow_zeros;

  /* outcomes x 1, real, finite and not negative, in any memory. They need not add up to 1. With
   * NULL data and no `distribution`, all outcomes are equally likely, and take no memory. */
  skf_matrix scores;
  const skf_distribution *distribution; /* in place of `scores` */

  /* The base measure gives outcome t the mass `mass` * measure[t]. Rows of a matrix need neither; a
   * pool of N points has a `mass` of 1 / N; quadrature weights are a `measure`. */
  double mass;
  skf_matrix measure; /* in the form of `scores`; NULL data: ones */

  int64_t first_row;
  int64_t block_rows;    /* default 1 */
  int64_t block_step;    /* default block_rows, or 1 if row_step is above 1 */
  int64_t row_step;      /* default 1 */
  const int64_t *blocks; /* `outcomes` of them, in host memory */

  /* Groups with one nonzero `family` are batches over the same outcomes and base measure. Their
   * expected numbers of draws are added up in each weight, so that they count as one group. */
  int64_t family;
} skf_group;

typedef struct {
  const skf_group *groups;
  int64_t count; /* from 1 to 65,536 */
} skf_design;

/* Splits `whole` into its first `fixed` outcomes, all taken, and the rest, from which its rule
 * draws whole->count - fixed. */
SKF_API skf_status skf_split_fixed(skf_context *ctx, const skf_group *whole, int64_t fixed,
                                   skf_group groups[2]);

/* Splits `whole` into `levels` groups of consecutive outcomes, and draws counts[l] from the
 * sizes[l] of level l by its rule. A level whose count is its size is taken in full. The sizes must
 * add up to whole->outcomes, and the counts to whole->count unless that is 0. */
SKF_API skf_status skf_split_levels(skf_context *ctx, const skf_group *whole, int64_t levels,
                                    const int64_t *sizes, const int64_t *counts, skf_group *groups);

/* Reads the scores once, and keeps about one byte for each. They must outlive the result unchanged.
 * It serves only this context, and must be destroyed first. On failure it is set to NULL. */
SKF_API skf_status skf_distribution_create(skf_context *ctx, const skf_matrix *scores,
                                           skf_distribution **distribution);

/* distribution may be NULL. */
SKF_API void skf_distribution_destroy(skf_distribution *distribution);

/* Where a draw goes. Replicate follows replicate; within each, group follows group; and the rows of
 * a block stay together. Bernoulli groups give their outcomes in ascending order. */
typedef struct {
  uint64_t size;    /* sizeof(skf_sample) */
  int64_t capacity; /* of `rows` and of `weights`: see skf_sample_capacity */
  int64_t *rows;
  void *weights;         /* w, not its root; real, in the precision of `dtype`. May be NULL */
  int64_t *starts;       /* replicates + 1 positions. Needed only with Bernoulli groups */
  int64_t *group_starts; /* replicates * groups + 1 positions: [r * groups + g]. May be NULL */
  skf_dtype dtype;
  skf_memory memory; /* of all four arrays */
} skf_sample;

typedef struct {
  uint64_t size; /* sizeof(skf_draw_options) */
  uint64_t seed;
  int64_t replicates;      /* independent draws of the whole design; default 1 */
  int64_t first_replicate; /* so that a series, of up to 2^32, can be drawn in parts */
} skf_draw_options;

/* The room that a draw needs. It is exact unless there are Bernoulli groups, which need more with a
 * probability below 1e-27. */
SKF_API skf_status skf_sample_capacity(skf_context *ctx, const skf_design *design,
                                       int64_t replicates, int64_t *capacity);

/* Draws the design. Equal scores and seeds give equal rows and weights, on every device and with
 * any number of threads. Raising the count of an SKF_RULE_IID group keeps its earlier draws.
 *
 * `lists` describes the result, one member for each replicate, ready for skf_lstsq_batched. options
 * and lists may be NULL. The work is ordered after the context's stream, and complete on return. */
SKF_API skf_status skf_draw(skf_context *ctx, const skf_design *design,
                            const skf_draw_options *options, const skf_sample *sample,
                            skf_row_lists *lists);

/* Writes the expected number of times that one replicate draws each outcome, group after group, to
 * a real vector in any memory: count * p with replacement, and the chance for Bernoulli. These are
 * the very numbers that draws follow and weights use. */
SKF_API skf_status skf_expected_draws(skf_context *ctx, const skf_design *design,
                                      skf_matrix *expected);

/* "iid", "bernoulli" or "every". */
SKF_API const char *skf_rule_name(skf_rule rule);

#ifdef __cplusplus
}
#endif
#endif
