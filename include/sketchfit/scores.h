/* Scores: how much each row matters to a fit, and so how often a design should draw it. */
#ifndef SKETCHFIT_SCORES_H
#define SKETCHFIT_SCORES_H

#include <sketchfit/context.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  /* Squared row norms of an orthonormal basis for the columns. They add up to the rank. */
  SKF_SCORES_LEVERAGE = 0,
  /* An estimate of those from a sketch. They are found exactly instead when that is cheaper. */
  SKF_SCORES_APPROXIMATE = 1,
  SKF_SCORES_NORM = 2 /* squared row norms */
} skf_score_kind;

typedef struct {
  uint64_t size; /* sizeof(skf_scores_options) */
  uint64_t seed; /* of the sketch; it changes exact scores only by rounding */
  /* B, in A's dtype, for the scores of [A B]. To the leverage of A, each column adds r_i^2 / |r|^2,
   * where r is its least-squares residual, unless r is only rounding. */
  const skf_matrix *target;
  /* rows x 1, real, in A's precision and not negative: each row is multiplied by sqrt(w). */
  const skf_matrix *weights;
  int64_t block_rows; /* one score, their sum, for each block of this many rows; default 1 */
  /* Approximate only: forces a sketch of this many rows, at least twice the columns of [A B]. */
  int64_t sketch_rows;
  skf_score_kind kind;
  int32_t intercept; /* nonzero: a column of ones precedes A */
  int32_t stacked;   /* nonzero: block t is rows t, t + blocks, ..., and not consecutive rows */
  int32_t reserved;  /* 0 */
} skf_scores_options;

typedef struct {
  uint64_t size;      /* sizeof(skf_scores_report) */
  int64_t rows, cols; /* cols counts the intercept, but not B */
  /* What the leverage adds up to: the rank of A, plus one for each residual that was kept. It and
   * `residuals` are 0 for norms. */
  int64_t rank;
  int64_t residuals; /* how many were kept */
  double condition;  /* of the part of A that was kept, with unit columns; NaN for norms */
  double seconds;
  skf_score_kind kind; /* what was computed */
  skf_device device;   /* SKF_DEVICE_CPU or SKF_DEVICE_CUDA */
  int32_t device_index;
  int32_t reads; /* of A */
} skf_scores_report;

/* Writes a score for each row, or block, of A, which may have any shape and rank. `scores` is a
 * column of SKF_FLOAT64 whatever A's dtype, in any memory, and may not overlap the inputs. Success
 * is always SKF_OK. The work is ordered after the context's stream, and is complete on return.
 * options and report may be NULL; otherwise set their `size` first. */
SKF_API skf_status skf_scores(skf_context *ctx, const skf_matrix *a,
                              const skf_scores_options *options, skf_matrix *scores,
                              skf_scores_report *report);

/* "leverage", "approximate" or "norm". */
SKF_API const char *skf_score_kind_name(skf_score_kind kind);

#ifdef __cplusplus
}
#endif
#endif
