#include "io/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

enum { MAGIC_BYTES = sizeof NPY_MAGIC - 1, LONGEST_HEADER = 1 << 16, ALIGNMENT = 64 };

static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

/* The header is a Python dictionary. Each of these takes one token off it, if that is next. */
static bool take(span *text, const char *token) {
  while (text->start < text->end && (is_blank(*text->start) || is_line_end(*text->start)))
    text->start++;
  TRY(span_starts(*text, token));
  text->start += strlen(token);
  return true;
}

static bool take_string(span *text, span *string) {
  TRY(take(text, "'") || take(text, "\""));
  *string = (span){text->start, memchr(text->start, text->start[-1], span_length(*text))};
  TRY(string->end);
  text->start = string->end + 1;
  return true;
}

static bool take_size(span *text, int64_t *size) {
  take(text, "");
  TRY(take_whole_number(text, size));
  take(text, "L");
  return true;
}

static bool malformed(span text, failure *why) {
  return REFUSE(why, "the .npy header is malformed at \"%s\"", excerpt_of(trimmed(text)).text);
}

static bool take_type(span *text, element *type, failure *why) {
  static const char *const known[] = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                      "u4", "u8", "f2", "f4", "f8", "c8", "c16"};
  if (take(text, "[")) return REFUSE(why, "it holds records; save a plain array of numbers");
  span name;
  if (!take_string(text, &name)) return malformed(*text, why);
  span code = name;
  bool little = take(&code, "<"), big = !little && take(&code, ">");
  if (!little && !big && !take(&code, "|")) take(&code, "=");
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (!span_is(code, known[i]) || *code.start != *known[i]) continue;
    int64_t bytes = 0;
    take_whole_number(&(span){code.start + 1, code.end}, &bytes);
    *type = (element){*known[i], (int)bytes, native_order == '<' ? big : little};
    return true;
  }
  return REFUSE(why,
                "its type, %s, is not bool, an integer, float16 to float64 or complex64 to "
                "complex128",
                excerpt_of(name).text);
}

static bool take_shape(span *text, array *a, failure *why) {
  if (!take(text, "(")) return malformed(*text, why);
  a->shape[0] = a->shape[1] = a->shape[2] = 1;
  for (a->dimensions = 0; !take(text, ")"); take(text, ",")) {
    if (a->dimensions == MOST_DIMENSIONS)
      return REFUSE(why, "it has more than %d dimensions", MOST_DIMENSIONS);
    if (!take_size(text, &a->shape[a->dimensions++])) return malformed(*text, why);
  }
  return a->dimensions || REFUSE(why, "it holds one bare number, not a vector or a matrix");
}

static bool parse_header(span text, array *a, failure *why) {
  bool has_order = false;
  if (!take(&text, "{")) return malformed(text, why);
  for (; !take(&text, "}"); take(&text, ",")) {
    span key, entry = text;
    if (!take_string(&text, &key) || !take(&text, ":")) return malformed(entry, why);
    if (span_is(key, "descr")) {
      TRY(take_type(&text, &a->element, why));
    } else if (span_is(key, "shape")) {
      TRY(take_shape(&text, a, why));
    } else {
      a->fortran_order = take(&text, "True");
      has_order = span_is(key, "fortran_order") && (a->fortran_order || take(&text, "False"));
      if (!has_order) return malformed(entry, why);
    }
  }
  if (has_order && a->dimensions && a->element.bytes) return true;
  return REFUSE(why, "the .npy header lacks one of descr, fortran_order and shape");
}

static bool peek_header(input *in, size_t bytes, span *text, failure *why) {
  TRY(input_peek(in, bytes, text, why));
  return span_length(*text) >= bytes || REFUSE(why, "the file is truncated inside its header");
}

static bool read_header(input *in, array *a, size_t *header_bytes, failure *why) {
  span text;
  TRY(peek_header(in, MAGIC_BYTES + 6, &text, why));
  const unsigned char *fields = (const unsigned char *)text.start + MAGIC_BYTES;
  if (fields[0] < 1 || fields[0] > 3)
    return REFUSE(why, "it has .npy format version %d; versions 1 to 3 are known", fields[0]);
  size_t length_bytes = fields[0] == 1 ? 2 : 4, length = 0;
  for (size_t i = 0; i < length_bytes; i++) length |= (size_t)fields[2 + i] << 8 * i;
  if (length > LONGEST_HEADER)
    return REFUSE(why, "its header claims %zu bytes; the limit is %d", length, LONGEST_HEADER);
  *header_bytes = MAGIC_BYTES + 2 + length_bytes + length;
  TRY(peek_header(in, *header_bytes, &text, why));
  const char *end = text.start + *header_bytes;
  TRY(parse_header((span){end - length, end}, a, why));
  input_skip_lines(in, end);
  return true;
}

static double data_bytes(const array *a) {
  return (double)a->element.bytes * a->shape[0] * a->shape[1] * a->shape[2];
}

bool check_npy_length(const array *a, size_t held, failure *why) {
  double promised = data_bytes(a);
  if ((double)held == promised) return true;
  if ((double)held > promised)
    return REFUSE(why, "there is more data than the header's shape %s calls for",
                  shape_text(a).text);
  return REFUSE(why,
                "the file is truncated: the header's shape %s calls for %.0f bytes of data, "
                "but there are %zu",
                shape_text(a).text, promised, held);
}

static bool map_data(const input *in, size_t header_bytes, array *a, failure *why) {
  void *mapping = mmap(NULL, in->mappable_bytes, PROT_READ, MAP_PRIVATE, in->descriptor, 0);
  if (mapping == MAP_FAILED) return FAIL(why, "cannot map it into memory: %s", strerror(errno));
  a->mapping = mapping;
  a->mapped_bytes = in->mappable_bytes;
  a->data = (char *)mapping + header_bytes;
  return true;
}

bool read_npy_header(input *in, array *a, size_t *header_bytes, failure *why) {
  TRY(read_header(in, a, header_bytes, why));
  if (data_bytes(a) == 0) return REFUSE(why, "it is empty: its shape is %s", shape_text(a).text);
  if (in->mappable_bytes) return check_npy_length(a, in->mappable_bytes - *header_bytes, why);
  return data_bytes(a) < 0x1p62 ||
         REFUSE(why, "the file is truncated, or its shape %s is wrong: no file is that large",
                shape_text(a).text);
}

bool read_npy_data(input *in, size_t header_bytes, array *a, failure *why) {
  if (in->mappable_bytes && header_bytes % a->element.bytes == 0)
    return map_data(in, header_bytes, a, why);
  /* Asking for a byte more finds extra data, and makes zlib test its checksum. */
  TRY(input_read(in, (size_t)data_bytes(a) + 1, &a->memory, why));
  a->data = a->memory.data;
  return check_npy_length(a, a->memory.size, why);
}

void write_npy(FILE *file, const void *content) {
  const array *a = content;
  excerpt shape = shape_text(a);
  char text[3 * ALIGNMENT];
  int length =
      snprintf(text, sizeof text, "{'descr': '%c%c%d', 'fortran_order': %s, 'shape': %.*s%s}",
               native_order, a->element.kind, a->element.bytes, a->fortran_order ? "True" : "False",
               (int)strlen(shape.text) - 1, shape.text, a->dimensions == 1 ? ",)" : ")");
  int prefix = MAGIC_BYTES + 4;
  int padded = (prefix + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - prefix;
  fprintf(file, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, padded, 0, padded - 1, text);
  fwrite(a->data, a->element.bytes, array_size(a), file);
}
