/* From the caller's matrices to tiles, and the simple sweeps over tiles. */

/* Up to LANES real numbers. */
INLINE vector fetch(const char *from, int64_t count, bool single) {
  if (count <= 0) return (vector){0};
  if (single) return first_floats((const float *)from, (int)skf_min(count, LANES));
  return first_doubles((const double *)from, (int)skf_min(count, LANES));
}

/* `scale` and `roots` point to the factors of this vector. */
INLINE void put(vector value, const double *scale, const vector *roots, vector *to) {
  if (scale) value *= *scale;
  if (roots) value *= *roots;
  *to = value;
}

/* Up to LANES rows of one column, to the same rows of one or two. */
INLINE void load_column_step(const char *from, int64_t count, const double *scale,
                             const vector *roots, vector *to, int64_t ld, skf_dtype dtype) {
  bool single = skf_is_single(dtype);
  vector first = fetch(from, count * skf_parts(dtype), single);
  if (!skf_is_complex(dtype)) {
    put(first, scale, roots, to);
    return;
  }
  vector second = fetch(from + LANES / 2 * skf_entry_bytes(dtype), 2 * count - LANES, single);
  put(__builtin_shufflevector(first, second, EVEN_LANES), scale, roots, to);
  put(__builtin_shufflevector(first, second, ODD_LANES), scale, roots, to + ld / LANES);
}

INLINE void load_columns(skf_matrix from, const double *scale, const vector *roots, skf_tile to,
                         skf_lookahead *ahead, skf_dtype dtype) {
  int64_t entry = skf_entry_bytes(dtype);
  for (int64_t col = 0; col < from.cols; col++) {
    const char *in = (const char *)from.data + col * from.ld * entry;
    const double *factor = scale ? scale + col : NULL;
    vector *out = column_of(to, col * skf_parts(dtype));
    int64_t step = 0;
    for (; step < from.rows / LANES; step++) {
      look_ahead(ahead, SKF_WORK_TO_LOAD * (int)skf_parts(dtype));
      load_column_step(in + step * LANES * entry, LANES, factor, roots ? roots + step : NULL,
                       out + step, to.ld, dtype);
    }
    for (; step < to.rows / LANES; step++)
      load_column_step(in + step * LANES * entry, from.rows - step * LANES, factor,
                       roots ? roots + step : NULL, out + step, to.ld, dtype);
  }
}

/* Moves one bit of each entry's column number into its vector's number. */
INLINE void transpose_round(vector square[LANES], int bit) {
  UNROLLED for (int i = 0; i < LANES; i++) {
    if (bit >= LANES || i & bit) continue;
    vector first = square[i], second = square[i + bit];
    square[i] = bit == 1 ? deal_lanes(first, second, false) : deal_pairs(first, second, false);
    square[i + bit] = bit == 1 ? deal_lanes(first, second, true) : deal_pairs(first, second, true);
  }
}

/* Up to LANES rows, `stride` bytes apart, by up to LANES real columns. */
INLINE void load_square(const char *from, int64_t stride, int64_t rows, int64_t cols,
                        const double *scale, const vector *roots, vector *to, int64_t ld,
                        bool single) {
  vector square[LANES];
  UNROLLED for (int i = 0; i < LANES; i++) {
    square[i] = held(fetch(from + i * stride, i < rows ? cols : 0, single));
  }
  transpose_round(square, 1);
  transpose_round(square, 2);
  transpose_round(square, 4);
  UNROLLED for (int i = 0; i < LANES; i++) {
    if (i < cols) put(square[i], scale ? scale + i : NULL, roots, to + i * (ld / LANES));
  }
}

/* All rows of up to LANES real columns. */
INLINE void load_band(const char *from, int64_t stride, int64_t rows, int64_t cols,
                      const double *scale, const vector *roots, skf_tile to, skf_lookahead *ahead,
                      bool single) {
  vector *out = column_of(to, 0);
  int64_t step = 0;
  for (; step < rows / LANES; step++) {
    UNROLLED for (int half = 0; half < 2; half++) look_ahead(ahead, LANES / 2 * SKF_WORK_TO_LOAD);
    load_square(from + step * LANES * stride, stride, LANES, cols, scale,
                roots ? roots + step : NULL, out + step, to.ld, single);
  }
  for (; step < to.rows / LANES; step++)
    load_square(from + step * LANES * stride, stride, rows - step * LANES, cols, scale,
                roots ? roots + step : NULL, out + step, to.ld, single);
}

/* A few rows at a time, so that the lines that two bands share stay in the cache. */
INLINE void load_rows(skf_matrix from, const double *scale, const vector *roots, skf_tile to,
                      skf_lookahead *ahead, bool single) {
  enum { ROWS = 32 };
  int64_t stride = from.ld * skf_entry_bytes(from.dtype), shift = skf_is_complex(from.dtype);
  for (int64_t row = 0; row < to.rows; row += ROWS)
    for (int64_t col = 0; col < to.cols; col += LANES) {
      int64_t cols = skf_min(LANES, to.cols - col);
      double factors[LANES];
      for (int64_t i = 0; scale && i < cols; i++) factors[i] = scale[(col + i) >> shift];
      load_band((const char *)from.data + row * stride + col * (single ? 4 : 8), stride,
                skf_min(ROWS, from.rows - row), cols, scale ? factors : NULL,
                roots ? roots + row / LANES : NULL,
                skf_tile_part(to, row, col, skf_min(ROWS, to.rows - row), cols), ahead, single);
    }
}

static void load(skf_matrix from, const double *scale, const double *root_column, skf_tile to,
                 skf_lookahead *shared_ahead) {
  const vector *roots = (const vector *)root_column;
  skf_lookahead ahead = *shared_ahead;
  if (skf_row_step(from) == 1) {
    from.ld = skf_col_step(from);
    switch (from.dtype) {
    case SKF_FLOAT64: load_columns(from, scale, roots, to, &ahead, SKF_FLOAT64); break;
    case SKF_FLOAT32: load_columns(from, scale, roots, to, &ahead, SKF_FLOAT32); break;
    case SKF_COMPLEX128: load_columns(from, scale, roots, to, &ahead, SKF_COMPLEX128); break;
    case SKF_COMPLEX64: load_columns(from, scale, roots, to, &ahead, SKF_COMPLEX64); break;
    }
  } else if (skf_is_single(from.dtype)) {
    load_rows(from, scale, roots, to, &ahead, true);
  } else {
    load_rows(from, scale, roots, to, &ahead, false);
  }
  shared_ahead->next = ahead.next;
}

static int64_t take_roots(skf_tile weights) {
  int64_t nonzero = 0;
#pragma omp simd reduction(+ : nonzero)
  for (int64_t row = 0; row < weights.rows; row++) {
    nonzero += weights.data[row] != 0;
    weights.data[row] = sqrt(weights.data[row]);
  }
  return nonzero;
}

/* Without its sign, a double orders as its bits do, with NaN above infinity. */
static void maxima(skf_tile tile, const double *roots, double *largest) {
  typedef union {
    double value;
    int64_t bits;
  } number;
  for (int64_t col = 0; col < tile.cols; col++) {
    const double *column = tile.data + col * tile.ld;
    int64_t most = 0;
    for (int64_t row = 0; row < tile.rows; row++) {
      double root = roots ? roots[row] : 1;
      int64_t bits = (number){.value = column[row] * root}.bits & INT64_MAX;
      if (roots) bits += (bits == 0) & (column[row] != 0) & (root != 0);
      most = skf_max(most, bits);
    }
    largest[col] = (number){.bits = most}.value;
  }
}

static void narrow(skf_tile from, skf_tile to) {
  typedef float aliasing_float __attribute__((may_alias));
  for (int64_t col = 0; col < from.cols; col++) {
    const double *in = from.data + col * from.ld;
    aliasing_float *out = (aliasing_float *)column_of(to, col);
#pragma omp simd
    for (int64_t row = 0; row < from.rows; row++) out[row] = (float)in[row];
  }
}
