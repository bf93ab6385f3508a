#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, USUAL_COLUMNS = 80 };
static const double first_delay = 0.25, interval = 0.1;

double seconds_now(void) { return omp_get_wtime(); }

progress progress_start(const char *unit) {
  double now = seconds_now();
  return (progress){
      .unit = unit, .wanted = isatty(STDERR_FILENO), .start = now, .next = now + first_delay};
}

/* A line that wrapped could not be drawn over. */
static int usable_columns(void) {
  struct winsize size = {0};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1;
}

void progress_update(progress *bar, int64_t count, double fraction) {
  if (!bar->wanted) return;
  double now = seconds_now();
  if (!bar->updated) bar->first_fraction = fraction;
  bar->updated = true;
  if (now < bar->next) return;
  bar->next = now + interval;
  bar->shown = true;

  char line[160];
  int used = 0;
  double seconds = now - bar->start;
  bool estimated = fraction > bar->first_fraction;
  fraction = fmin(fraction, 1);
  if (fraction >= 0)
    used = snprintf(line, sizeof line, "[%-*.*s] %3d%%  ", BAR_WIDTH, (int)(fraction * BAR_WIDTH),
                    "########################", (int)(100 * fraction));
  if (estimated) seconds *= (1 - fraction) / (fraction - bar->first_fraction);
  int64_t whole = (int64_t)fmin(ceil(seconds), 1e9);
  snprintf(line + used, sizeof line - used, "%" PRId64 " %s  %" PRId64 ":%02d %s", count, bar->unit,
           whole / 60, (int)(whole % 60), estimated ? "left" : "so far");
  fprintf(stderr, "\r%.*s\033[K", usable_columns(), line);
}

void progress_clear(progress *bar) {
  if (bar->shown) fputs("\r\033[K", stderr);
  bar->shown = false;
}
