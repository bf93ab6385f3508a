/* The inside of an accumulator. Its memory is the C library's, since it outlives contexts. */
#ifndef SKF_LSTSQ_STREAM_ACCUMULATOR_H
#define SKF_LSTSQ_STREAM_ACCUMULATOR_H

#include <sketchfit/stream.h>

#include "lstsq/reduce_rows.h"

struct skf_accumulator {
  int64_t cols, targets;
  skf_dtype dtype;
  skf_method method;
  skf_lead lead;
  bool weighted;           /* some block had weights */
  int64_t rows, used_rows; /* in the levels, in the guide and waiting together */

  /* A level is allocated when it is first reached, as one flat triangle. */
  skf_triangle levels[SKF_MOST_LEVELS];
  double *level_memory[SKF_MOST_LEVELS];
  skf_guide guide; /* allocated when first needed; it holds rows only if some level does */

  /* Rows as they came, row-major: A, B and one more entry whose real part is the weight. They
   * include all the rows for as long as those are fewer than the unknowns. */
  char *waiting;
  int64_t waiting_rows, waiting_room;

  void *note;
  uint64_t note_bytes;
};

static inline int64_t skf_accumulator_unknowns(const skf_accumulator *self) {
  return self->cols + (self->lead != SKF_LEAD_NONE);
}

static inline int64_t skf_waiting_row_bytes(const skf_accumulator *self) {
  return (self->cols + self->targets + 1) * skf_entry_bytes(self->dtype);
}

/* Starts a public call, which is local even on a context that ranks share. */
skf_status skf_accumulator_begin(skf_context *ctx, const skf_accumulator *self);

/* Validates the sizes, dtype and method of `model`, and makes an empty accumulator like it. */
skf_status skf_new_accumulator(skf_context *ctx, const skf_accumulator *model,
                               skf_accumulator **made);

/* realloc, with a message. It leaves *memory alone on failure. */
skf_status skf_resize(skf_context *ctx, double bytes, void *memory);

/* Makes room for `count` more waiting rows. */
skf_status skf_reserve_waiting(skf_context *ctx, skf_accumulator *self, int64_t count);

/* A run of the rows in `waiting`, which have weights only if the accumulator is weighted. */
skf_rows skf_waiting_rows(const skf_accumulator *self, int64_t first, int64_t count);

/* Copies rows to just after the waiting ones, which they do not join yet, and counts those with a
 * nonzero weight. Bad entries are found now, while the caller can still leave the block out. */
skf_status skf_stage_rows(skf_context *ctx, skf_accumulator *self, skf_rows rows,
                          int64_t *used_rows);

/* Describes the problem to the solvers. It cannot be read. */
skf_source skf_accumulator_source(skf_engine *engine, const skf_accumulator *self);

/* Sets `whole`, which is new scratch on the host, to the reduced rows; with `waiting`, to all the
 * rows. It may be empty. */
skf_status skf_accumulated_triangle(skf_engine *engine, const skf_accumulator *self, bool waiting,
                                    skf_triangle *whole);

/* Puts a filled host triangle at a level, in place of that level and those below. It changes no
 * count of rows, and nothing at all if it fails. */
skf_status skf_keep_triangle(skf_context *ctx, skf_accumulator *self, const skf_triangle *triangle,
                             int level);

skf_status skf_replace_note(skf_context *ctx, skf_accumulator *self, const void *note,
                            uint64_t bytes);

/* The highest that is filled; -1 if none. */
int skf_top_level(const skf_accumulator *self);

#endif
