#include "io/array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

/* Fewer entries than this are not worth waking threads for. */
enum { PARALLEL_FROM = 1 << 18 };

element element_of(skf_dtype dtype) {
  bool is_complex = dtype == SKF_COMPLEX128 || dtype == SKF_COMPLEX64;
  return (element){.kind = is_complex ? 'c' : 'f', .bytes = (int)skf_dtype_size(dtype)};
}

skf_dtype array_dtype(const array *a) {
  if (a->element.kind == 'c') return a->element.bytes == 8 ? SKF_COMPLEX64 : SKF_COMPLEX128;
  return a->element.bytes == 4 ? SKF_FLOAT32 : SKF_FLOAT64;
}

bool array_create(array *a, element type, int dimensions, const int64_t *shape, failure *why) {
  *a = (array){.element = type, .dimensions = dimensions, .shape = {1, 1, 1}};
  memcpy(a->shape, shape, dimensions * sizeof *shape);
  TRY(buffer_zeros(&a->memory, (double)type.bytes * a->shape[0] * a->shape[1] * a->shape[2], why));
  a->data = a->memory.data;
  return true;
}

void array_adopt_text(array *a, int64_t rows, int64_t cols, skf_dtype dtype, bool fortran_order) {
  a->data = a->memory.data;
  a->element = element_of(dtype);
  a->dimensions = cols == 1 ? 1 : 2;
  a->shape[0] = rows;
  a->shape[1] = cols;
  a->shape[2] = 1;
  a->fortran_order = fortran_order;
  a->from_text = true;
}

static void free_data(array *a) {
  if (a->mapping) munmap(a->mapping, a->mapped_bytes);
  buffer_free(&a->memory);
  a->data = a->mapping = NULL;
}

void array_free(array *a) {
  free_data(a);
  buffer_free(&a->sparse.offsets);
  buffer_free(&a->sparse.columns);
}

array array_borrowed(const array *a) {
  array copy = *a;
  copy.memory = (buffer){0};
  copy.mapping = NULL;
  return copy;
}

bool array_is_sparse(const array *a) { return a->sparse.offsets.data != NULL; }

int64_t array_size(const array *a) {
  return array_is_sparse(a) ? a->sparse.entries : a->shape[0] * a->shape[1] * a->shape[2];
}

int64_t array_stride(const array *a, int axis) {
  int64_t stride = 1;
  for (int other = 0; other < MOST_DIMENSIONS; other++)
    if (a->fortran_order ? other < axis : other > axis) stride *= a->shape[other];
  return stride;
}

static inline uint64_t load_bits(const char *at, int bytes, bool swapped) {
  uint16_t two;
  uint32_t four;
  uint64_t eight;
  switch (bytes) {
  case 1: return (unsigned char)*at;
  case 2: memcpy(&two, at, sizeof two); return swapped ? __builtin_bswap16(two) : two;
  case 4: memcpy(&four, at, sizeof four); return swapped ? __builtin_bswap32(four) : four;
  default: memcpy(&eight, at, sizeof eight); return swapped ? __builtin_bswap64(eight) : eight;
  }
}

static inline double from_half(uint64_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent ? (1024 + fraction) * 0x1p-25 * (1U << exponent) : fraction * 0x1p-24;
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  return bits >> 15 ? -size : size;
}

static inline double load_real(const char *at, char kind, int bytes, bool swapped) {
  uint64_t bits = load_bits(at, bytes, swapped), sign = UINT64_C(1) << (8 * bytes - 1);
  if (kind == 'b') return bits != 0;
  if (kind == 'u') return (double)bits;
  if (kind == 'i') return (double)(int64_t)((bits ^ sign) - sign);
  if (bytes == 2) return from_half(bits);
  float single;
  double full;
  memcpy(&single, &(uint32_t){bits}, sizeof single);
  memcpy(&full, &bits, sizeof full);
  return bytes == 4 ? single : full;
}

static inline double complex load(const char *data, element type, int64_t offset) {
  const char *at = data + offset * type.bytes;
  if (type.kind != 'c') return load_real(at, type.kind, type.bytes, type.swapped);
  int half = type.bytes / 2;
  return __builtin_complex(load_real(at, 'f', half, type.swapped),
                           load_real(at + half, 'f', half, type.swapped));
}

static inline int64_t past_gaps(const array *a, int64_t offset) {
  return a->gap ? offset + offset / a->shape[0] * a->gap : offset;
}

double complex array_entry(const array *a, int64_t offset) {
  return load(a->data, a->element, past_gaps(a, offset));
}

bool array_has_dtype(const array *a, skf_dtype dtype) {
  const element from = a->element, to = element_of(dtype);
  return from.kind == to.kind && from.bytes == to.bytes && !from.swapped;
}

bool array_convert(array *a, skf_dtype dtype, failure *why) {
  const element from = a->element, to = element_of(dtype);
  if (array_has_dtype(a, dtype)) return true;
  int64_t size = array_size(a);
  buffer memory = {0};
  if (!buffer_zeros(&memory, (double)size * to.bytes, why)) return FAILED_IN(why, a->name);
  const char *source = a->data;
  void *target = memory.data;
#pragma omp parallel for if (size > PARALLEL_FROM)
  for (int64_t i = 0; i < size; i++) {
    double complex value = load(source, from, past_gaps(a, i));
    switch (dtype) {
    case SKF_FLOAT64: ((double *)target)[i] = creal(value); break;
    case SKF_FLOAT32: ((float *)target)[i] = (float)creal(value); break;
    case SKF_COMPLEX128: ((double complex *)target)[i] = value; break;
    case SKF_COMPLEX64: ((float complex *)target)[i] = (float complex)value; break;
    }
  }
  free_data(a);
  a->memory = memory;
  a->data = memory.data;
  a->element = to;
  a->gap = 0;
  return true;
}

bool fits_single_precision(element type) {
  return type.bytes <= (type.kind == 'c' ? 8 : type.kind == 'f' ? 4 : 2);
}

skf_matrix array_view(const array *a) {
  bool by_columns = a->fortran_order || a->shape[1] == 1;
  skf_matrix view = skf_view(a->data, a->shape[0], a->shape[1],
                             by_columns ? SKF_COLUMN_MAJOR : SKF_ROW_MAJOR, array_dtype(a));
  view.ld += a->gap;
  return view;
}

static excerpt list_text(const int64_t *values, int count, char open, char close) {
  excerpt made = {{open}};
  char *at = made.text + 1;
  for (int i = 0; i < count && i < MOST_DIMENSIONS; i++)
    at += snprintf(at, 22, "%s%" PRId64, i ? ", " : "", values[i]);
  *at = close;
  return made;
}

excerpt shape_text(const array *a) { return list_text(a->shape, a->dimensions, '(', ')'); }

excerpt index_text(const array *a, int64_t offset) {
  int64_t index[MOST_DIMENSIONS];
  for (int axis = 0; axis < MOST_DIMENSIONS; axis++)
    index[axis] = offset / array_stride(a, axis) % a->shape[axis];
  index[0] += a->first_row;
  return list_text(index, a->dimensions, '[', ']');
}
