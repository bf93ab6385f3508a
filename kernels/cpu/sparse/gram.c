/* The two reads of a sparse solve: the columns' maxima, and the exact Gram matrix. */
#include <string.h>

#include "cpu/sparse/sparse.h"

/* Keeps what each thread writes on cache lines of its own. */
enum { LINE_WORDS = 16 };

typedef struct {
  const skf_sparse_rows *rows;
  int64_t parts, pitch;
  double *maxima;      /* for each thread, of the real columns */
  skf_findings *found; /* for each thread */
} survey_job;

SKF_SPECIALISED void survey_run(const skf_csr *a, const skf_rows *dense, int64_t first, int64_t end,
                                double *restrict maxima, skf_findings *found) {
  for (int64_t i = first; i < end; i++) {
    skf_sparse_row row = skf_open_row(a, dense, i);
    if (!(row.root <= DBL_MAX)) found->bad_row = skf_min(found->bad_row, i);
    found->used_rows += row.root != 0;
    for (int64_t at = 0; at < row.terms; at++) {
      skf_row_term term = skf_term_of(a, dense, &row, at);
      if (fabs(term.value) * row.root < maxima[term.column]) continue; /* never for a bad entry */
      if (!isfinite(term.value)) found->bad_row = skf_min(found->bad_row, i);
      double size = skf_term_size(term.value, row.root);
      if (size > maxima[term.column]) maxima[term.column] = size;
    }
  }
}

/* Whether a run of unweighted real rows has nothing new, as nearly all do. That needs no walk along
 * the rows. The maxima must be finite. */
SKF_SPECIALISED bool stays_within(const skf_csr *a, const skf_rows *dense, int64_t first,
                                  int64_t end, const double *maxima) {
  bool within = !dense->lead || *maxima++ == 1;
  for (int64_t at = skf_row_start(a, first), stop = skf_row_start(a, end); at < stop; at++)
    within &= fabs(skf_entry_part(a, at, 0)) <= maxima[skf_entry_column(a, at)];
  for (int64_t j = 0; j < dense->b.cols; j++)
    for (int64_t i = first; i < end; i++) {
      int64_t at = i * skf_row_step(dense->b) + j * skf_col_step(dense->b);
      within &= fabs(skf_real_at(dense->b.data, a->dtype, at)) <= maxima[a->cols + j];
    }
  return within;
}

SKF_SPECIALISED void survey_rows(skf_csr a, const survey_job *job, int64_t part, int thread) {
  const int64_t run = 64;
  const skf_rows dense = job->rows->dense;
  double *maxima = job->maxima + thread * job->pitch;
  skf_findings found = job->found[thread];
  bool plain = !dense.weights.data && !skf_is_complex(a.dtype);
  int64_t end = skf_stretch_start(&job->rows->a, part + 1, job->parts);
  for (int64_t first = skf_stretch_start(&job->rows->a, part, job->parts); first < end;
       first += run) {
    int64_t stop = skf_min(first + run, end);
    if (plain && found.bad_row == INT64_MAX && stays_within(&a, &dense, first, stop, maxima))
      found.used_rows += stop - first;
    else
      survey_run(&a, &dense, first, stop, maxima, &found);
  }
  job->found[thread] = found;
}

static void survey_part(void *user, int64_t part, int thread) {
  const survey_job *job = user;
  SKF_WITH_TYPES(survey_rows, job->rows->a, job, part, thread);
}

skf_status skf_cpu_sparse_survey(skf_device_state *state, const skf_sparse_rows *rows,
                                 double *maxima, skf_findings *found) {
  const int64_t part_size = 1 << 16;
  int64_t width = skf_real_width(rows), work = rows->a.entries + rows->a.rows;
  int64_t threads = skf_min(skf_sparse_threads(work), 1 + work / width);
  survey_job job = {.rows = rows, .parts = 1 + work / part_size, .pitch = width + LINE_WORDS};
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, threads * job.pitch * sizeof(double), &job.maxima));
  SKF_TRY(skf_cpu_scratch(state, threads * sizeof *found, &job.found));
  memset(job.maxima, 0, threads * job.pitch * sizeof(double));
  *found = (skf_findings){.bad_row = INT64_MAX};
  for (int64_t thread = 0; thread < threads; thread++) job.found[thread] = *found;
  skf_run_tasks(survey_part, &job, job.parts, threads);

  memset(maxima, 0, skf_width(&rows->dense) * sizeof *maxima);
  for (int64_t thread = 0; thread < threads; thread++) {
    found->bad_row = skf_min(found->bad_row, job.found[thread].bad_row);
    found->used_rows += job.found[thread].used_rows;
    for (int64_t j = 0; j < width; j++) {
      double *largest = &maxima[j / skf_parts(rows->a.dtype)];
      *largest = fmax(*largest, job.maxima[thread * job.pitch + j]);
    }
  }
  if (found->bad_row == INT64_MAX) found->bad_row = -1;
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

typedef struct {
  int64_t column, value;
} fixed_term;

/* The rows are cut into `copies` stretches, each with cells of its own. Where memory allows too few
 * of those, `owners` threads share each, and take the rows of cells in turn. */
typedef struct {
  const skf_sparse_rows *rows;
  const double *units;
  int64_t copies, owners, pitch;
  skf_cell *first_copy, *other_copies;
  /* Room for a row, and for a cell_share, for each thread. */
  fixed_term *terms;
  skf_cell **lines;
} gram_job;

static inline void add_to_cell(__int128 product, skf_cell *cell) {
  int64_t high = (int64_t)(product >> 64);
  skf_add_cell((skf_cell){(uint64_t)product, high, high >> SKF_COARSE_BITS}, cell);
}

static inline void add_product(int64_t first, int64_t second, skf_cell *cell) {
  add_to_cell((__int128)first * second, cell);
}

/* The cells that one thread adds to: those whose first column has `owner` in the bits of `mask`. */
typedef struct {
  skf_cell **lines; /* for each first column, as skf_cell_row places them */
  int64_t owner, mask;
} cell_share;

/* Apart from the reading of rows, so that its loops have the registers to themselves. The terms
 * from `targets` on are those of T. */
static __attribute__((noinline)) void add_row(skf_cell *const *lines, int64_t owner, int64_t mask,
                                              const fixed_term *restrict first,
                                              const fixed_term *targets, const fixed_term *end) {
  for (; first < targets; first++) {
    if ((first->column & mask) != owner) continue;
    skf_cell *line = lines[first->column];
    int64_t value = first->value;
    for (const fixed_term *second = first; second < end; second++)
      add_product(value, second->value, line + second->column);
  }
  for (; first < end && !owner; first++)
    add_product(first->value, first->value, lines[first->column] + first->column);
}

static __attribute__((noinline)) void add_complex_row(skf_cell *const *lines, int64_t owner,
                                                      int64_t mask,
                                                      const fixed_term *restrict first,
                                                      const fixed_term *targets,
                                                      const fixed_term *end) {
  for (; first < end; first += 2) {
    if ((first->column >> 1 & mask) != owner) continue;
    skf_cell *line = lines[first->column >> 1];
    __int128 real = first[0].value, imaginary = first[1].value;
    add_to_cell(real * real + imaginary * imaginary, line + first->column);
    for (const fixed_term *second = first < targets ? first + 2 : end; second < end; second += 2) {
      skf_cell *cell = line + second->column;
      add_to_cell(real * second[0].value + imaginary * second[1].value, cell);
      add_to_cell(real * second[1].value - imaginary * second[0].value, cell + 1);
    }
  }
}

/* With at most one term of T, every pair counts. Short rows are the commonest, and the loops around
 * their few products would cost as much as those. */
enum { SHORTEST_UNROLLED = 3, LONGEST_UNROLLED = 8 };

SKF_SPECIALISED void add_pairs(skf_cell *const *lines, const fixed_term *terms, int count) {
#pragma GCC unroll 8
  for (int first = 0; first < count; first++) {
    skf_cell *line = lines[terms[first].column];
    int64_t value = terms[first].value;
#pragma GCC unroll 8
    for (int second = first; second < count; second++)
      add_product(value, terms[second].value, line + terms[second].column);
  }
}

static __attribute__((noinline)) void add_short_row(skf_cell *const *lines, const fixed_term *terms,
                                                    int64_t count) {
  switch (count) {
  case 3: add_pairs(lines, terms, 3); break;
  case 4: add_pairs(lines, terms, 4); break;
  case 5: add_pairs(lines, terms, 5); break;
  case 6: add_pairs(lines, terms, 6); break;
  case 7: add_pairs(lines, terms, 7); break;
  default: add_pairs(lines, terms, LONGEST_UNROLLED);
  }
}

/* Cells beyond the cache are each a miss, which asking some rows early lets overlap. */
SKF_SPECIALISED void prefetch_cells(const skf_csr *a, int64_t row, int64_t lead,
                                    skf_cell *const *lines) {
  int64_t first = skf_row_start(a, row), end = skf_row_start(a, row + 1);
  if (end - first > LONGEST_UNROLLED) return;
  for (; first < end; first++) {
    const skf_cell *line = lines[lead + skf_entry_column(a, first)] + lead;
    for (int64_t second = first + 1; second < end; second++) {
      const skf_cell *cell = line + skf_entry_column(a, second);
      __builtin_prefetch(cell);
      __builtin_prefetch(&cell->coarse);
    }
  }
}

SKF_SPECIALISED void sum_rows(skf_csr a, const gram_job *job, int64_t copy, const cell_share *share,
                              fixed_term *restrict terms) {
  const skf_rows dense = job->rows->dense;
  bool all_pairs = !share->mask && dense.b.cols <= 1 && !skf_is_complex(a.dtype);
  const int64_t rows_ahead = 6, cached_cells = 1 << 18;
  bool distant = all_pairs && job->pitch > cached_cells;
  int64_t end = skf_stretch_start(&job->rows->a, copy + 1, job->copies);
  for (int64_t i = skf_stretch_start(&job->rows->a, copy, job->copies); i < end; i++) {
    skf_sparse_row row = skf_open_row(&a, &dense, i);
    if (distant && i + rows_ahead < end) prefetch_cells(&a, i + rows_ahead, row.lead, share->lines);
    if (row.root == 0) continue;
    skf_prefetch_entries(&a, row.start, skf_row_start(&a, i + 1));
    for (int64_t at = 0; at < row.terms; at++) {
      skf_row_term term = skf_term_of(&a, &dense, &row, at);
      double unit = job->units[term.column >> skf_is_complex(a.dtype)];
      terms[at] = (fixed_term){term.column, skf_fixed_point(term.value, row.root, unit)};
    }
    if (all_pairs && row.terms >= SHORTEST_UNROLLED && row.terms <= LONGEST_UNROLLED)
      add_short_row(share->lines, terms, row.terms);
    else
      (skf_is_complex(a.dtype) ? add_complex_row : add_row)(
          share->lines, share->owner, share->mask, terms, terms + row.unknowns, terms + row.terms);
  }
}

static skf_cell *copy_of(const gram_job *job, int64_t copy) {
  return copy ? job->other_copies + (copy - 1) * job->pitch : job->first_copy;
}

static void clear_copy(void *user, int64_t copy, int thread) {
  (void)thread;
  const gram_job *job = user;
  memset(copy_of(job, copy), 0, skf_cell_count(job->rows) * sizeof(skf_cell));
}

static void sum_part(void *user, int64_t task, int thread) {
  const gram_job *job = user;
  int64_t copy = task / job->owners;
  int64_t width = skf_real_width(job->rows), room = thread * (width + LINE_WORDS);
  cell_share share = {job->lines + room, task % job->owners, job->owners - 1};
  for (int64_t first = 0; first < skf_width(&job->rows->dense); first++)
    share.lines[first] = copy_of(job, copy) + skf_cell_row(job->rows, first);
  SKF_WITH_TYPES(sum_rows, job->rows->a, job, copy, &share, job->terms + room);
}

skf_status skf_cpu_sparse_gram(skf_device_state *state, const skf_sparse_rows *rows,
                               const double *units, int64_t budget, skf_cell *cells) {
  int64_t count = skf_cell_count(rows), products = (int64_t)fmin(skf_gram_products(rows), 0x1p50);
  int64_t threads = skf_sparse_threads(products);
  int64_t affordable = skf_min(budget / (count * (int64_t)sizeof *cells), products / (8 * count));
  gram_job job = {.rows = rows,
                  .units = units,
                  .copies = skf_min(threads, 1 + affordable),
                  .owners = 1,
                  .pitch = count + LINE_WORDS,
                  .first_copy = cells};
  while (2 * job.owners * job.copies <= threads) job.owners *= 2;
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, (job.copies - 1) * job.pitch * sizeof *cells, &job.other_copies));
  int64_t room = threads * (skf_real_width(rows) + LINE_WORDS);
  SKF_TRY(skf_cpu_scratch(state, room * sizeof *job.terms, &job.terms));
  SKF_TRY(skf_cpu_scratch(state, room * sizeof(skf_cell *), &job.lines));
  skf_run_tasks(clear_copy, &job, job.copies, threads);
  skf_run_tasks(sum_part, &job, job.copies * job.owners, threads);
  for (int64_t copy = 1; copy < job.copies; copy++)
    for (int64_t at = 0; at < count; at++) skf_add_cell(copy_of(&job, copy)[at], &cells[at]);
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}
