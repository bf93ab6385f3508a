#include "plot/cloud.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The grid doubles its reach whenever a point falls outside, so the points may cover only a quarter
 * of a side. Cells are joined for drawing, until they are about DRAWN_PIXELS wide. */
enum { SINGLE_POINTS = 2000, SIDE = 512, DRAWN_PIXELS = 3, SHADES = 8 };

typedef struct {
  double points[SINGLE_POINTS][2];
  int64_t counts[SIDE * SIDE];
} content;

static content *content_of(const cloud *c) { return (content *)c->memory.data; }

bool cloud_open(cloud *c, failure *why) {
  *c = (cloud){.x = empty_range(), .y = empty_range()};
  return buffer_zeros(&c->memory, sizeof(content), why);
}

void cloud_free(cloud *c) { buffer_free(&c->memory); }

static double cell_of(cloud_scale scale, double value) {
  return (value - scale.low) * scale.cells_per_unit;
}

/* Squeezes the counts into the half of the grid that is away from the new ground. */
static void double_reach(cloud *c, int direction, bool downwards) {
  int64_t step = direction ? SIDE : 1, across = direction ? 1 : SIDE;
  for (int64_t line = 0; line < SIDE; line++) {
    int64_t *counts = content_of(c)->counts + line * across, joined[SIDE] = {0};
    for (int i = 0; i < SIDE; i++) joined[(downwards * SIDE + i) / 2] += counts[i * step];
    for (int i = 0; i < SIDE; i++) counts[i * step] = joined[i];
  }
  cloud_scale *scale = &c->scales[direction];
  if (downwards) scale->low -= SIDE / scale->cells_per_unit;
  scale->cells_per_unit /= 2;
}

static void count_point(cloud *c, const double *point) {
  int cells[2];
  for (int i = 0; i < 2; i++) {
    double cell;
    while ((cell = cell_of(c->scales[i], point[i])) < 0 || cell >= SIDE)
      double_reach(c, i, cell < 0);
    cells[i] = (int)cell;
  }
  content_of(c)->counts[cells[1] * SIDE + cells[0]]++;
}

static cloud_scale scale_for(range r) {
  double width = fmax(r.high - r.low, fmax(1e-12 * fabs(r.low), 1e-290));
  return (cloud_scale){r.low, (SIDE - 1) / width};
}

void cloud_add(cloud *c, double x, double y) {
  if (!(fabs(x) <= 1e300 && fabs(y) <= 1e300)) return;
  range_include(&c->x, x);
  range_include(&c->y, y);
  const double point[2] = {x, y};
  if (c->count == SINGLE_POINTS) {
    c->scales[0] = scale_for(c->x);
    c->scales[1] = scale_for(c->y);
    for (int i = 0; i < SINGLE_POINTS; i++) count_point(c, content_of(c)->points[i]);
  }
  if (c->count < SINGLE_POINTS)
    memcpy(content_of(c)->points[c->count], point, sizeof point);
  else
    count_point(c, point);
  c->count++;
}

/* Squares of joined cells, in pixels. */
typedef struct {
  int joined[2];
  double origin[2], size[2];
} tiling;

static tiling tile(const panel *p, const cloud *c) {
  tiling t;
  for (int i = 0; i < 2; i++) {
    double (*to_pixels)(const panel *, double) = i ? panel_y : panel_x;
    cloud_scale scale = c->scales[i];
    t.origin[i] = to_pixels(p, scale.low);
    double cell = (to_pixels(p, scale.low + SIDE / scale.cells_per_unit) - t.origin[i]) / SIDE;
    t.joined[i] = (int)fmin(fmax(round(DRAWN_PIXELS / fabs(cell)), 1), SIDE);
    t.size[i] = cell * t.joined[i];
  }
  return t;
}

static int64_t tile_count(const cloud *c, const tiling *t, int column, int row) {
  int64_t count = 0;
  for (int y = row * t->joined[1]; y < (row + 1) * t->joined[1] && y < SIDE; y++)
    for (int x = column * t->joined[0]; x < (column + 1) * t->joined[0] && x < SIDE; x++)
      count += content_of(c)->counts[y * SIDE + x];
  return count;
}

static int64_t fullest_tile(const cloud *c, const tiling *t) {
  int64_t most = 1;
  for (int row = 0; row * t->joined[1] < SIDE; row++)
    for (int column = 0; column * t->joined[0] < SIDE; column++) {
      int64_t count = tile_count(c, t, column, row);
      if (count > most) most = count;
    }
  return most;
}

/* Fills the tiles that hold at least `least` points, a run at a time. */
static void draw_shade(const panel *p, const cloud *c, const tiling *t, double least,
                       const char *colour) {
  fprintf(p->file, "<path shape-rendering=\"crispEdges\" fill=\"%s\" d=\"", colour);
  for (int row = 0; row * t->joined[1] < SIDE; row++)
    for (int column = 0; column * t->joined[0] < SIDE; column++) {
      int first = column;
      while ((double)tile_count(c, t, column, row) >= least) column++;
      if (column == first) continue;
      double width = fmax((column - first) * t->size[0], DRAWN_PIXELS),
             bottom = t->origin[1] + row * t->size[1];
      fprintf(p->file, "M%.1f %.1fh%.1fV%.1fh-%.1fz", t->origin[0] + first * t->size[0], bottom,
              width, bottom + fmin(t->size[1], -DRAWN_PIXELS), width);
    }
  fputs("\"/>\n", p->file);
}

void panel_cloud(const panel *p, const cloud *c) {
  static const char *const shades[SHADES] = {"#78abdc", "#6399d0", "#4f88c4", "#3c76b6",
                                             "#2c64a6", "#1c4e8d", "#10396f", "#08244d"};
  if (c->count <= SINGLE_POINTS) {
    for (int64_t i = 0; i < c->count; i++)
      panel_point(p, content_of(c)->points[i][0], content_of(c)->points[i][1]);
    return;
  }
  tiling t = tile(p, c);
  int64_t most = fullest_tile(c, &t);
  for (int i = 0; i < SHADES; i++)
    draw_shade(p, c, &t, pow((double)most, (double)i / SHADES), shades[i]);
  char note[96];
  snprintf(note, sizeof note, "light to dark: 1 to %" PRId64 " points, on a log scale", most);
  panel_note(p, note);
}
