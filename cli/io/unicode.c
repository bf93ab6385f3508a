#include "io/unicode.h"

#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

static char *mapped(span text, utf8proc_option_t options) {
  utf8proc_uint8_t *made = NULL;
  utf8proc_map((const utf8proc_uint8_t *)text.start, (utf8proc_ssize_t)span_length(text), &made,
               UTF8PROC_STABLE | UTF8PROC_COMPOSE | options);
  return (char *)made;
}

char *composed(span text) { return mapped(text, 0); }

char *case_folded(span text) {
  return mapped(text, UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_IGNORE);
}

static bool is_ascii(span text) {
  while (text.start < text.end && !(*text.start & 0x80)) text.start++;
  return text.start == text.end;
}

bool same_but_for_case(span first, span second) {
  size_t length = span_length(first);
  if (is_ascii(first) && is_ascii(second))
    return length == span_length(second) && strncasecmp(first.start, second.start, length) == 0;
  char *one = case_folded(first), *other = case_folded(second);
  bool same = one && other && strcmp(one, other) == 0;
  free(one);
  free(other);
  return same;
}
