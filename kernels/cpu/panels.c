#include "cpu/panels.h"

#include <string.h>

typedef struct {
  _Alignas(SKF_LINE) double entries[SKF_PANEL * SKF_PANEL];
} square;

static skf_tile as_tile(const double *entries, int64_t cols) {
  return (skf_tile){(double *)entries, SKF_PANEL, cols, SKF_PANEL};
}

/* left^H right in real form, or with `upper` only its upper triangle. */
static void find_products(const skf_leaves *leaves, skf_tile left, skf_tile right, bool upper,
                          bool is_complex, square *sums) {
  enum { ROWS = 256 }; /* so that a few columns stay in the first-level cache */
  memset(sums->entries, 0, SKF_PANEL * right.cols * sizeof(double));
  for (int64_t row = 0, count = 0; row < left.rows; row += count) {
    count = left.rows - row < 3 * ROWS / 2 ? left.rows - row : ROWS;
    leaves->products(skf_tile_part(left, row, 0, count, left.cols),
                     skf_tile_part(right, row, 0, count, right.cols), upper,
                     as_tile(sums->entries, right.cols), &(skf_lookahead){0});
  }
  for (int64_t col = 0; is_complex && col < right.cols; col += 2) {
    double *real = sums->entries + col * SKF_PANEL, *imaginary = real + SKF_PANEL;
    for (int64_t i = 0; i < left.cols; i += 2) {
      real[i] = imaginary[i + 1] += real[i];
      imaginary[i] -= real[i + 1];
      real[i + 1] = -imaginary[i];
    }
  }
}

/* The inverse of T is the upper triangle of V^H V, with half of its diagonal. */
void skf_make_panel(const skf_leaves *leaves, skf_tile columns, int64_t row, int64_t end_row,
                    const skf_reflector *reflectors, bool is_complex, skf_panel *panel) {
  int64_t first = panel->first_row = row / SKF_STRIP * SKF_STRIP, count = columns.cols;
  skf_tile v = panel->v =
      skf_tile_part(columns, first, 0, skf_round_up(end_row, SKF_STRIP) - first, count);
  bool reflects = false;
  for (int64_t j = 0; j < count >> is_complex; j++)
    reflects |= reflectors[j].head[0] != 0 || reflectors[j].head[1] != 0;
  if (!reflects) {
    panel->v.cols = 0;
    return;
  }
  for (int64_t col = 0; col < count; col++) {
    int64_t head = row - first + (col >> is_complex);
    memset(v.data + col * v.ld, 0, head * sizeof(double));
    v.data[head + col * v.ld] = reflectors[col >> is_complex].head[col & is_complex];
  }
  square inverse;
  find_products(leaves, v, v, true, is_complex, &inverse);
  double *t = panel->negated[0];
  for (int i = 0; i < 2; i++) memset(panel->negated[i], 0, SKF_PANEL * count * sizeof(double));
  for (int64_t col = 0; col < count; col++) {
    int64_t diagonal = col * (SKF_PANEL + 1);
    inverse.entries[diagonal] = reflectors[col >> is_complex].half_square;
    if (col & is_complex) inverse.entries[diagonal - 1] = 0;
    t[diagonal] = -1;
  }
  leaves->solve(as_tile(t, count), as_tile(inverse.entries, count), as_tile(t, count),
                &(skf_lookahead){0});
  for (int64_t col = 0; col < count; col++)
    for (int64_t i = 0; i < count; i++)
      panel->negated[1][i + col * SKF_PANEL] = t[col + i * SKF_PANEL];
}

void skf_apply_panel(const skf_leaves *leaves, const skf_panel *panel, bool adjoint,
                     bool is_complex, skf_tile columns) {
  static _Alignas(SKF_LINE) const double zeros[SKF_PANEL];
  skf_tile v = panel->v, c = skf_tile_part(columns, panel->first_row, 0, v.rows, columns.cols);
  if (!v.cols) return;
  square products, amounts;
  find_products(leaves, v, c, false, is_complex, &products);
  leaves->subtract((skf_tile){(double *)zeros, SKF_PANEL, c.cols, 0},
                   as_tile(panel->negated[adjoint], v.cols), as_tile(products.entries, c.cols),
                   as_tile(amounts.entries, c.cols), &(skf_lookahead){0});
  leaves->subtract(c, v, as_tile(amounts.entries, c.cols), c, &(skf_lookahead){0});
}
