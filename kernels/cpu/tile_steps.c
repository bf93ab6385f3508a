#include "cpu/tile_steps.h"

enum {
  PANEL = 24,                      /* columns of T */
  SOLVE_BLOCK = 120,               /* the side of a square of P that is applied at once */
  LISTED_LINES = 8192,             /* which the second-level cache must hold beside the tiles */
  SKEW = SKF_LINE / sizeof(double) /* in a tile's `ld`, spreads its columns over the cache's sets */
};

/* Tall tiles spread the cost of adding up vectors' lanes, and short ones stay in the cache. */
static int64_t best_tile_rows(const skf_cpu_pass *pass, int64_t block_rows) {
  int64_t rows = pass->gram_columns && pass->x.cols <= PANEL ? 512 : 256;
  if (pass->request.kind == SKF_PASS_COARSE || pass->x.rows + pass->x.cols <= 10) rows = 1024;
  /* A short block with much work should still give each of a few threads a tile. */
  return pass->x.rows >= 64 && block_rows < 4 * rows ? 256 : rows;
}

static int64_t whole_lines(int64_t bytes) { return skf_round_up(bytes, SKF_LINE); }

skf_tiling skf_plan_tiles(skf_cpu_pass *pass, const skf_rows *block) {
  int64_t n = pass->x.rows, k = pass->x.cols, panel = skf_min(PANEL, k), number = sizeof(double);
  bool solving = pass->preconditioner.data;
  /* The weights, M, and Q or the single-precision copy. */
  int64_t columns = 1 + n + (solving || pass->request.kind == SKF_PASS_COARSE ? n : 0);
  int64_t affordable = pass->request.budget / 4 / ((columns + panel) * number);
  int64_t rows =
      skf_max(skf_min(best_tile_rows(pass, block->a.rows), affordable) / SKF_STRIP, 1) * SKF_STRIP;
  /* As many tiles, but of equal heights. */
  rows = skf_round_up(skf_ceil_div(block->a.rows, skf_ceil_div(block->a.rows, rows)), SKF_STRIP);
  int64_t ld = rows + SKEW, triangles = (pass->gram_columns > 0) + solving;
  int64_t listed_lines = skf_min(LISTED_LINES, pass->request.budget / 8 / number);
  return (skf_tiling){
      .pass = pass,
      .block = block,
      .rows = rows,
      .ld = ld,
      .count = skf_ceil_div(block->a.rows, rows),
      .panels = skf_max(skf_ceil_div(k, PANEL), 1),
      .listed_lines = listed_lines,
      .tile_work = rows * (triangles * n * n / 2 + 2 * n * k + SKF_WORK_TO_LOAD * (n + k + 1)),
      .panel_work = rows * panel * (2 * n + SKF_WORK_TO_LOAD),
      .tiles_bytes = whole_lines(sizeof(skf_row_tiles)) + columns * ld * number,
      .workspace_bytes = panel * ld * number + whole_lines((listed_lines + 1) * sizeof(char *))};
}

skf_workspace skf_open_workspace(const skf_tiling *tiling, void *room) {
  double *past_panel = (double *)room + skf_min(PANEL, tiling->pass->x.cols) * tiling->ld;
  return (skf_workspace){.panel = room, .ahead.lines = (const char **)past_panel};
}

static skf_reader reader_of(const skf_tiling *tiling, int64_t tile, skf_workspace *own) {
  int64_t first = tile * tiling->rows;
  return (skf_reader){.leaves = tiling->pass->leaves,
                      .block = tiling->block,
                      .scale = tiling->pass->request.scale,
                      .first = first,
                      .count = skf_min(tiling->rows, tiling->block->a.rows - first),
                      .ahead = &own->ahead};
}

void skf_expect(const skf_tiling *tiling, int64_t tile, int64_t panel, bool unknowns, int64_t work,
                skf_workspace *own) {
  skf_reader reader = reader_of(tiling, tile, own);
  int64_t start = tiling->pass->x.rows + panel * PANEL, parts = tiling->pass->parts;
  int64_t first = unknowns ? 0 : start;
  int64_t count = skf_list_lines(&reader, first / parts, (start + PANEL - first) / parts,
                                 own->ahead.lines, tiling->listed_lines);
  skf_pace_lookahead(&own->ahead, count, work);
}

/* Q = M P^-1, by squares of P that stay in the cache. */
static void substitute(const skf_cpu_pass *pass, const skf_row_tiles *tiles, skf_lookahead *ahead) {
  skf_tile p = pass->preconditioner;
  for (int64_t col = 0; col < p.cols; col += SOLVE_BLOCK) {
    int64_t count = skf_min(SOLVE_BLOCK, p.cols - col);
    skf_tile from = skf_tile_columns(tiles->m, col, count);
    skf_tile to = skf_tile_columns(tiles->q, col, count);
    for (int64_t row = 0; row < col; row += SOLVE_BLOCK) {
      pass->leaves->subtract(from, skf_tile_columns(tiles->q, row, SOLVE_BLOCK),
                             skf_tile_part(p, row, col, SOLVE_BLOCK, count), to, ahead);
      from = to;
    }
    pass->leaves->solve(from, skf_tile_part(p, col, col, count, count), to, ahead);
  }
}

int64_t skf_make_tiles(const skf_tiling *tiling, int64_t tile, skf_row_tiles *tiles,
                       skf_workspace *own) {
  const skf_cpu_pass *pass = tiling->pass;
  double *roots = (double *)((char *)tiles + whole_lines(sizeof *tiles));
  tiles->reader = reader_of(tiling, tile, own);
  int64_t used_rows = skf_read_weights(&tiles->reader, roots);
  skf_tile m = {roots + tiling->ld, skf_reader_rows(&tiles->reader), pass->x.rows, tiling->ld};
  skf_read_columns(&tiles->reader, 0, m);
  tiles->m = tiles->q = tiles->factor = m;
  if (pass->preconditioner.data) {
    tiles->q = tiles->factor = skf_tile_columns(m, m.cols, m.cols);
    substitute(pass, tiles, &own->ahead);
  } else if (pass->request.kind == SKF_PASS_COARSE) {
    tiles->factor = (skf_tile){m.data + m.cols * m.ld, m.rows / 2, m.cols, tiling->rows / 2 + SKEW};
    pass->leaves->narrow(m, tiles->factor);
  }
  return used_rows;
}

void skf_add_panel(const skf_tiling *tiling, const skf_row_tiles *tiles, int64_t panel,
                   skf_workspace *own, double *sums) {
  const skf_cpu_pass *pass = tiling->pass;
  int64_t n = pass->x.rows, first = panel * PANEL;
  skf_tile e = {own->panel, tiles->m.rows, skf_min(PANEL, pass->x.cols - first), tiling->ld};
  skf_reader reader = tiles->reader;
  reader.ahead = &own->ahead;
  skf_read_columns(&reader, (n + first) / pass->parts, e);
  if (n && e.cols) {
    if (!pass->from_zero)
      pass->leaves->subtract(e, tiles->m, skf_tile_columns(pass->x, first, e.cols), e, &own->ahead);
    pass->leaves->products(tiles->q, e, false,
                           skf_tile_columns(skf_gradient_sums(pass, sums), first, e.cols),
                           &own->ahead);
  }
  pass->leaves->squares(e, skf_square_sums(pass, sums) + first);
}

void skf_add_gram(const skf_tiling *tiling, const skf_row_tiles *tiles, int64_t row, int64_t col,
                  skf_workspace *own, double *sums) {
  const skf_cpu_pass *pass = tiling->pass;
  skf_products *products = pass->request.kind == SKF_PASS_COARSE ? pass->leaves->single_products
                                                                 : pass->leaves->products;
  int64_t top = row * SKF_GRAM_BLOCK, rows = skf_min(SKF_GRAM_BLOCK, pass->gram_columns - top);
  int64_t left = col * SKF_GRAM_BLOCK, cols = skf_min(SKF_GRAM_BLOCK, pass->gram_columns - left);
  products(skf_tile_columns(tiles->factor, top, rows), skf_tile_columns(tiles->factor, left, cols),
           row == col, skf_tile_part(skf_gram_sums(pass, sums), top, left, rows, cols),
           &own->ahead);
}
