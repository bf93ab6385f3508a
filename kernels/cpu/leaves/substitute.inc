/* Combinations of a tile's columns: residuals, and substitution with a triangle. */

enum { HEIGHT = 4 }; /* vectors down a block of registers */

/* block -= left factors, where `left` has `depth` columns. */
INLINE void subtract_products(vector block[COLUMNS][HEIGHT], skf_tile left, int64_t depth,
                              skf_tile factors, skf_lookahead *ahead, int width) {
  for (int64_t term = 0; term < depth; term++) {
    look_ahead(ahead, HEIGHT * width);
    UNROLLED for (int i = 0; i < HEIGHT; i++) {
      vector entries = held(column_of(left, term)[i]);
      UNROLLED for (int col = 0; col < width; col++) {
        block[col][i] -= entries * factors.data[term + col * factors.ld];
      }
    }
  }
}

/* One block of to = from - left factors, where `left` has `depth` columns. With `solving`, the rows
 * of `factors` after those are a triangle, by which the block is then divided. */
INLINE void combine_block(skf_tile from, skf_tile left, int64_t depth, skf_tile factors,
                          skf_tile to, skf_lookahead *ahead, bool solving, int width) {
  vector block[COLUMNS][HEIGHT];
  UNROLLED for (int col = 0; col < width; col++) {
    UNROLLED for (int i = 0; i < HEIGHT; i++) block[col][i] = column_of(from, col)[i];
  }
  subtract_products(block, left, depth, factors, ahead, width);
  UNROLLED for (int col = 0; col < width; col++) {
    if (solving) {
      const double *triangle = factors.data + depth + col * factors.ld;
      double reciprocal = 1 / triangle[col];
      look_ahead(ahead, HEIGHT * width);
      UNROLLED for (int i = 0; i < HEIGHT; i++) {
        UNROLLED for (int term = 0; term < col; term++) {
          block[col][i] -= block[term][i] * triangle[term];
        }
        block[col][i] *= reciprocal;
      }
    }
    UNROLLED for (int i = 0; i < HEIGHT; i++) column_of(to, col)[i] = block[col][i];
  }
}

INLINE void combine(skf_tile from, skf_tile left, skf_tile factors, skf_tile to,
                    skf_lookahead *shared_ahead, bool solving) {
  skf_lookahead ahead = *shared_ahead;
  for (int64_t row = 0; row < to.rows; row += HEIGHT * LANES)
    for (int64_t col = 0, count = 0; col < to.cols; col += count) {
      count = next_width(to.cols - col);
      WITH_CONSTANT_WIDTH(
          count,
          combine_block(skf_tile_part(from, row, col, HEIGHT * LANES, width),
                        skf_tile_part(left, row, 0, HEIGHT * LANES, left.cols),
                        solving ? col : left.cols, skf_tile_columns(factors, col, width),
                        skf_tile_part(to, row, col, HEIGHT * LANES, width), &ahead, solving, width))
    }
  shared_ahead->next = ahead.next;
}

static void subtract(skf_tile from, skf_tile left, skf_tile factors, skf_tile to,
                     skf_lookahead *ahead) {
  combine(from, left, factors, to, ahead, false);
}

static void solve(skf_tile from, skf_tile triangle, skf_tile to, skf_lookahead *ahead) {
  combine(from, to, triangle, to, ahead, true);
}
