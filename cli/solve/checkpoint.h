/* The file from which a killed `solve` resumes: a saved accumulator, whose note identifies the rows
 * in it. */
#ifndef CLI_SOLVE_CHECKPOINT_H
#define CLI_SOLVE_CHECKPOINT_H

#include <sketchfit/stream.h>

#include "solve/feed.h"

/* The options that only `solve` has. */
typedef struct {
  const char *checkpoint;
  double checkpoint_seconds;
} solve_settings;

/* NULL if there is none. */
static inline const char *checkpoint_path(const settings *s) {
  return ((const solve_settings *)s->own)->checkpoint;
}

/* If the file exists, puts it in place of the empty *accumulator and moves the feed past its rows.
 * It refuses a file that is damaged or belongs to other input. */
bool resume_from_checkpoint(skf_context *ctx, const char *path, feed *f,
                            skf_accumulator **accumulator, failure *why);

bool save_checkpoint(skf_context *ctx, const char *path, const uint32_t *identity,
                     skf_accumulator *accumulator, failure *why);

#endif
