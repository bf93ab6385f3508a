/* Householder QR. A task reads one panel of columns, keeps it in its cache while the earlier panels
 * act on it, and then reduces it. It waits only for a panel that is not ready, so there are no
 * barriers, and the result does not depend on the number of threads. */
#include <math.h>
#include <sched.h>
#include <string.h>

#include "common/cpu_algebra.h"
#include "cpu/panels.h"
#include "cpu/reader.h"
#include "cpu/tasks.h"

/* Q^H is the reflections, and then a phase on each row that makes R's diagonal real. */
struct skf_reflections {
  int64_t count, panel_count;
  skf_reflector *reflectors;
  skf_panel *panels;
};

typedef struct {
  skf_reader reader;
  skf_tile tile;
  bool is_complex;
  int64_t rows, width, task_width; /* widths count whole columns */
  skf_reflections q;
  bool keeps_q, adjoint;
  skf_matrix result;      /* its leading rows, for every column */
  double *residuals;      /* optional: the lengths of the other rows, in the columns not reduced */
  int64_t claimed, ready; /* tasks, and panels */
} qr_job;

static skf_status open_job(skf_device_state *state, const skf_rows *rows, const double *scale,
                           qr_job *job) {
  enum { SKEW = SKF_LINE / sizeof(double) };
  job->reader =
      (skf_reader){.leaves = state->leaves, .block = rows, .scale = scale, .count = rows->a.rows};
  job->is_complex = skf_is_complex(rows->a.dtype);
  job->rows = skf_max(rows->a.rows, job->result.rows);
  job->width = skf_width(rows);
  job->task_width = SKF_PANEL >> job->is_complex;
  int64_t height = skf_round_up(job->rows, SKF_STRIP);
  skf_tile *tile = &job->tile;
  *tile = (skf_tile){NULL, height, job->width << job->is_complex, height + SKEW};
  SKF_TRY(skf_cpu_scratch(state, tile->ld * (tile->cols + 1) * sizeof(double), &tile->data));
  job->reader.ahead = &(skf_lookahead){0};
  skf_read_weights(&job->reader, tile->data + tile->ld * tile->cols);
  job->reader.ahead = NULL;
  return SKF_OK;
}

static skf_tile read_columns(const qr_job *job, int64_t first) {
  int64_t count = skf_min(job->task_width, job->width - first);
  skf_tile own = skf_tile_columns(job->tile, first << job->is_complex, count << job->is_complex);
  skf_reader reader = job->reader;
  reader.ahead = &(skf_lookahead){0};
  int64_t read = skf_reader_rows(&reader);
  skf_read_columns(&reader, first, skf_tile_part(own, 0, 0, read, own.cols));
  for (int64_t col = 0; read < own.rows && col < own.cols; col++)
    memset(own.data + read + col * own.ld, 0, (own.rows - read) * sizeof(double));
  return own;
}

/* Multiplies the leading rows of one column by their phases, or the conjugates of those. */
static void turn_rows(const qr_job *job, int64_t rows, bool conjugate, double *real) {
  const skf_reflector *reflectors = job->q.reflectors;
  double *imaginary = real + job->tile.ld, sign = conjugate ? -1 : 1;
  for (int64_t i = 0; !job->is_complex && i < rows; i++) real[i] *= reflectors[i].phase[0];
  for (int64_t i = 0; job->is_complex && i < rows; i++) {
    double cosine = reflectors[i].phase[0], sine = sign * reflectors[i].phase[1], old = real[i];
    real[i] = cosine * old - sine * imaginary[i];
    imaginary[i] = cosine * imaginary[i] + sine * old;
  }
}

static void write_rows(const qr_job *job, int64_t col, int64_t rows) {
  const double *real = job->tile.data + (col << job->is_complex) * job->tile.ld;
  double *out = skf_cpu_column(job->result, col);
  if (!job->is_complex) memcpy(out, real, rows * sizeof *out);
  for (int64_t i = 0; job->is_complex && i < rows; i++) {
    out[2 * i] = real[i];
    out[2 * i + 1] = real[i + job->tile.ld];
  }
}

static void write_column(const qr_job *job, int64_t col) {
  int shift = job->is_complex;
  int64_t count = job->q.count, rows = col < count ? col : job->result.rows;
  skf_tile column = skf_tile_columns(job->tile, col << shift, 1 << shift);
  turn_rows(job, skf_min(col, count), true, column.data);
  write_rows(job, col, rows);
  if (col < count) {
    double *diagonal = skf_cpu_column(job->result, col) + (col << shift);
    memset(diagonal, 0, ((count - col) << shift) * sizeof *diagonal);
    *diagonal = job->q.reflectors[col].diagonal;
  } else if (job->residuals) {
    double squares[2] = {0, 0};
    for (int64_t part = 0; part < column.cols; part++)
      memset(column.data + part * column.ld, 0, rows * sizeof(double));
    job->reader.leaves->squares(column, squares);
    job->residuals[col - count] = sqrt(squares[0] + squares[1]);
  }
}

/* The row from which these columns are zero, if that is between the two. */
static int64_t find_end_row(skf_tile columns, int64_t least, int64_t most) {
  for (int64_t col = columns.cols - 1; col >= 0 && least < most; col--) {
    int64_t end = most;
    while (end > least && columns.data[end - 1 + col * columns.ld] == 0) end--;
    least = end;
  }
  return least;
}

/* Tasks are claimed in order, so that whichever one is waited for is already running. */
static void reduce_columns(void *shared, int64_t index, int thread) {
  (void)thread;
  qr_job *job = shared;
  const skf_leaves *leaves = job->reader.leaves;
  index = __atomic_fetch_add(&job->claimed, 1, __ATOMIC_RELAXED);
  int64_t first = index * job->task_width, end = skf_min(first + job->task_width, job->width);
  skf_tile own = read_columns(job, first);
  for (int64_t earlier = 0; earlier < skf_min(index, job->q.panel_count); earlier++) {
    while (__atomic_load_n(&job->ready, __ATOMIC_ACQUIRE) <= earlier) sched_yield();
    skf_apply_panel(leaves, &job->q.panels[earlier], true, job->is_complex, own);
  }
  int64_t count = skf_max(skf_min(end, job->q.count) - first, 0);
  skf_tile reduced = skf_tile_columns(own, 0, count << job->is_complex);
  own.rows = find_end_row(reduced, first + count, job->rows);
  if (count) leaves->reflect(own, first, count, job->is_complex, job->q.reflectors + first);
  for (int64_t col = first; col < end; col++) write_column(job, col);
  if (index >= job->q.panel_count) return;
  skf_make_panel(leaves, reduced, first, own.rows, job->q.reflectors + first, job->is_complex,
                 &job->q.panels[index]);
  __atomic_store_n(&job->ready, index + 1, __ATOMIC_RELEASE);
}

static skf_status run_job(skf_device_state *state, skf_task *task, qr_job *job) {
  int64_t tasks = skf_ceil_div(job->width, job->task_width);
  int64_t work = job->rows * (job->q.count << job->is_complex) * SKF_PANEL;
  /* The first two tasks hardly overlap. */
  int64_t threads = skf_min(skf_threads_for(tasks * work), skf_max(tasks - 1, 1));
  return skf_run_long_tasks(state, task, job, tasks, threads, work);
}

/* The caller sets the job's result, residuals, keeps_q and q.count. */
static skf_status factor(skf_device_state *state, const skf_rows *rows, const double *scale,
                         qr_job *job) {
  enum { CACHED_NUMBERS = 6000 }; /* for which panels do not repay */
  skf_reflections *q = &job->q;
  SKF_TRY(open_job(state, rows, scale, job));
  if (!job->keeps_q && job->tile.rows * job->tile.cols <= CACHED_NUMBERS)
    job->task_width = job->width;
  q->panel_count = skf_ceil_div(q->count, job->task_width);
  if (!job->keeps_q && q->panel_count * job->task_width >= job->width) q->panel_count--;
  SKF_TRY(skf_cpu_scratch(state, q->count * sizeof *q->reflectors, &q->reflectors));
  if (q->panel_count)
    SKF_TRY(skf_cpu_scratch(state, q->panel_count * sizeof *q->panels, &q->panels));
  return run_job(state, reduce_columns, job);
}

static skf_rows as_rows(skf_matrix m) { return (skf_rows){.a = m, .b = skf_col_range(m, 0, 0)}; }

skf_status skf_cpu_reduce_block(skf_device_state *cpu, const skf_rows *rows, const double *scale,
                                skf_matrix top, double *residuals) {
  if (cpu->reflects_by_lapack) return skf_lapack_reduce_block(cpu, rows, scale, top, residuals);
  skf_mark mark = skf_cpu_mark(cpu);
  qr_job job = {.q.count = top.rows, .result = top, .residuals = residuals};
  SKF_TRY(factor(cpu, rows, scale, &job));
  skf_cpu_rewind(cpu, mark);
  return SKF_OK;
}

skf_status skf_cpu_householder(skf_device_state *state, skf_matrix m, int64_t columns) {
  if (!columns) return SKF_OK;
  if (state->reflects_by_lapack) return skf_lapack_householder(state, m, columns);
  skf_mark mark = skf_cpu_mark(state);
  skf_rows rows = as_rows(m);
  SKF_TRY(factor(state, &rows, NULL, &(qr_job){.q.count = columns, .result = m}));
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

static skf_status keep(skf_device_state *state, const skf_rows *rows, const double *scale,
                       qr_job job, skf_reflections **q) {
  job.keeps_q = true;
  SKF_TRY(skf_cpu_scratch(state, sizeof **q, q));
  if (job.q.count) SKF_TRY(factor(state, rows, scale, &job));
  **q = job.q;
  return SKF_OK;
}

skf_status skf_cpu_keep_reflections(skf_device_state *cpu, skf_matrix m, int64_t columns,
                                    skf_reflections **q) {
  skf_rows rows = as_rows(m);
  return keep(cpu, &rows, NULL, (qr_job){.q.count = columns, .result = m}, q);
}

skf_status skf_cpu_keep_block(skf_device_state *cpu, const skf_rows *rows, const double *scale,
                              skf_matrix r, skf_reflections **q) {
  return keep(cpu, rows, scale, (qr_job){.q.count = r.rows, .result = r}, q);
}

static void apply_to_columns(void *shared, int64_t index, int thread) {
  (void)thread;
  const qr_job *job = shared;
  const skf_reflections *q = &job->q;
  int64_t first = index * job->task_width, parts = 1 + job->is_complex;
  skf_tile own = read_columns(job, first);
  for (int64_t col = 0; !job->adjoint && col < own.cols; col += parts)
    turn_rows(job, q->count, false, own.data + col * own.ld);
  for (int64_t i = 0; i < q->panel_count; i++)
    skf_apply_panel(job->reader.leaves, &q->panels[job->adjoint ? i : q->panel_count - 1 - i],
                    job->adjoint, job->is_complex, own);
  for (int64_t col = 0; col < own.cols; col += parts) {
    if (job->adjoint) turn_rows(job, q->count, true, own.data + col * own.ld);
    write_rows(job, first + col / parts, job->rows);
  }
}

skf_status skf_cpu_apply_reflections(skf_device_state *cpu, const skf_reflections *q, bool adjoint,
                                     skf_matrix b) {
  if (!q->count || !b.cols) return SKF_OK;
  skf_mark mark = skf_cpu_mark(cpu);
  skf_rows rows = as_rows(b);
  qr_job job = {.q = *q, .adjoint = adjoint, .result = b};
  SKF_TRY(open_job(cpu, &rows, NULL, &job));
  SKF_TRY(run_job(cpu, apply_to_columns, &job));
  skf_cpu_rewind(cpu, mark);
  return SKF_OK;
}

/* With the rows of its halves dealt alternately, column j is zero from row 2 j + 2. */
skf_status skf_cpu_reflect_stacked(skf_device_state *cpu, skf_matrix m) {
  int64_t n = m.rows / 2, parts = skf_parts(m.dtype);
  skf_mark mark = skf_cpu_mark(cpu);
  double *old;
  SKF_TRY(skf_cpu_scratch(cpu, m.rows * parts * sizeof *old, &old));
  for (int64_t col = 0; col < m.cols; col++) {
    double *column = skf_cpu_column(m, col);
    memcpy(old, column, m.rows * parts * sizeof *old);
    for (int64_t part = 0; part < parts; part++)
      for (int64_t i = 0; i < n; i++) {
        column[2 * i * parts + part] = old[i * parts + part];
        column[(2 * i + 1) * parts + part] = old[(n + i) * parts + part];
      }
  }
  skf_cpu_rewind(cpu, mark);
  return skf_cpu_householder(cpu, m, n);
}

void skf_cpu_reflect_by_lapack(skf_device_state *cpu, bool on) { cpu->reflects_by_lapack = on; }
