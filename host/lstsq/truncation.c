/* An SVD costs a dozen QR factorisations, so it is given only what they cannot settle.
 *
 * 1. Sorting. Columns with a small diagonal entry are suspects, and go last. More are suspected
 *    until the triangle of the others, which are solid, is far from the limit.
 * 2. Clearing. Reflections from the right turn [solid, suspects] into [T 0; D E]. As T is far from
 *    the limit, the singular values near or below it are those of E, to second order.
 * 3. Grading. If E is not negligible, more reflections from the right gather its weight in its
 * first columns, and the SVD of those gives the directions to keep.
 * 4. Folding. Reflections from the left make the kept columns triangular.
 *
 * With few suspects each of these matrices is a narrow band, and the work is of the order of n^2.
 */
#include "lstsq/truncation.h"

#include <string.h>

#include "lstsq/algebra.h"

/* How far above the limit the solid triangle must be, and by how much an estimate may fall short.
 */
static const double separation = 32, margin = 8;

/* Each costs a sorting, so with more of them the SVD is as quick. */
enum { MOST_CULPRITS = 12 };

typedef enum { STRAIGHT = 0, ROWS_REVERSED = 1, COLUMNS_REVERSED = 2, BOTH_REVERSED = 3 } reversal;

/* to = from^H, perhaps with its rows or columns then reversed. */
static void take_adjoint(skf_matrix from, reversal reversed, skf_matrix to) {
  enum { BAND = 8 };
  int64_t parts = skf_parts(to.dtype);
  int64_t step = (reversed & COLUMNS_REVERSED ? -parts : parts) * to.ld;
  for (int64_t band = 0; band < from.rows; band += BAND)
    for (int64_t col = 0; col < from.cols; col++) {
      const double *in = skf_address(from, band, col);
      double *out = skf_address(to, reversed & ROWS_REVERSED ? to.rows - 1 - col : col,
                                reversed & COLUMNS_REVERSED ? to.cols - 1 - band : band);
      for (int64_t i = 0; i < skf_min(BAND, from.rows - band); i++) {
        out[i * step] = in[i * parts];
        if (parts == 2) out[i * step + 1] = -in[2 * i + 1];
      }
    }
}

static void choose_suspects(const double *sizes, int64_t n, double threshold, skf_truncation *cut) {
  int64_t placed = 0;
  for (int suspect = 0; suspect < 2; suspect++) {
    cut->solid = placed;
    for (int64_t j = 0; j < n; j++)
      if ((sizes[j] > threshold) != suspect) cut->order[placed++] = j;
  }
  cut->suspects = n - cut->solid;
}

/* Sets *culprit to the column with most weight in the weakest direction, if the diagonal gives no
 * hint of that direction, as in Kahan's matrix. Otherwise to -1. */
static skf_status find_culprit(skf_engine *cpu, skf_matrix solid, int64_t *culprit) {
  const double hidden = 1e6;
  skf_matrix weakest;
  SKF_TRY(skf_work_matrix(cpu, solid.rows, 1, solid.dtype, &weakest));
  SKF_TRY(skf_set_irregular(cpu, weakest));
  SKF_TRY(SKF_RUN(cpu, triangular, SKF_TRIANGLE_SOLVE, 1, solid, weakest));
  double least = 1, most = 0;
  for (int64_t j = 0; j < solid.cols; j++) {
    double weight = skf_magnitude(skf_get(weakest, j, 0));
    least = fmin(least, skf_magnitude(skf_get(solid, j, j)));
    if (weight > most) *culprit = j;
    most = fmax(most, weight);
  }
  if (!(most * least > hidden)) *culprit = -1;
  return SKF_OK;
}

static skf_status sort_columns(skf_matrix r, double limit, skf_matrix sorted, skf_truncation *cut) {
  const double growth = 16; /* a diagonal overstates the smallest singular value by about this */
  skf_engine *cpu = &cut->ctx->cpu;
  double *sizes, threshold = separation * limit * growth * growth / 2;
  SKF_TRY(skf_scratch_doubles(cut->ctx, r.cols, &sizes));
  for (int64_t j = 0; j < r.cols; j++) sizes[j] = skf_magnitude(skf_get(r, j, j));
  skf_mark mark = skf_scratch_mark(cut->ctx);
  for (int64_t tried = -1, culprits = 0;; tried = cut->suspects) {
    choose_suspects(sizes, r.cols, threshold, cut);
    if (cut->suspects == tried) {
      threshold *= growth;
      continue;
    }
    skf_scratch_rewind(cut->ctx, mark);
    for (int64_t j = 0; j < r.cols; j++)
      SKF_TRY(SKF_RUN(cpu, copy, skf_col_range(r, cut->order[j], 1), skf_col_range(sorted, j, 1)));
    SKF_TRY(skf_cpu_keep_reflections(cpu->state, sorted, cut->solid, &cut->sorting));
    if (!cut->solid) return SKF_OK;
    skf_matrix solid = skf_part(sorted, 0, 0, cut->solid, cut->solid);
    double inverse_norm;
    SKF_TRY(skf_estimate_inverse_norm(cpu, solid, &inverse_norm));
    if (separation * limit * inverse_norm <= 1) return SKF_OK;
    int64_t culprit = -1;
    if (culprits++ < MOST_CULPRITS) SKF_TRY(find_culprit(cpu, solid, &culprit));
    if (culprit >= 0) sizes[cut->order[culprit]] = 0;
  }
}

/* Works on the adjoint, which reversal makes a band: `cleared` is [T^H D^H; 0 E^H], with the solid
 * rows and columns reversed. */
static skf_status clear_suspects(skf_matrix sorted, skf_matrix cleared, skf_truncation *cut) {
  skf_engine *cpu = &cut->ctx->cpu;
  int64_t p = cut->solid, s = cut->suspects;
  take_adjoint(skf_row_range(sorted, 0, p), BOTH_REVERSED, skf_col_range(cleared, 0, p));
  take_adjoint(skf_part(sorted, p, p, s, s), ROWS_REVERSED, skf_part(cleared, 0, p, s, s));
  SKF_TRY(skf_set_zero(cpu, skf_part(cleared, s, p, p, s)));
  return skf_cpu_keep_reflections(cpu->state, cleared, p, &cut->clearing);
}

static skf_status is_negligible(skf_engine *cpu, skf_matrix m, double limit, bool *negligible) {
  double squares = 0, norm;
  for (int64_t j = 0; j < m.cols; j++) squares += pow(skf_column_length(m, j), 2);
  *negligible = sqrt(squares) <= limit / margin;
  if (*negligible || sqrt(squares / (double)m.cols) > limit / margin) return SKF_OK;
  SKF_TRY(skf_power_steps(cpu, m, SKF_OF_MATRIX, SKF_ROUGH_PRODUCTS, &norm));
  *negligible = norm <= limit / margin;
  return SKF_OK;
}

/* `e` is E^H. Sets how many of its rows are heavy afterwards. */
static skf_status grade(skf_matrix e, double limit, skf_truncation *cut, int64_t *heavy) {
  skf_engine *cpu = &cut->ctx->cpu;
  int64_t s = cut->suspects;
  bool negligible;
  *heavy = 0;
  SKF_TRY(is_negligible(cpu, e, limit, &negligible));
  SKF_TRY(skf_cpu_keep_reflections(cpu->state, e, negligible ? 0 : s, &cut->grading));
  while (!negligible) {
    int64_t h = *heavy = skf_min(*heavy + *heavy / 3 + 8, s);
    SKF_TRY(is_negligible(cpu, skf_part(e, h, h, s - h, s - h), limit, &negligible));
  }
  return SKF_OK;
}

static skf_status choose_directions(skf_matrix heavy, double limit, skf_truncation *cut) {
  skf_context *ctx = cut->ctx;
  int64_t h = heavy.cols, kept = 0;
  cut->kept = cut->solid;
  SKF_TRY(skf_work_matrix(&ctx->cpu, h, h, heavy.dtype, &cut->directions));
  if (!h) return SKF_OK;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_matrix reduced;
  double *values;
  SKF_TRY(skf_scratch_doubles(ctx, h, &values));
  SKF_TRY(skf_clone(ctx, SKF_HOST, heavy, &reduced));
  SKF_TRY(SKF_RUN(&ctx->cpu, householder, reduced, h));
  SKF_TRY(skf_cpu_svd(&ctx->services, skf_row_range(reduced, 0, h), values, cut->directions));
  while (kept < h && values[kept] > limit) kept++;
  if (kept) cut->inverse_norm = 1 / values[kept - 1];
  cut->kept += kept;
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}

/* The suspects' rows go first, which makes a band again. */
static skf_status fold(skf_matrix cleared, skf_matrix heavy, skf_matrix folded,
                       skf_truncation *cut) {
  skf_engine *cpu = &cut->ctx->cpu;
  int64_t p = cut->solid, s = cut->suspects, spared = cut->kept - p;
  take_adjoint(skf_part(cleared, 0, p, p, s), COLUMNS_REVERSED, skf_part(folded, 0, 0, s, p));
  take_adjoint(skf_part(cleared, 0, 0, p, p), BOTH_REVERSED, skf_part(folded, s, 0, p, p));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, heavy, false, skf_col_range(cut->directions, 0, spared), 0,
                  skf_part(folded, 0, p, s, spared)));
  SKF_TRY(skf_set_zero(cpu, skf_part(folded, s, p, p, spared)));
  SKF_TRY(skf_cpu_keep_reflections(cpu->state, skf_col_range(folded, 0, cut->kept), cut->kept,
                                   &cut->folding));
  cut->core = skf_part(folded, 0, 0, cut->kept, cut->kept);
  double estimate;
  SKF_TRY(skf_power_steps(cpu, cut->core, SKF_OF_INVERSE, SKF_ROUGH_PRODUCTS, &estimate));
  skf_raise(&cut->inverse_norm, estimate);
  return SKF_OK;
}

skf_status skf_truncate(skf_context *ctx, skf_matrix r, double norm, double tolerance,
                        skf_truncation *cut) {
  const int sharp_products = 24;
  *cut = (skf_truncation){.ctx = ctx, .kept = r.cols};
  double limit = tolerance * norm;
  skf_matrix sorted, cleared, heavy;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, r.cols * sizeof *cut->order, (void **)&cut->order));
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, r, &sorted));
  SKF_TRY(sort_columns(r, limit, sorted, cut));
  int64_t p = cut->solid, s = cut->suspects, h;
  if (!s) return SKF_OK;
  SKF_TRY(skf_scratch_like(ctx, SKF_HOST, r, &cleared));
  SKF_TRY(clear_suspects(sorted, cleared, cut));
  SKF_TRY(grade(skf_part(cleared, p, p, s, s), limit, cut, &h));
  SKF_TRY(skf_work_matrix(&ctx->cpu, s, h, r.dtype, &heavy));
  take_adjoint(skf_part(cleared, p, p, h, s), STRAIGHT, heavy);
  if (h) SKF_TRY(skf_power_steps(&ctx->cpu, r, SKF_OF_TRIANGLE, sharp_products, &norm));
  SKF_TRY(choose_directions(heavy, fmax(limit, tolerance * norm), cut));
  return cut->kept < r.cols ? fold(cleared, heavy, sorted, cut) : SKF_OK;
}

typedef int64_t row_map(const skf_truncation *cut, int64_t row);

static int64_t behind_suspects(const skf_truncation *cut, int64_t row) {
  return row < cut->solid ? row + cut->suspects : row - cut->solid;
}

static int64_t solid_reversed(const skf_truncation *cut, int64_t row) {
  return row < cut->solid ? cut->solid - 1 - row : row;
}

static int64_t unsorted(const skf_truncation *cut, int64_t row) {
  return cut->order[cut->solid + cut->suspects - 1 - row];
}

/* Moves each row to its place, or back from there. */
static skf_status move_rows(const skf_truncation *cut, row_map *place, bool back, skf_matrix m) {
  skf_mark mark = skf_scratch_mark(cut->ctx);
  int64_t parts = skf_parts(m.dtype), length = m.rows * parts, *places;
  double *old;
  SKF_TRY(skf_scratch_doubles(cut->ctx, length, &old));
  SKF_TRY(skf_scratch(cut->ctx, SKF_HOST, length * sizeof *places, (void **)&places));
  for (int64_t i = 0; i < m.rows; i++)
    for (int64_t part = 0; part < parts; part++)
      places[i * parts + part] = place(cut, i) * parts + part;
  for (int64_t col = 0; col < m.cols; col++) {
    double *column = skf_address(m, 0, col);
    memcpy(old, column, length * sizeof *old);
    for (int64_t i = 0; i < length; i++) column[back ? i : places[i]] = old[back ? places[i] : i];
  }
  skf_scratch_rewind(cut->ctx, mark);
  return SKF_OK;
}

skf_status skf_apply_left(const skf_truncation *cut, bool adjoint, skf_matrix m) {
  skf_device_state *cpu = cut->ctx->cpu.state;
  SKF_TRY(skf_cpu_apply_reflections(cpu, adjoint ? cut->sorting : cut->folding, adjoint, m));
  SKF_TRY(move_rows(cut, behind_suspects, !adjoint, m));
  return skf_cpu_apply_reflections(cpu, adjoint ? cut->folding : cut->sorting, adjoint, m);
}

/* The part of V that acts on the suspects' rows of m. */
static skf_status apply_grading(const skf_truncation *cut, bool adjoint, skf_matrix m) {
  skf_engine *cpu = &cut->ctx->cpu;
  skf_mark mark = skf_scratch_mark(cut->ctx);
  skf_matrix suspects = skf_row_range(m, cut->solid, cut->suspects), old;
  skf_matrix heavy = skf_row_range(suspects, 0, cut->directions.rows);
  if (adjoint) SKF_TRY(skf_cpu_apply_reflections(cpu->state, cut->grading, true, suspects));
  SKF_TRY(skf_clone(cut->ctx, SKF_HOST, heavy, &old));
  SKF_TRY(SKF_RUN(cpu, multiply, 1, cut->directions, adjoint, old, 0, heavy));
  skf_scratch_rewind(cut->ctx, mark);
  return adjoint ? SKF_OK : skf_cpu_apply_reflections(cpu->state, cut->grading, false, suspects);
}

skf_status skf_apply_right(const skf_truncation *cut, bool adjoint, skf_matrix m) {
  if (!adjoint) SKF_TRY(apply_grading(cut, false, m));
  SKF_TRY(move_rows(cut, adjoint ? unsorted : solid_reversed, adjoint, m));
  SKF_TRY(skf_cpu_apply_reflections(cut->ctx->cpu.state, cut->clearing, adjoint, m));
  SKF_TRY(move_rows(cut, adjoint ? solid_reversed : unsorted, adjoint, m));
  return adjoint ? apply_grading(cut, true, m) : SKF_OK;
}
