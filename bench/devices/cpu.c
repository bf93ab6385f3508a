/* The CPU's table: OpenMP loops, OpenBLAS and LAPACK. */
#include <cblas.h>
#include <lapacke.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "devices/entries.h"

/* Below this many bytes, starting threads would take longer than the work. */
enum { PARALLEL_BYTES = 1 << 17 };

static struct {
  char *workspace;
  size_t workspace_bytes;
  bool broke_down;
  volatile uint64_t checksum; /* keeps the reads from being optimised away */
} cpu;

static const char *open_cpu(int index) {
  (void)index;
  return NULL;
}

static void close_cpu(void) { free(cpu.workspace); }

static const char *libraries(void) { return openblas_get_config(); }

static const char *transfer(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
  return NULL;
}

static const char *wait_for_cpu(void) { return NULL; }

static const char *fill(bench_waves waves, bench_stack to) {
#pragma omp parallel for
  for (int64_t index = 0; index < bench_entries(to); index++) bench_fill_entry(waves, to, index);
  return NULL;
}

static const char *rearrange(bench_stack from, bench_stack to) {
#pragma omp parallel for if (bench_bytes(to) > PARALLEL_BYTES)
  for (int64_t index = 0; index < bench_entries(to); index++)
    bench_rearrange_entry(from, to, index);
  return NULL;
}

/* Multiplies `length` real numbers: number i by factor i >> shift. */
static inline void scale_run(bool single, const void *factors, int shift, const void *from,
                             void *to, int64_t length) {
  if (single) {
    const float *in = from, *by = factors;
#pragma omp simd
    for (int64_t i = 0; i < length; i++) ((float *)to)[i] = in[i] * by[i >> shift];
  } else {
    const double *in = from, *by = factors;
#pragma omp simd
    for (int64_t i = 0; i < length; i++) ((double *)to)[i] = in[i] * by[i >> shift];
  }
}

static const char *scale_rows(bench_stack factors, bench_stack from, bench_stack to) {
  bool single = bench_is_single(to.dtype), by_rows = to.layout == SKF_ROW_MAJOR;
  int64_t parts = bench_parts(to.dtype), size = single ? sizeof(float) : sizeof(double);
  int64_t lines = to.count * (by_rows ? to.rows : to.cols);
  int64_t length = parts * (by_rows ? to.cols : to.rows);
#pragma omp parallel for if (bench_bytes(to) > PARALLEL_BYTES)
  for (int64_t line = 0; line < lines; line++) {
    const char *in = (char *)from.data + line * length * size;
    char *out = (char *)to.data + line * length * size;
    if (by_rows)
      scale_run(single, (char *)factors.data + line * size, 63, in, out, length);
    else if (parts == 2)
      scale_run(single, bench_member(factors, line / to.cols), 1, in, out, length);
    else
      scale_run(single, bench_member(factors, line / to.cols), 0, in, out, length);
  }
  return NULL;
}

/* Each thread follows several streams at once, since one does not fill a core's share of the bus.
 */
static uint64_t read_words(const uint32_t *words, int64_t count) {
  int64_t quarter = count / 4;
  uint32_t sum = 0;
#pragma omp simd reduction(^ : sum)
  for (int64_t i = 0; i < quarter; i++)
    sum ^= words[i] ^ words[quarter + i] ^ words[2 * quarter + i] ^ words[3 * quarter + i];
  for (int64_t i = 4 * quarter; i < count; i++) sum ^= words[i];
  return sum;
}

static const char *read_stack(bench_stack stack) {
  const uint32_t *words = stack.data;
  int64_t count = bench_bytes(stack) / sizeof *words, threads = omp_get_max_threads();
  uint64_t sum = 0;
  if (bench_bytes(stack) <= PARALLEL_BYTES) {
    sum = read_words(words, count);
  } else {
#pragma omp parallel for reduction(^ : sum)
    for (int64_t part = 0; part < threads; part++) {
      int64_t first = count * part / threads;
      sum ^= read_words(words + first, count * (part + 1) / threads - first);
    }
  }
  cpu.checksum = sum;
  return NULL;
}

typedef struct {
  bench_stack a, b, c;
  bench_form form;
  double beta;
  int workspace_entries; /* for each thread */
} blas_job;

/* Calls BLAS or LAPACK on one member, and returns LAPACK's info. */
typedef int blas_routine(const blas_job *job, int64_t member);

/* One problem gets BLAS's own threads, and a batch gets a thread for each member. Inside a parallel
 * loop, OpenBLAS's OpenMP build runs serially by itself, while its pthread build must be told to.
 */
static const char *for_each_member(blas_routine *routine, const blas_job *job, int64_t count) {
  if (count == 1) {
    cpu.broke_down = routine(job, 0) != 0;
    return NULL;
  }
  int threads = openblas_get_num_threads();
  bool has_own_threads = openblas_get_parallel() == OPENBLAS_THREAD;
  if (has_own_threads) openblas_set_num_threads(1);
#pragma omp parallel for num_threads(threads)
  for (int64_t member = 0; member < count; member++) routine(job, member);
  if (has_own_threads) openblas_set_num_threads(threads);
  return NULL;
}

static int multiply_member(const blas_job *job, int64_t member) {
  const CBLAS_ORDER order = CblasColMajor;
  CBLAS_TRANSPOSE left = job->form == BENCH_LEFT_ADJOINT ? CblasConjTrans : CblasNoTrans;
  CBLAS_TRANSPOSE right = job->form == BENCH_RIGHT_ADJOINT ? CblasConjTrans : CblasNoTrans;
  const void *a = bench_member(job->a, member), *b = bench_member(job->b, member);
  void *c = bench_member(job->c, member);
  int rows = job->a.rows, cols = job->a.cols, m = job->c.rows, n = job->c.cols, ldb = job->b.rows;
  int k = left == CblasNoTrans ? cols : rows;
  const double one[2] = {1}, beta[2] = {job->beta};
  const float single_one[2] = {1}, single_beta[2] = {job->beta};
  bool by_gemv = bench_is_gemv(job->form, job->c);
  switch (job->c.dtype) {
  case SKF_FLOAT64:
    if (by_gemv)
      cblas_dgemv(order, left, rows, cols, 1, a, rows, b, 1, *beta, c, 1);
    else
      cblas_dgemm(order, left, right, m, n, k, 1, a, rows, b, ldb, *beta, c, m);
    break;
  case SKF_FLOAT32:
    if (by_gemv)
      cblas_sgemv(order, left, rows, cols, 1, a, rows, b, 1, *beta, c, 1);
    else
      cblas_sgemm(order, left, right, m, n, k, 1, a, rows, b, ldb, *beta, c, m);
    break;
  case SKF_COMPLEX128:
    if (by_gemv)
      cblas_zgemv(order, left, rows, cols, one, a, rows, b, 1, beta, c, 1);
    else
      cblas_zgemm(order, left, right, m, n, k, one, a, rows, b, ldb, beta, c, m);
    break;
  case SKF_COMPLEX64:
    if (by_gemv)
      cblas_cgemv(order, left, rows, cols, single_one, a, rows, b, 1, single_beta, c, 1);
    else
      cblas_cgemm(order, left, right, m, n, k, single_one, a, rows, b, ldb, single_beta, c, m);
    break;
  }
  return 0;
}

static const char *multiply(bench_form form, bench_stack a, bench_stack b, double beta,
                            bench_stack c) {
  blas_job job = {.a = a, .b = b, .c = c, .form = form, .beta = beta};
  return for_each_member(multiply_member, &job, c.count);
}

static const char *gram(bench_form form, bench_stack a, bench_stack out) {
  const CBLAS_ORDER order = CblasColMajor;
  CBLAS_TRANSPOSE left = form == BENCH_LEFT_ADJOINT ? CblasConjTrans : CblasNoTrans;
  int n = out.rows, k = left == CblasNoTrans ? a.cols : a.rows, lda = a.rows;
  switch (a.dtype) {
  case SKF_FLOAT64:
    cblas_dsyrk(order, CblasLower, left, n, k, 1, a.data, lda, 0, out.data, n);
    break;
  case SKF_FLOAT32:
    cblas_ssyrk(order, CblasLower, left, n, k, 1, a.data, lda, 0, out.data, n);
    break;
  case SKF_COMPLEX128:
    cblas_zherk(order, CblasLower, left, n, k, 1, a.data, lda, 0, out.data, n);
    break;
  case SKF_COMPLEX64:
    cblas_cherk(order, CblasLower, left, n, k, 1, a.data, lda, 0, out.data, n);
    break;
  }
  return NULL;
}

static int cholesky_member(const blas_job *job, int64_t member) {
  void *a = bench_member(job->a, member), *b = bench_member(job->b, member);
  int n = job->a.rows, k = job->b.cols;
  switch (job->a.dtype) {
  case SKF_FLOAT32: return LAPACKE_sposv_work(LAPACK_COL_MAJOR, 'L', n, k, a, n, b, n);
  case SKF_COMPLEX128: return LAPACKE_zposv_work(LAPACK_COL_MAJOR, 'L', n, k, a, n, b, n);
  case SKF_COMPLEX64: return LAPACKE_cposv_work(LAPACK_COL_MAJOR, 'L', n, k, a, n, b, n);
  default: return LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'L', n, k, a, n, b, n);
  }
}

static const char *cholesky_solve(bench_stack a, bench_stack b) {
  return for_each_member(cholesky_member, &(blas_job){.a = a, .b = b}, a.count);
}

static int qr_member(const blas_job *job, int64_t member) {
  const int order = LAPACK_COL_MAJOR;
  void *a = bench_member(job->a, member), *b = bench_member(job->b, member);
  int m = job->a.rows, n = job->a.cols, k = job->b.cols, size = job->workspace_entries;
  void *work = cpu.workspace + omp_get_thread_num() * skf_dtype_size(job->a.dtype) * size;
  switch (job->a.dtype) {
  case SKF_FLOAT32: return LAPACKE_sgels_work(order, 'N', m, n, k, a, m, b, m, work, size);
  case SKF_COMPLEX128: return LAPACKE_zgels_work(order, 'N', m, n, k, a, m, b, m, work, size);
  case SKF_COMPLEX64: return LAPACKE_cgels_work(order, 'N', m, n, k, a, m, b, m, work, size);
  default: return LAPACKE_dgels_work(order, 'N', m, n, k, a, m, b, m, work, size);
  }
}

/* Enough for LAPACK's largest blocks, which saves timing a workspace query. */
static const char *reserve_for_qr(blas_job *job) {
  const int64_t block = 64;
  int64_t entries = (block + 1) * (job->a.cols + job->b.cols + block);
  if (entries > INT32_MAX) return "too many columns for LAPACK's 32-bit workspace";
  size_t bytes = openblas_get_num_threads() * skf_dtype_size(job->a.dtype) * entries;
  if (bytes > cpu.workspace_bytes) {
    free(cpu.workspace);
    cpu.workspace = malloc(bytes);
    cpu.workspace_bytes = cpu.workspace ? bytes : 0;
    if (!cpu.workspace) return "no memory for its workspace";
  }
  job->workspace_entries = entries;
  return NULL;
}

static const char *qr_solve(bench_stack a, bench_stack b) {
  blas_job job = {.a = a, .b = b};
  const char *reason = reserve_for_qr(&job);
  return reason ? reason : for_each_member(qr_member, &job, a.count);
}

static const char *qr_basis(bench_stack a) {
  blas_job job = {.a = a};
  const char *reason = reserve_for_qr(&job);
  if (reason) return reason;
  int m = a.rows, n = a.cols, size = job.workspace_entries - n;
  double *tau = (double *)cpu.workspace;
  LAPACKE_dgeqrf_work(LAPACK_COL_MAJOR, m, n, a.data, m, tau, tau + n, size);
  LAPACKE_dorgqr_work(LAPACK_COL_MAJOR, m, n, n, a.data, m, tau, tau + n, size);
  return NULL;
}

static const char *multiply_sparse(bench_sparse sketch, bench_stack a, skf_layout tuned_for,
                                   bench_stack product) {
  (void)tuned_for;
  int64_t width = a.layout == SKF_ROW_MAJOR ? a.cols : 1; /* of the runs that are added at once */
#pragma omp parallel for collapse(2) if (bench_bytes(a) > PARALLEL_BYTES)
  for (int64_t col = 0; col < a.cols; col += width)
    for (int64_t row = 0; row < product.rows; row++) {
      double *sums = (double *)product.data + col * product.rows + row * width;
      for (int64_t j = 0; j < width; j++) sums[j] = 0;
      for (int32_t i = sketch.starts[row]; i < sketch.starts[row + 1]; i++) {
        const double *terms = (double *)a.data + col * a.rows + sketch.columns[i] * width;
#pragma omp simd
        for (int64_t j = 0; j < width; j++) sums[j] += sketch.values[i] * terms[j];
      }
    }
  return NULL;
}

/* A serial scan, and a threaded search. */
static const char *draw(bench_stack scores, double *sums, uint64_t seed, bench_stack rows) {
  double total = 0;
  for (int64_t row = 0; row < scores.rows; row++) sums[row] = total += ((double *)scores.data)[row];
#pragma omp parallel for if (bench_bytes(rows) > PARALLEL_BYTES)
  for (int64_t index = 0; index < rows.rows; index++) {
    double point = total * bench_uniform(seed, index);
    int64_t first = 0;
    for (int64_t left = scores.rows; left > 1; left -= left / 2)
      first += sums[first + left / 2 - 1] <= point ? left / 2 : 0;
    ((int64_t *)rows.data)[index] = first;
  }
  return NULL;
}

static const char *gather(bench_gathering job) {
#pragma omp parallel for
  for (int64_t member = 0; member < job.to_a.count; member++)
    for (int64_t place = 0; place < job.to_a.rows; place++) bench_gather_row(&job, member, place);
  return NULL;
}

static bool broke_down(void) { return cpu.broke_down; }

const bench_device *bench_cpu_device(void) {
  static const bench_device table = {.memory = SKF_HOST,
                                     .open = open_cpu,
                                     .close = close_cpu,
                                     .libraries = libraries,
                                     .transfer = transfer,
                                     .wait = wait_for_cpu,
                                     .fill = fill,
                                     .rearrange = rearrange,
                                     .scale_rows = scale_rows,
                                     .read = read_stack,
                                     .multiply = multiply,
                                     .gram = gram,
                                     .cholesky_solve = cholesky_solve,
                                     .qr_solve = qr_solve,
                                     .broke_down = broke_down,
                                     .qr_basis = qr_basis,
                                     .multiply_sparse = multiply_sparse,
                                     .draw = draw,
                                     .gather = gather};
  return &table;
}
