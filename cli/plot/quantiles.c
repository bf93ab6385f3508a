#include "plot/quantiles.h"

#include <math.h>
#include <sketchfit/regression.h>
#include <string.h>

/* A bin is the exponent and the leading bits of 1 + |value|, on either side of zero. */
enum { FRACTION_BITS = 9, OCTAVES = 24, HALF = OCTAVES << FRACTION_BITS };

/* Points closer than this to the last one drawn would add nothing. */
static const double least_pixels = 1.5;

typedef struct {
  int64_t count;
  range values;
} bin;

bool quantiles_open(quantiles *q, failure *why) {
  *q = (quantiles){.values = empty_range()};
  return buffer_zeros(&q->bins, 2.0 * HALF * sizeof(bin), why);
}

void quantiles_free(quantiles *q) { buffer_free(&q->bins); }

void quantiles_add(quantiles *q, double value) {
  if (!isfinite(value)) return;
  double size = 1 + fabs(value);
  int64_t bits;
  memcpy(&bits, &size, sizeof bits);
  int64_t step = (bits >> (52 - FRACTION_BITS)) - (1023 << FRACTION_BITS);
  if (step >= HALF) step = HALF - 1;
  bin *b = (bin *)q->bins.data + (value < 0 ? HALF - 1 - step : HALF + step);
  if (!b->count++) b->values = empty_range();
  range_include(&b->values, value);
  range_include(&q->values, value);
  q->count++;
}

static double normal_score(const quantiles *q, int64_t rank) {
  return skf_normal_quantile(((double)rank + 0.5) / (double)q->count);
}

typedef struct {
  const quantiles *q;
  panel panel;
  double last_x, last_y; /* in pixels */
} curve;

static void draw_point(curve *c, int64_t rank, double score, double value) {
  double x = panel_x(&c->panel, score), y = panel_y(&c->panel, value);
  if (hypot(x - c->last_x, y - c->last_y) < least_pixels && rank + 1 < c->q->count) return;
  panel_point(&c->panel, score, value);
  c->last_x = x;
  c->last_y = y;
}

/* Steps through a bin's ranks, from `first` on, about a pixel at a time. */
static void draw_bin(curve *c, const bin *b, int64_t first) {
  double pixel = (c->panel.x.high - c->panel.x.low) / PANEL_WIDTH;
  for (int64_t rank = first, last = first + b->count - 1;;) {
    double score = normal_score(c->q, rank);
    double share = b->count > 1 ? (double)(rank - first) / (double)(b->count - 1) : 0;
    draw_point(c, rank, score, b->values.low + share * (b->values.high - b->values.low));
    if (rank == last) return;
    int64_t next = (int64_t)(erfc(-(score + pixel) * M_SQRT1_2) / 2 * (double)c->q->count);
    rank = next <= rank ? rank + 1 : next < last ? next : last;
  }
}

void figure_quantiles(figure *f, const char *title, const char *label, const quantiles *q) {
  double least = q->count ? normal_score(q, 0) : 0;
  curve c = {.q = q,
             .panel = figure_panel(f, title, (axis){"quantile of the normal law", {least, -least}},
                                   (axis){label, q->values})};
  const bin *bins = (const bin *)q->bins.data;
  for (int64_t i = 0, rank = 0; i < 2 * HALF; rank += bins[i++].count)
    if (bins[i].count) draw_bin(&c, &bins[i], rank);
  panel_guide(&c.panel, 0, 1);
}
