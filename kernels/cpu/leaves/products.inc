/* Inner products of tiles' columns. With `single`, each lane holds two floats. */

INLINE vector plus(vector first, vector second, bool single) {
  if (!single) return first + second;
  return (vector)((vector_floats)first + (vector_floats)second);
}

INLINE vector plus_product(vector sum, vector left, vector right, bool single) {
  if (!single) return sum + left * right;
  return (vector)((vector_floats)sum + (vector_floats)left * (vector_floats)right);
}

INLINE vector fold_lanes(vector first, vector second, bool single) {
  return plus(deal_lanes(first, second, false), deal_lanes(first, second, true), single);
}

INLINE vector fold_pairs(vector first, vector second, bool single) {
  return plus(deal_pairs(first, second, false), deal_pairs(first, second, true), single);
}

INLINE double sum_of_lanes(vector total) {
  total = fold_lanes(total, total, false);
  UNROLLED for (int lanes = LANES; lanes > 2; lanes /= 2) total = fold_pairs(total, total, false);
  return total[0];
}

/* Adds the lanes of each vector in a group to its own sum. */
INLINE void add_group(const vector group[SKF_GROUP], double *sums, bool single) {
  typedef double four __attribute__((vector_size(32), aligned(8), may_alias));
  typedef float four_floats __attribute__((vector_size(16)));
  typedef float four_pairs __attribute__((vector_size(32)));
  vector low = fold_lanes(group[0], group[1], single);
  vector high = fold_lanes(group[2], group[3], single);
  if (LANES >= 4) low = fold_pairs(low, high, single);
  if (LANES == 8) low = fold_pairs(low, low, single);
  four totals = __builtin_shufflevector(low, high, 0, 1, 2, 3);
  if (single) {
    four_pairs pairs = (four_pairs)totals;
    four_floats floats = __builtin_shufflevector(pairs, pairs, 0, 2, 4, 6) +
                         __builtin_shufflevector(pairs, pairs, 1, 3, 5, 7);
    totals = (four){floats[0], floats[1], floats[2], floats[3]};
  }
  *(four *)sums += totals;
}

/* A short last group repeats its last column. */
INLINE void find_group(skf_tile tile, int64_t first, const vector *columns[SKF_GROUP]) {
  UNROLLED for (int i = 0; i < SKF_GROUP; i++) {
    columns[i] = column_of(tile, skf_min(first + i, tile.cols - 1));
  }
}

/* All of `left` against `width` columns, which stay in the first-level cache. */
INLINE void add_columns(skf_tile left, skf_tile right, skf_tile sums, skf_lookahead *ahead,
                        bool single, int width) {
  for (int64_t first = 0; first < left.cols; first += SKF_GROUP) {
    const vector *columns[SKF_GROUP];
    find_group(left, first, columns);
    vector block[COLUMNS][SKF_GROUP];
    UNROLLED for (int col = 0; col < width; col++) {
      UNROLLED for (int i = 0; i < SKF_GROUP; i++) block[col][i] = (vector){0};
    }
    for (int64_t step = 0; step < left.rows / LANES; step++) {
      look_ahead(ahead, SKF_GROUP * width);
      vector others[COLUMNS];
      UNROLLED for (int col = 0; col < width; col++) others[col] =
          held(column_of(right, col)[step]);
      UNROLLED for (int i = 0; i < SKF_GROUP; i++) {
        vector entries = held(columns[i][step]);
        UNROLLED for (int col = 0; col < width; col++) {
          block[col][i] = plus_product(block[col][i], entries, others[col], single);
        }
      }
    }
    UNROLLED for (int col = 0; col < width; col++) {
      add_group(block[col], sums.data + first + col * sums.ld, single);
    }
  }
}

INLINE void add_rectangle(skf_tile left, skf_tile right, skf_tile sums, skf_lookahead *shared_ahead,
                          bool single) {
  skf_lookahead ahead = *shared_ahead;
  for (int64_t col = 0, count = 0; col < right.cols; col += count) {
    count = next_width(right.cols - col);
    WITH_CONSTANT_WIDTH(count,
                        add_columns(left, skf_tile_columns(right, col, width),
                                    skf_tile_columns(sums, col, width), &ahead, single, width))
  }
  shared_ahead->next = ahead.next;
}

/* One group against itself. */
INLINE void add_corner(skf_tile tile, skf_tile sums, skf_lookahead *shared_ahead, bool single) {
  skf_lookahead ahead = *shared_ahead;
  const vector *columns[SKF_GROUP];
  find_group(tile, 0, columns);
  vector block[SKF_GROUP][SKF_GROUP] = {0};
  for (int64_t step = 0; step < tile.rows / LANES; step++) {
    look_ahead(&ahead, SKF_GROUP * (SKF_GROUP + 1) / 2);
    vector entries[SKF_GROUP];
    UNROLLED for (int col = 0; col < SKF_GROUP; col++) {
      entries[col] = held(columns[col][step]);
      UNROLLED for (int i = 0; i <= col; i++) {
        block[col][i] = plus_product(block[col][i], entries[i], entries[col], single);
      }
    }
  }
  UNROLLED for (int col = 0; col < SKF_GROUP; col++) {
    if (col < tile.cols) add_group(block[col], sums.data + col * sums.ld, single);
  }
  shared_ahead->next = ahead.next;
}

/* In bands that whole blocks and whole groups both fill, so that no product is formed twice.
 * `rectangle` is the function that this is inlined in. */
INLINE void add_triangle(skf_products *rectangle, skf_tile tile, skf_tile sums,
                         skf_lookahead *ahead, bool single) {
  enum { BAND = 12 };
  for (int64_t band = 0; band < tile.cols; band += BAND) {
    int64_t end = skf_min(band + BAND, tile.cols);
    if (band)
      rectangle(skf_tile_columns(tile, 0, band), skf_tile_columns(tile, band, end - band), false,
                skf_tile_columns(sums, band, end - band), ahead);
    for (int64_t col = band; col < end; col += SKF_GROUP) {
      skf_tile group = skf_tile_columns(tile, col, skf_min(SKF_GROUP, end - col));
      if (col > band)
        rectangle(skf_tile_columns(tile, band, col - band), group, false,
                  skf_tile_part(sums, band, col, col - band, group.cols), ahead);
      add_corner(group, skf_tile_part(sums, col, col, group.cols, group.cols), ahead, single);
    }
  }
}

static void products(skf_tile left, skf_tile right, bool upper, skf_tile sums,
                     skf_lookahead *ahead) {
  if (upper)
    add_triangle(products, left, sums, ahead, false);
  else
    add_rectangle(left, right, sums, ahead, false);
}

static void single_products(skf_tile left, skf_tile right, bool upper, skf_tile sums,
                            skf_lookahead *ahead) {
  if (upper)
    add_triangle(single_products, left, sums, ahead, true);
  else
    add_rectangle(left, right, sums, ahead, true);
}

static void squares(skf_tile tile, double *sums) {
  for (int64_t col = 0; col < tile.cols; col++) {
    const vector *column = column_of(tile, col);
    vector chains[4] = {0};
    for (int64_t step = 0; step < tile.rows / LANES; step += 4) {
      UNROLLED for (int i = 0; i < 4; i++) chains[i] += column[step + i] * column[step + i];
    }
    sums[col] += sum_of_lanes((chains[0] + chains[1]) + (chains[2] + chains[3]));
  }
}

static void absorb(double *terms, double *total, double *lost, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    double term = terms[i] + lost[i], sum = total[i] + term;
    lost[i] = term - (sum - total[i]);
    total[i] = sum;
    terms[i] = 0;
  }
}
