/* Adding rows with random signs, straight from the caller's matrix. */

/* What the loops are compiled for. */
typedef struct {
  int runs;
  bool single, weighted;
} signed_form;

/* sum + the terms of up to LANES numbers, `offset` bytes into one run. */
INLINE vector add_terms(vector sum, const skf_signed_runs *runs, int run, int64_t offset,
                        int64_t count, vector scale, vector roots, vector_words signs,
                        signed_form form) {
  const char *from = runs->first[run] + offset;
  __builtin_prefetch(from + runs->ahead, 0, 2);
  vector factors = (vector)((vector_words)roots ^ signs >> run << 63);
  return sum + fetch(from, count, form.single) * scale * factors;
}

/* Up to LANES numbers, from number `at` of the column that starts `offset` bytes into each run. */
INLINE void add_down(const skf_signed_runs *runs, int64_t offset, int64_t at, int count,
                     vector scale, double *sums, signed_form form) {
  vector_words signs;
  __builtin_memcpy(&signs, runs->signs + at, sizeof signs);
  vector sum = first_doubles(sums + at, LANES);
  UNROLLED for (int run = 0; run < form.runs; run++) {
    vector roots = (vector){0} + 1;
    if (form.weighted) roots = first_doubles(runs->roots[run] + at, count);
    sum = add_terms(sum, runs, run, offset + at * (form.single ? 4 : 8), count, scale, roots,
                    signs >> runs->bit, form);
  }
  __builtin_memcpy(sums + at, &sum, sizeof sum);
}

INLINE void add_by_columns(const skf_signed_runs *runs, const double *scale, double *sums,
                           int64_t ld, signed_form form) {
  int64_t parts = skf_parts(runs->model.dtype), numbers = runs->model.rows * parts;
  int64_t stride = runs->model.ld * skf_entry_bytes(runs->model.dtype);
  /* Aligning the sums repays only in a long column. */
  int head = numbers < 8 * LANES ? 0 : (int)(-(uintptr_t)sums % sizeof(vector) / sizeof *sums);
  for (int64_t col = 0; col < runs->model.cols; col++, sums += ld) {
    vector factor = scale[col * parts] - (vector){0};
    int64_t at = head;
    if (head) add_down(runs, col * stride, 0, head, factor, sums, form);
    for (; at + LANES <= numbers; at += LANES)
      add_down(runs, col * stride, at, LANES, factor, sums, form);
    if (at < numbers) add_down(runs, col * stride, at, (int)(numbers - at), factor, sums, form);
  }
}

/* Up to LANES numbers, from number `at` of the row that starts `offset` bytes into each run. */
INLINE void add_across(const skf_signed_runs *runs, int64_t offset, int64_t at, int64_t count,
                       const double *scale, const vector *factors, double *sums, signed_form form) {
  vector sum = first_doubles(sums + at, LANES);
  UNROLLED for (int run = 0; run < form.runs; run++) {
    sum = add_terms(sum, runs, run, offset + at * (form.single ? 4 : 8), count,
                    first_doubles(scale + at, LANES), factors[run], (vector_words){0}, form);
  }
  __builtin_memcpy(sums + at, &sum, sizeof sum);
}

INLINE void add_by_rows(const skf_signed_runs *runs, const double *scale, double *sums, int64_t ld,
                        signed_form form) {
  int64_t numbers = runs->model.cols * skf_parts(runs->model.dtype);
  int64_t stride = runs->model.ld * skf_entry_bytes(runs->model.dtype);
  for (int64_t row = 0; row < runs->model.rows; row++, sums += ld) {
    vector_words signs = ((vector_words){0} + runs->signs[row]) >> runs->bit;
    vector factors[SKF_RUNS_AT_ONCE];
    UNROLLED for (int run = 0; run < form.runs; run++) {
      vector root = (runs->roots[0] ? runs->roots[run][row] : 1) - (vector){0};
      factors[run] = (vector)((vector_words)root ^ signs >> run << 63);
    }
    int64_t at = 0;
    for (; at + LANES <= numbers; at += LANES)
      add_across(runs, row * stride, at, LANES, scale, factors, sums, form);
    if (at < numbers) add_across(runs, row * stride, at, numbers - at, scale, factors, sums, form);
  }
}

INLINE void add_runs(skf_signed_runs runs, const double *scale, double *sums, int64_t ld, int count,
                     bool single) {
  if (runs.model.layout == SKF_ROW_MAJOR)
    add_by_rows(&runs, scale, sums, ld, (signed_form){count, single, false});
  else if (runs.roots[0])
    add_by_columns(&runs, scale, sums, ld, (signed_form){count, single, true});
  else
    add_by_columns(&runs, scale, sums, ld, (signed_form){count, single, false});
}

static void add_signed(const skf_signed_runs *runs, const double *scale, double *sums, int64_t ld) {
  bool single = skf_is_single(runs->model.dtype);
  if (runs->count == 1 && single)
    add_runs(*runs, scale, sums, ld, 1, true);
  else if (runs->count == 1)
    add_runs(*runs, scale, sums, ld, 1, false);
  else if (single)
    add_runs(*runs, scale, sums, ld, SKF_RUNS_AT_ONCE, true);
  else
    add_runs(*runs, scale, sums, ld, SKF_RUNS_AT_ONCE, false);
}

/* For `width` vectors of each row, from number `at` on. Each place's sum stays in registers. */
INLINE void gather_runs(const skf_signed_band *band, int64_t at, double *sums, int64_t ld,
                        skf_lookahead *ahead, int width) {
  const int64_t length = band->length, run = band->run, step = band->rows.ld;
  const int64_t runs = band->runs, zeros = runs * run;
  for (int64_t place = 0; place < length; place++, sums += ld) {
    uint64_t signs = band->signs[place] >> band->bit;
    vector *to = (vector *)(sums + at), totals[4];
    UNROLLED for (int i = 0; i < width; i++) totals[i] = to[i];
    for (int64_t i = 0; i < runs; i += 4) look_ahead(ahead, 16 * width);
    for (int64_t r = 0, start = 0; r < runs; r++, start += run, signs >>= 1) {
      int64_t within = place + band->shifts[r];
      within = within >= length ? within - length : within;
      int64_t row = within == run ? zeros : start + within;
      const vector *terms = (const vector *)(band->rows.data + row * step + at);
      double factor = band->factors[2 * row + (int64_t)(signs & 1)];
      UNROLLED for (int i = 0; i < width; i++) totals[i] += terms[i] * factor;
    }
    UNROLLED for (int i = 0; i < width; i++) to[i] = totals[i];
  }
}

static void add_band(const skf_signed_band *band, double *sums, int64_t ld,
                     skf_lookahead *shared_ahead) {
  skf_lookahead ahead = *shared_ahead;
  for (int64_t at = 0; at < band->rows.rows; at += 4 * LANES) {
    switch (skf_ceil_div(band->rows.rows - at, LANES)) {
    case 1: gather_runs(band, at, sums, ld, &ahead, 1); break;
    case 2: gather_runs(band, at, sums, ld, &ahead, 2); break;
    case 3: gather_runs(band, at, sums, ld, &ahead, 3); break;
    default: gather_runs(band, at, sums, ld, &ahead, 4);
    }
  }
  shared_ahead->next = ahead.next;
}
