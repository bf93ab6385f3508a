#include "support/matrices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

typedef struct buffer {
  struct buffer *next;
  void *data;
  skf_memory memory;
} buffer;

static buffer *buffers;

void seed_random(uint64_t seed) { srand48((long)seed); }

double random_uniform(void) { return drand48(); }

int64_t random_integer(int64_t low, int64_t high) {
  return low + (int64_t)(drand48() * (double)(high - low + 1));
}

double complex random_normal(skf_dtype dtype) {
  double radius = sqrt(-2 * log(1 - drand48())), angle = 2 * M_PI * drand48();
  return radius * cos(angle) + (skf_is_complex(dtype) ? radius * sin(angle) : 0) * I;
}

/* Everything from the first entry to the last, as one column. */
static skf_matrix span_of(skf_matrix m) {
  int64_t last = (m.rows - 1) * skf_row_step(m) + (m.cols - 1) * skf_col_step(m);
  skf_matrix span = skf_view(m.data, m.rows && m.cols ? last + 1 : 0, 1, SKF_COLUMN_MAJOR, m.dtype);
  span.memory = m.memory;
  return span;
}

static size_t span_bytes(skf_matrix m) { return span_of(m).rows * skf_entry_bytes(m.dtype); }

/* Enters the GPU unless the test already has, and returns whether to leave it again. */
static bool enter_gpu(void) {
  if (context->cuda_entered) return false;
  test_engine();
  return true;
}

static void leave_gpu(bool entered) {
  if (entered) CHECK_OK(skf_call_end(context, SKF_OK, true));
}

static skf_matrix allocated(skf_matrix m, skf_memory memory) {
  size_t bytes = skf_max(span_bytes(m), 1);
  buffer *added = malloc(sizeof *added);
  m.data = memory == SKF_HOST ? malloc(bytes) : SKF_RUN(&context->cuda, allocate, memory, bytes);
  m.memory = memory;
  if (!added || !m.data) abort();
  *added = (buffer){buffers, m.data, memory};
  buffers = added;
  return m;
}

void free_matrices(void) {
  bool entered = backend != TEST_CPU && enter_gpu();
  while (buffers) {
    buffer *first = buffers;
    buffers = first->next;
    if (first->memory == SKF_HOST)
      free(first->data);
    else
      SKF_RUN(&context->cuda, release, first->memory, first->data);
    free(first);
  }
  leave_gpu(entered);
}

skf_matrix padded_matrix(int64_t rows, int64_t cols, skf_dtype dtype, skf_layout layout,
                         int64_t gap) {
  skf_matrix m = skf_view(NULL, rows, cols, layout, dtype);
  m.ld += gap;
  m = allocated(m, SKF_HOST);
  memset(m.data, 0xff, span_bytes(m));
  return m;
}

skf_matrix new_matrix(int64_t rows, int64_t cols, skf_dtype dtype) {
  return padded_matrix(rows, cols, dtype, SKF_COLUMN_MAJOR, 0);
}

skf_matrix zero_matrix(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix m = new_matrix(rows, cols, dtype);
  memset(m.data, 0, span_bytes(m));
  return m;
}

skf_matrix random_matrix(int64_t rows, int64_t cols, skf_dtype dtype) {
  skf_matrix m = new_matrix(rows, cols, dtype);
  for (int64_t col = 0; col < cols; col++)
    for (int64_t row = 0; row < rows; row++) skf_set(m, row, col, random_normal(dtype));
  return m;
}

skf_matrix listed_matrix(int64_t rows, int64_t cols, const double *values) {
  return converted(skf_view(values, rows, cols, SKF_ROW_MAJOR, SKF_FLOAT64), SKF_FLOAT64,
                   SKF_COLUMN_MAJOR, 0);
}

skf_matrix converted(skf_matrix host, skf_dtype dtype, skf_layout layout, int64_t gap) {
  skf_matrix m = padded_matrix(host.rows, host.cols, dtype, layout, gap);
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row < m.rows; row++) skf_set(m, row, col, skf_get(host, row, col));
  return m;
}

static skf_matrix copied_to(skf_matrix from, skf_memory memory) {
  if (!from.data) return from;
  bool entered = (memory != SKF_HOST || from.memory != SKF_HOST) && enter_gpu();
  skf_matrix to = allocated(from, memory);
  CHECK_OK(skf_copy(context, span_of(from), span_of(to)));
  leave_gpu(entered);
  return to;
}

skf_matrix placed(skf_matrix host) {
  return copied_to(host, backend == TEST_CPU ? SKF_HOST : SKF_DEVICE);
}

skf_matrix fetched(skf_matrix matrix) { return copied_to(matrix, SKF_HOST); }

/* Extended precision gives the range for squares of any double. */
static long double distance(skf_matrix m, const skf_matrix *other) {
  long double sum = 0;
  for (int64_t col = 0; col < m.cols; col++)
    for (int64_t row = 0; row < m.rows; row++) {
      double complex entry = skf_get(m, row, col) - (other ? skf_get(*other, row, col) : 0);
      sum += (long double)creal(entry) * creal(entry) + (long double)cimag(entry) * cimag(entry);
    }
  return sqrtl(sum);
}

double frobenius_norm(skf_matrix host) { return (double)distance(host, NULL); }

double relative_error(skf_matrix got, skf_matrix wanted) {
  if (got.rows != wanted.rows || got.cols != wanted.cols) return NAN;
  long double size = distance(wanted, NULL);
  return (double)(distance(got, &wanted) / (size > 0 ? size : 1));
}

bool same_bytes(skf_matrix first, skf_matrix second) {
  if (!first.data || !second.data) return first.data == second.data;
  return span_bytes(first) == span_bytes(second) &&
         !memcmp(fetched(first).data, fetched(second).data, span_bytes(first));
}
