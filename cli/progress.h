/* A progress bar on standard error, shown only on a terminal and only once the work has lasted a
 * moment. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const char *unit; /* "rows" */
  bool wanted, shown, updated;
  double start, next;    /* when it began, and when it may be drawn again */
  double first_fraction; /* where it began, which after a resume is not 0 */
} progress;

progress progress_start(const char *unit);

/* Cheap enough to call for every block. `fraction` is of the whole work; negative if that is not
 * known. */
void progress_update(progress *bar, int64_t count, double fraction);

/* Wipes the bar. Call it before printing anything else; a later update draws it again. */
void progress_clear(progress *bar);

/* On a monotonic clock. */
double seconds_now(void);

#endif
