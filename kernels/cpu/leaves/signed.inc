/* Adding rows with random signs, straight from the caller's matrix. */

typedef uint64_t vector_words __attribute__((vector_size(8 * LANES)));

enum { PREFETCH_BYTES = 2048 };

INLINE void add_product(vector first, vector second, double *sums) {
  vector sum = first_doubles(sums, LANES) + first * second;
  __builtin_memcpy(sums, &sum, sizeof sum);
}

/* Up to LANES numbers of one column. */
INLINE void add_signed_step(const char *column, double scale, skf_row_factors factors, int64_t at,
                            int count, double *sums, bool single, bool weighted) {
  const char *from = column + at * (single ? 4 : 8);
  __builtin_prefetch(from + PREFETCH_BYTES);
  vector_words signs;
  __builtin_memcpy(&signs, factors.signs + at, sizeof signs);
  vector roots = (vector){0} + 1;
  if (weighted) roots = first_doubles(factors.roots + at, count);
  vector signed_roots = (vector)((vector_words)roots ^ signs >> factors.bit << 63);
  add_product(fetch(from, count, single) * scale, signed_roots, sums + at);
}

INLINE void add_signed_columns(skf_matrix from, const double *scale, skf_row_factors factors,
                               double *sums, int64_t ld, bool single, bool weighted) {
  int64_t parts = skf_parts(from.dtype), numbers = from.rows * parts;
  int head = (int)skf_min((int64_t)(-(uintptr_t)sums % sizeof(vector) / 8), numbers);
  for (int64_t col = 0; col < from.cols; col++, sums += ld) {
    const char *column = skf_address(from, 0, col);
    double factor = scale[col * parts];
    int64_t at = head;
    if (head) add_signed_step(column, factor, factors, 0, head, sums, single, weighted);
    for (; at + LANES <= numbers; at += LANES)
      add_signed_step(column, factor, factors, at, LANES, sums, single, weighted);
    if (at < numbers)
      add_signed_step(column, factor, factors, at, (int)(numbers - at), sums, single, weighted);
  }
}

INLINE void add_signed_rows(skf_matrix from, const double *scale, skf_row_factors factors,
                            double *sums, int64_t ld, bool single) {
  int64_t size = single ? 4 : 8, numbers = from.cols * skf_parts(from.dtype);
  int64_t stride = from.ld * skf_entry_bytes(from.dtype);
  int64_t ahead = stride * skf_ceil_div(PREFETCH_BYTES, numbers * size);
  const char *in = from.data;
  for (int64_t row = 0; row < from.rows; row++, in += stride, sums += ld) {
    vector root = (factors.roots ? factors.roots[row] : 1) - (vector){0};
    vector factor = (vector)((vector_words)root ^ factors.signs[row] >> factors.bit << 63);
    int64_t at = 0;
    for (; at + LANES < numbers; at += LANES) {
      __builtin_prefetch(in + at * size + ahead);
      add_product(fetch(in + at * size, LANES, single) * first_doubles(scale + at, LANES), factor,
                  sums + at);
    }
    __builtin_prefetch(in + at * size + ahead);
    add_product(fetch(in + at * size, numbers - at, single) * first_doubles(scale + at, LANES),
                factor, sums + at);
  }
}

INLINE void add_signed_as(skf_matrix from, const double *scale, skf_row_factors factors,
                          double *sums, int64_t ld, bool single) {
  if (from.layout == SKF_ROW_MAJOR)
    add_signed_rows(from, scale, factors, sums, ld, single);
  else if (factors.roots)
    add_signed_columns(from, scale, factors, sums, ld, single, true);
  else
    add_signed_columns(from, scale, factors, sums, ld, single, false);
}

static void add_signed(skf_matrix from, const double *scale, skf_row_factors factors, double *sums,
                       int64_t ld) {
  if (skf_is_single(from.dtype))
    add_signed_as(from, scale, factors, sums, ld, true);
  else
    add_signed_as(from, scale, factors, sums, ld, false);
}
