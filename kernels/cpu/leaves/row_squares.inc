/* Squared lengths of the rows of a product, which never leaves the registers. */

/* Adds the squares of one block of strip factors, taking `depth` columns of the strip. */
INLINE void add_block_squares(skf_tile strip, int64_t depth, skf_tile factors, vector *sums,
                              skf_lookahead *ahead, int width) {
  vector block[COLUMNS][HEIGHT];
  UNROLLED for (int col = 0; col < width; col++) {
    UNROLLED for (int i = 0; i < HEIGHT; i++) block[col][i] = (vector){0};
  }
  subtract_products(block, strip, depth, factors, ahead, width);
  UNROLLED for (int i = 0; i < HEIGHT; i++) {
    vector sum = sums[i];
    UNROLLED for (int col = 0; col < width; col++) sum += block[col][i] * block[col][i];
    sums[i] = sum;
  }
}

INLINE void add_strip_squares(skf_tile strip, vector *sums, skf_lookahead *ahead) {
  vector chains[HEIGHT] = {0};
  for (int64_t col = 0; col < strip.cols; col++) {
    look_ahead(ahead, HEIGHT * SKF_WORK_TO_LOAD);
    const vector *entries = column_of(strip, col);
    UNROLLED for (int i = 0; i < HEIGHT; i++) chains[i] += entries[i] * entries[i];
  }
  UNROLLED for (int i = 0; i < HEIGHT; i++) sums[i] += chains[i];
}

static void row_squares(skf_tile tile, skf_tile factors, bool upper, double *column,
                        skf_lookahead *shared_ahead) {
  skf_lookahead ahead = *shared_ahead;
  for (int64_t row = 0; row < tile.rows; row += HEIGHT * LANES) {
    skf_tile strip = skf_tile_part(tile, row, 0, HEIGHT * LANES, tile.cols);
    vector *sums = (vector *)(column + row);
    UNROLLED for (int i = 0; i < HEIGHT; i++) sums[i] = (vector){0};
    if (!factors.data) add_strip_squares(strip, sums, &ahead);
    for (int64_t col = 0, count = 0; factors.data && col < factors.cols; col += count) {
      count = next_width(factors.cols - col);
      /* The real form of a complex diagonal entry reaches one row below the diagonal. */
      int64_t depth = upper ? skf_min(skf_round_up(col + count, 2), tile.cols) : tile.cols;
      WITH_CONSTANT_WIDTH(count,
                          add_block_squares(strip, depth, skf_tile_columns(factors, col, width),
                                            sums, &ahead, width))
    }
  }
  shared_ahead->next = ahead.next;
}
