/* Plots as SVG: a figure is a grid of panels. Any text may be given; it stays text. */
#ifndef CLI_PLOT_FIGURE_H
#define CLI_PLOT_FIGURE_H

#include <stdint.h>
#include <stdio.h>

#include "io/failure.h"

/* The size of a panel's plotting area, in pixels. */
enum { PANEL_WIDTH = 340, PANEL_HEIGHT = 300 };

typedef struct {
  FILE *file;
  int across, panels; /* in one row; begun so far */
} figure;

typedef struct {
  double low, high;
} range;

/* Holds nothing, until range_include widens it. Values that are not finite are ignored. */
range empty_range(void);
void range_include(range *r, double value);

typedef struct {
  const char *label;
  range values; /* to show; a margin is added */
} axis;

typedef struct {
  FILE *file;
  double left, top;
  range x, y;
} panel;

/* Refuses a path that does not end in .svg or cannot be written. */
bool check_plot_output(const char *path, failure *why);

/* Call these from a file_writer. */
figure figure_begin(FILE *file, const char *title, int across, int down);
void figure_end(const figure *f);

/* Draws the next panel's frame, ticks and labels. */
panel figure_panel(figure *f, const char *title, axis x, axis y);

/* The same where each x is the decimal logarithm of what the ticks should say. */
panel figure_log_panel(figure *f, const char *title, axis x, axis y);

/* From values to pixels. */
double panel_x(const panel *p, double x);
double panel_y(const panel *p, double y);

void panel_point(const panel *p, double x, double y);

/* The dashed line y = intercept + slope x, as far as it lies in the panel. */
void panel_guide(const panel *p, double intercept, double slope);

/* A line of small text under the panel. */
void panel_note(const panel *p, const char *text);

typedef struct {
  const char *name;     /* for the legend */
  const double *values; /* one for each label; NaN draws nothing */
} bar_series;

/* The next panel, as horizontal bars from 0: a group for each label, of up to three series. About
 * 20 labels are readable. */
void figure_bars(figure *f, const char *title, const char *const *labels, int64_t label_count,
                 const bar_series *series, int series_count);

#endif
