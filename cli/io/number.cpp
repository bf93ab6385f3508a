#include "io/number.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fast_float/fast_float.h>

namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

const char *parse(const char *text, const char *end, char decimal_mark, double *value) {
  fast_float::parse_options options(fast_float::chars_format::general, decimal_mark);
  auto result = fast_float::from_chars_advanced(text, end, *value, options);
  /* Out of range is no failure here: the value is then zero or infinite. */
  return result.ec == std::errc::invalid_argument ? nullptr : result.ptr;
}

/* `letter` is the D. Without an exponent after it, the number ends there. */
[[gnu::cold, gnu::noinline]] const char *parse_fortran(const char *text, const char *letter,
                                                       const char *end, char decimal_mark,
                                                       double *value) {
  char copy[64];
  auto length = std::min<std::ptrdiff_t>(end - text, sizeof copy);
  if (letter - text + 8 > static_cast<std::ptrdiff_t>(sizeof copy)) return letter;
  std::copy_n(text, length, copy);
  copy[letter - text] = 'e';
  return text + (parse(copy, copy + length, decimal_mark, value) - copy);
}

} // namespace

[[gnu::flatten]] const char *parse_number(const char *text, const char *end, char decimal_mark,
                                          double *value) {
  if (text == end) return nullptr;
  /* Signs in data are unpredictable, so this takes them without a branch. */
  static const double signs[] = {1, -1};
  int negative = *text == '-';
  text += negative | (*text == '+');
  if (text == end || *text == '-') return nullptr;
  const char *stop = parse(text, end, decimal_mark, value);
  if (!stop) return nullptr;
  if (end - stop > 1 && (*stop | ' ') == 'd' &&
      (stop[1] == '+' || stop[1] == '-' || is_digit(stop[1])))
    stop = parse_fortran(text, stop, end, decimal_mark, value);
  *value *= signs[negative];
  return stop;
}

char *format_number(char *text, double value) {
  if (std::isnan(value)) return std::copy_n("nan", 3, text);
  return std::to_chars(text, text + NUMBER_CHARS, value).ptr;
}

char *format_integer(char *text, long long value) {
  return std::to_chars(text, text + NUMBER_CHARS, value).ptr;
}
