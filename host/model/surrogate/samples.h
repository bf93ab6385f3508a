/* A caller's samples, checked and on the host, and the rows that they become.
 *
 * A complex output is two neighbouring real columns. Each column is fitted as (value - shift)
 * scale, so that a large mean costs no digits and no square overflows. */
#ifndef SKF_MODEL_SURROGATE_SAMPLES_H
#define SKF_MODEL_SURROGATE_SAMPLES_H

#include <sketchfit/surrogate.h>

#include "model/basis/source.h"

typedef struct {
  skf_samples given;         /* with its equations */
  skf_matrix callers_points; /* where they were given */
  int64_t outputs, parts, columns;
  int64_t used, dropped; /* runs */
  double total_weight;
  double *weights;            /* by run, adding up to 1; 0 for one that is not used */
  int64_t points;             /* distinct ones */
  int64_t *point_of, *run_of; /* by run, or -1; and by point, its first run */
  double *shift, *scale;      /* by column; an output's columns have one scale */
} skf_runs;

/* Validates the views, wherever they lie. */
skf_status skf_read_samples(skf_context *ctx, const skf_terms *terms, const skf_samples *given,
                            skf_runs *runs);

/* Brings them to the host, checks what they hold, and fills in the rest. */
skf_status skf_examine_samples(skf_context *ctx, const skf_terms *terms, bool drop_failed,
                               const char *const *output_names, skf_runs *runs);

static inline double skf_get_real(skf_real_columns from, int64_t place) {
  return from.single ? ((const float *)from.data)[place] : ((const double *)from.data)[place];
}

/* Outputs whose gradients are known at the same points, and so share their rows. The slabs are the
 * values, then the derivatives by each input that has any, then the equations. */
typedef struct {
  int64_t outputs, columns;
  int64_t *column_of; /* among all the outputs' columns */
  skf_slab_rows *slabs;
  int64_t slab_count, gradient_slabs;
  skf_matrix *host_targets; /* by slab */
  int64_t linked;           /* the first so many points have rows in the gradients' slabs */
  int64_t rows;             /* of nonzero weight */
  int64_t *row_of;          /* by point */
  double *roots;            /* of the values' weights, by row */
  bool *has_gradient;       /* by input */
} skf_system;

skf_status skf_build_systems(skf_engine *engine, const skf_terms *terms, const skf_runs *runs,
                             skf_system **systems, int64_t *count);

/* Columns are shared among threads in bands of this many, which suits either layout. */
enum { SKF_BAND = 16, SKF_PARALLEL_ENTRIES = 1 << 16 };

/* A band of a row-major view has a few cache lines in each row, too far apart for the processor to
 * foresee. This fetches those of a later row, given the places of the band's columns. */
static inline void skf_prefetch_band(skf_real_columns from, const int64_t *places, int64_t count,
                                     int64_t row, int64_t rows) {
  const int64_t lead = 16;
  if (count < SKF_BAND || from.row_step < from.output_step || row + lead >= rows) return;
  const int64_t wanted[] = {places[0], places[SKF_BAND / 2], places[SKF_BAND - 1]};
  int64_t bytes = from.single ? sizeof(float) : sizeof(double);
  for (int i = 0; i < 3; i++)
    __builtin_prefetch((const char *)from.data +
                       (wanted[i] + (row + lead) * from.row_step) * bytes);
}

#endif
