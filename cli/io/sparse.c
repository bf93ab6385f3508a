/* A counting sort, in which each row's place is kept one offset further on. Once the row is full,
 * that is where the next one starts. */
#include "io/sparse.h"

#include <inttypes.h>
#include <string.h>

void keep_sparse(array *a, uint64_t memory) { a->sparse.allowance = memory ? memory : 1 << 30; }

skf_csr array_csr(const array *a) {
  return (skf_csr){.offsets = a->sparse.offsets.data,
                   .columns = a->sparse.columns.data,
                   .values = a->data,
                   .rows = a->shape[0],
                   .cols = a->shape[1],
                   .entries = a->sparse.entries,
                   .dtype = array_dtype(a),
                   .index_type = a->sparse.wide ? SKF_INDEX64 : SKF_INDEX32};
}

static int index_bytes(const array *a) { return a->sparse.wide ? 8 : 4; }

/* Returns what the index was. */
static int64_t add_to_index(const array *a, buffer indices, int64_t at, int64_t amount) {
  if (a->sparse.wide) return (((int64_t *)indices.data)[at] += amount) - amount;
  return (((int32_t *)indices.data)[at] += (int32_t)amount) - amount;
}

/* Every row and column has its place in several vectors, whether or not it has entries. */
bool sparse_begin(array *a, double most, failure *why) {
  const double row_bytes = 32, column_bytes = 96, entry_bytes = 1024;
  double bytes = row_bytes * (double)a->shape[0] + column_bytes * (double)a->shape[1];
  if (bytes > entry_bytes * most + (double)a->sparse.allowance)
    return FAIL(why,
                "not enough memory: its %" PRId64 " rows and %" PRId64 " columns are nearly all "
                "empty, and would take %.3g GiB; check the sizes, or allow that with --memory",
                a->shape[0], a->shape[1], bytes / 0x1p30);
  a->sparse.wide = most > INT32_MAX || a->shape[1] > INT32_MAX;
  return buffer_zeros(&a->sparse.offsets, ((double)a->shape[0] + 2) * index_bytes(a), why);
}

void sparse_count(array *a, int64_t row) {
  add_to_index(a, a->sparse.offsets, row + 2, 1);
  a->sparse.entries++;
}

bool sparse_make_room(array *a, failure *why) {
  for (int64_t row = 0, sum = 0; row < a->shape[0]; row++)
    sum += add_to_index(a, a->sparse.offsets, row + 2, sum);
  double entries = (double)a->sparse.entries;
  TRY(buffer_zeros(&a->sparse.columns, entries * index_bytes(a), why));
  TRY(buffer_zeros(&a->memory, entries * a->element.bytes, why));
  a->data = a->memory.data;
  return true;
}

void sparse_place(array *a, int64_t row, int64_t col, const double *value) {
  int64_t entry = add_to_index(a, a->sparse.offsets, row + 1, 1);
  add_to_index(a, a->sparse.columns, entry, col);
  memcpy(a->data + entry * a->element.bytes, value, a->element.bytes);
}
