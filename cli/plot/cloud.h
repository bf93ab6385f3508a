/* A scatter plot of any number of points, in fixed memory: few are drawn one by one, and many as
 * shaded cells, in which a lone point still shows. */
#ifndef CLI_PLOT_CLOUD_H
#define CLI_PLOT_CLOUD_H

#include "io/buffer.h"
#include "plot/figure.h"

/* Where the grid lies along one axis. */
typedef struct {
  double low, cells_per_unit;
} cloud_scale;

typedef struct {
  range x, y; /* of the points */
  int64_t count;
  buffer memory;
  cloud_scale scales[2];
} cloud;

/* Free it even on failure. */
bool cloud_open(cloud *c, failure *why);
void cloud_free(cloud *c);

/* Ignores a point that is not finite, or beyond 1e300. */
void cloud_add(cloud *c, double x, double y);

/* The panel's axes should cover c->x and c->y. */
void panel_cloud(const panel *p, const cloud *c);

#endif
