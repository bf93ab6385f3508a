#include "image/files.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "io/input.h"
#include "io/output.h"

enum { SPACE_AXES = 3, COIL_AXIS = 3, BART_AXES = 16, LONGEST_HEADER = 1 << 16 };

typedef struct {
  char header[PATH_MAX + 8], data[PATH_MAX + 8];
} pair_names;

static bool names_pair(const char *path) {
  return span_ends(span_of(path), ".cfl") || span_ends(span_of(path), ".hdr");
}

static void name_pair(const char *path, pair_names *names) {
  int length = (int)(strnlen(path, PATH_MAX) - (names_pair(path) ? strlen(".cfl") : 0));
  snprintf(names->header, sizeof names->header, "%.*s.hdr", length, path);
  snprintf(names->data, sizeof names->data, "%.*s.cfl", length, path);
}

/* Reads at most `bytes`, as they are: raw numbers may well start as gzip does. */
static bool read_start(const char *path, size_t bytes, buffer *into, failure *why) {
  input in;
  bool succeeded = input_open(&in, path, why);
  in.bytes.form = FORM_PLAIN;
  succeeded = succeeded && input_read(&in, bytes, into, why);
  input_close(&in);
  return succeeded || FAILED_IN(why, path);
}

static bool parse_header_text(span text, int64_t lengths[BART_AXES], failure *why) {
  while (span_length(text) && !span_ends(trimmed(take_line(&text)), "# Dimensions")) continue;
  span line = trimmed(take_line(&text));
  if (!span_length(line)) return REFUSE(why, "no lengths follow a line \"# Dimensions\"");
  for (int axis = 0; axis < BART_AXES || span_length(line); axis++) {
    span word = take_word(&line), digits = word;
    int64_t length = 1;
    if (span_length(word) &&
        (!take_whole_number(&digits, &length) || span_length(digits) || !length))
      return REFUSE(why, "length %d is \"%s\", not a positive number", axis, excerpt_of(word).text);
    if (axis > COIL_AXIS && length > 1)
      return REFUSE(why,
                    "axis %d has length %" PRId64 ", but only space and coils (axes 0 to 3) are "
                    "supported; take one slice of it",
                    axis, length);
    if (axis < BART_AXES) lengths[axis] = length;
  }
  return true;
}

static bool read_header(const char *path, picture *p, int64_t shape[MOST_DIMENSIONS],
                        failure *why) {
  buffer text = {0};
  int64_t lengths[BART_AXES];
  bool succeeded = read_start(path, LONGEST_HEADER, &text, why) &&
                   (parse_header_text((span){text.data, text.data + text.size}, lengths, why) ||
                    FAILED_IN(why, path));
  buffer_free(&text);
  TRY(succeeded);
  while (p->flat_axis < SPACE_AXES && lengths[SPACE_AXES - 1 - p->flat_axis] > 1) p->flat_axis++;
  if (p->flat_axis == SPACE_AXES)
    return REFUSE(why, "%s: it is a volume, but images have two dimensions; take one slice", path);
  shape[0] = lengths[COIL_AXIS];
  shape[1] = lengths[p->flat_axis == 2 ? 1 : 0];
  shape[2] = lengths[p->flat_axis == 0 ? 1 : 2];
  return true;
}

/* Fills `to`, in C order, from entries with these strides for coils, rows and columns. */
static void reorder(const char *from, const int64_t strides[MOST_DIMENSIONS], array *to) {
  const int64_t *sides = to->shape + to->dimensions - 2, bytes = to->element.bytes;
  char *next = to->data;
  for (int64_t coil = 0; coil < array_size(to) / (sides[0] * sides[1]); coil++)
    for (int64_t row = 0; row < sides[0]; row++)
      for (int64_t col = 0; col < sides[1]; col++, next += bytes)
        memcpy(next, from + (coil * strides[0] + row * strides[1] + col * strides[2]) * bytes,
               bytes);
}

static bool read_pair(const pair_names *names, picture *p, buffer *data, failure *why) {
  int64_t shape[MOST_DIMENSIONS];
  TRY(read_header(names->header, p, shape, why));
  double bytes = sizeof(float complex) * (double)shape[0] * (double)shape[1] * (double)shape[2];
  TRY(read_start(names->data, (size_t)fmin(bytes + 1, 0x1p62), data, why));
  if ((double)data->size != bytes)
    return REFUSE(why, "%s is %s than the %.0f bytes that %s describes", names->data,
                  (double)data->size < bytes ? "shorter" : "longer", bytes, names->header);
  bool one_coil = shape[0] == 1;
  TRY(array_create(&p->values, element_of(SKF_COMPLEX64), 3 - one_coil, shape + one_coil, why));
  reorder(data->data, (int64_t[]){shape[1] * shape[2], 1, shape[1]}, &p->values);
  return true;
}

static bool read_plain(const char *path, const table_options *options, array *a, failure *why) {
  TRY(read_array(path, options, a, why));
  if (a->dimensions < 2)
    return REFUSE(why, "%s is %s, but must be (rows, cols) or (coils, rows, cols)", a->name,
                  shape_text(a).text);
  bool single = fits_single_precision(a->element);
  skf_dtype real = single ? SKF_FLOAT32 : SKF_FLOAT64;
  TRY(array_convert(a,
                    a->element.kind != 'c' ? real
                    : single               ? SKF_COMPLEX64
                                           : SKF_COMPLEX128,
                    why));
  if (!a->fortran_order) return true;
  array ordered;
  TRY(array_create(&ordered, a->element, a->dimensions, a->shape, why));
  int last = a->dimensions - 1;
  reorder(a->data, (int64_t[]){1, array_stride(a, last - 1), array_stride(a, last)}, &ordered);
  ordered.name = a->name;
  array_free(a);
  *a = ordered;
  return true;
}

bool read_picture(const char *path, const table_options *options, picture *p, failure *why) {
  pair_names names;
  name_pair(path, &names);
  if (!names_pair(path) && (access(path, F_OK) == 0 || access(names.header, F_OK) != 0))
    return read_plain(path, options, &p->values, why);
  buffer data = {0};
  bool succeeded = read_pair(&names, p, &data, why);
  buffer_free(&data);
  p->values.name = path;
  return succeeded;
}

skf_matrix picture_view(const picture *p) {
  const array *a = &p->values;
  int64_t cols = a->shape[a->dimensions - 1];
  return skf_view(a->data, array_size(a) / cols, cols, SKF_ROW_MAJOR, array_dtype(a));
}

bool check_picture_output(const char *path, failure *why) {
  if (!names_pair(path)) return check_array_output(path, 2, why);
  pair_names names;
  name_pair(path, &names);
  return check_writable(names.header, why) && check_writable(names.data, why);
}

static void write_header(FILE *file, const void *content) {
  const picture *p = content;
  fputs("# Dimensions\n", file);
  for (int axis = 0, side = 0; axis < BART_AXES; axis++) {
    bool counts = axis < SPACE_AXES && axis != SPACE_AXES - 1 - p->flat_axis;
    fprintf(file, "%" PRId64 " ", counts ? p->values.shape[side++] : 1);
  }
  fputc('\n', file);
}

static void write_data(FILE *file, const void *content) {
  const array *a = content;
  for (int64_t col = 0; col < a->shape[1]; col++)
    for (int64_t row = 0; row < a->shape[0]; row++) {
      float complex value = (float complex)array_entry(a, row * a->shape[1] + col);
      fwrite_unlocked(&value, sizeof value, 1, file);
    }
}

bool write_picture(const char *path, const picture *p, failure *why) {
  if (!names_pair(path)) return write_array(path, &p->values, why);
  double largest = largest_magnitude(&p->values);
  if (largest > FLT_MAX || (largest > 0 && largest < FLT_MIN / FLT_EPSILON))
    return REFUSE(why, "%s: values of size %g do not fit single precision; write .npy", path,
                  largest);
  pair_names names;
  name_pair(path, &names);
  return write_file(names.data, write_data, &p->values, why) &&
         write_file(names.header, write_header, p, why);
}

double largest_magnitude(const array *a) {
  double largest = 0;
  for (int64_t i = 0; i < array_size(a); i++) largest = fmax(largest, cabs(array_entry(a, i)));
  return largest;
}
