#include "option_values.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/number.h"
#include "options.h"

enum { HIGHEST_DEGREE = 100 };

const char *parse_flag(const char *text, void *value) {
  (void)text;
  *(bool *)value = true;
  return NULL;
}

const char *parse_text(const char *text, void *value) {
  *(const char **)value = text;
  return *text ? NULL : "a name";
}

static bool read_whole_number(const char *text, int64_t least, int64_t most, int64_t *value) {
  span rest = span_of(text);
  return take_whole_number(&rest, value) && !span_length(rest) && *value >= least && *value <= most;
}

const char *parse_count(const char *text, void *value) {
  return read_whole_number(text, 0, INT64_MAX, value) ? NULL : "a whole number, 0 or more";
}

const char *parse_degree(const char *text, void *value) {
  return read_whole_number(text, 1, HIGHEST_DEGREE, value) ? NULL : "a whole number from 1 to 100";
}

const char *parse_header(const char *text, void *value) {
  return read_whole_number(text ? text : "1", 1, 100, value) ? NULL : "from 1 to 100 rows";
}

const char *parse_no_header(const char *text, void *value) {
  (void)text;
  *(int64_t *)value = HEADER_NONE;
  return NULL;
}

const char *parse_seed(const char *text, void *value) {
  char *end;
  errno = 0;
  *(uint64_t *)value = strtoull(text, &end, 10);
  return is_digit(*text) && !*end && !errno ? NULL : "a whole number from 0 to 2^64 - 1";
}

const char *parse_penalty(const char *text, void *value) {
  double *penalty = value;
  span all = span_of(text);
  bool sound = parse_number(all.start, all.end, '.', penalty) == all.end && isfinite(*penalty);
  return sound && *penalty >= 0 ? NULL : "a number, 0 or more";
}

const char *parse_bytes(const char *text, void *value) {
  static const char units[] = "kmgt", expected[] = "a size such as 512M or 2G";
  span rest = span_of(text);
  double bytes;
  rest.start = parse_number(rest.start, rest.end, '.', &bytes);
  if (!rest.start) return expected;
  const char *unit = *rest.start ? strchr(units, *rest.start | ' ') : NULL;
  if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
  rest.start += unit != NULL;
  bool ends = !*rest.start || span_is(rest, "B") || (unit && span_is(rest, "iB"));
  if (!ends || !(bytes >= 1 && bytes < 0x1p63)) return expected;
  *(uint64_t *)value = (uint64_t)bytes;
  return NULL;
}

const char *parse_positive(const char *text, void *value) {
  return !parse_penalty(text, value) && *(double *)value > 0 ? NULL : "a number above 0";
}

const char *parse_probability(const char *text, void *value) {
  return !parse_positive(text, value) && *(double *)value < 1 ? NULL : "a number between 0 and 1";
}

const char *parse_size(const char *text, void *value) {
  return read_whole_number(text, 1, INT64_MAX, value) ? NULL : "a whole number, 1 or more";
}

/* Numbers parted by each of the signs in turn, and ending where the last sign would stand. */
static bool read_list(const char *text, const char *signs, number_list *list) {
  span rest = span_of(text);
  int64_t period = (int64_t)strlen(signs);
  for (list->count = 0; list->count < LONGEST_LIST; rest.start++) {
    if (!take_whole_number(&rest, &list->values[list->count++])) return false;
    if (!span_length(rest)) return list->count % period == 0;
    if (*rest.start != signs[(list->count - 1) % period]) return false;
  }
  return false;
}

const char *parse_levels(const char *text, void *value) {
  return read_list(text, ":,", value) ? NULL : "up to 128 pairs, as in 8:8,56:16";
}

const char *parse_sides(const char *text, void *value) {
  return read_list(text, "x", value) ? NULL : "whole numbers, as in 30x30";
}

const char *choose_word(const char *text, const char *words, int *position) {
  const char *word = words;
  for (*position = 0; *word; ++*position) {
    size_t length = strcspn(word, ", ");
    if (strlen(text) == length && strncmp(text, word, length) == 0) return NULL;
    word += length + strspn(word + length, ", ");
    if (strncmp(word, "or ", 3) == 0) word += 3;
  }
  return words;
}

/* Each list is in the order of the library's enumeration. */
const char *parse_method(const char *text, void *value) {
  return choose_word(text, "exact, qr, sketch, sample or lsmr", value);
}

const char *parse_scheme(const char *text, void *value) {
  return choose_word(text, "iid or bernoulli", value);
}

const char *parse_sketch_kind(const char *text, void *value) {
  return choose_word(text, "sparse, gaussian or sample", value);
}

const char *parse_model(const char *text, void *value) {
  return choose_word(
      text, "subspace, union, sparse, blocks, levels, lowrank, network, tones or projection",
      value);
}

const char *parse_measurement(const char *text, void *value) {
  return choose_word(text, "rows, gaussian, subgaussian or entries", value);
}

const char *parse_device(const char *text, void *value) {
  device_choice *device = value;
  int64_t index = 0;
  if (strcmp(text, "auto") == 0)
    device->kind = SKF_DEVICE_AUTO;
  else if (strcmp(text, "cpu") == 0)
    device->kind = SKF_DEVICE_CPU;
  else if (strcmp(text, "cuda") == 0 ||
           (strncmp(text, "cuda:", 5) == 0 && read_whole_number(text + 5, 0, INT_MAX, &index)))
    device->kind = SKF_DEVICE_CUDA;
  else
    return "auto, cpu, cuda or cuda:N";
  device->index = (int)index;
  device->numbered = strchr(text, ':') != NULL;
  return NULL;
}

const char *parse_delimiter(const char *text, void *value) {
  static const char *const names[][2] = {
      {"comma", ","}, {"semicolon", ";"}, {"tab", "\t"}, {"\\t", "\t"}, {"space", " "}};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strcmp(text, names[i][0]) == 0) text = names[i][1];
  *(char *)value = *text;
  return strlen(text) == 1 && strchr(",;|:~^&!@$*/=\t ", *text)
             ? NULL
             : "tab, space or one sign such as , ; or |";
}

const char *parse_decimal_mark(const char *text, void *value) {
  *(char *)value = *text;
  return strcmp(text, ".") == 0 || strcmp(text, ",") == 0 ? NULL : "a point or a comma";
}
