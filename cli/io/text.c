#include "io/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

#define NO_BREAK_SPACE "\xc2\xa0"

span span_of(const char *string) { return (span){string, string + strlen(string)}; }

span trimmed(span s) {
  while (s.start < s.end) {
    if (is_blank(*s.start))
      s.start++;
    else if (is_blank(s.end[-1]))
      s.end--;
    else if ((*s.start & 0x80) && span_starts(s, NO_BREAK_SPACE))
      s.start += 2;
    else if ((s.end[-1] & 0x80) && span_ends(s, NO_BREAK_SPACE))
      s.end -= 2;
    else
      break;
  }
  return s;
}

bool span_starts(span s, const char *prefix) {
  size_t length = strlen(prefix);
  return span_length(s) >= length && strncasecmp(s.start, prefix, length) == 0;
}

bool span_ends(span s, const char *suffix) {
  size_t length = strlen(suffix);
  return span_length(s) >= length && strncasecmp(s.end - length, suffix, length) == 0;
}

bool span_is(span s, const char *word) {
  return span_length(s) == strlen(word) && span_starts(s, word);
}

span take_line(span *text) {
  span line = {text->start, text->start};
  while (line.end < text->end && !is_line_end(*line.end)) line.end++;
  text->start = after_line_end(line.end, text->end);
  return line;
}

span take_word(span *text) {
  while (text->start < text->end && is_blank(*text->start)) text->start++;
  const char *start = text->start;
  while (text->start < text->end && !is_blank(*text->start)) text->start++;
  return (span){start, text->start};
}

bool take_whole_number(span *text, int64_t *value) {
  const char *at = text->start;
  int64_t sum = 0;
  for (; at < text->end && is_digit(*at); at++)
    if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
      return false;
  if (at == text->start) return false;
  text->start = at;
  *value = sum;
  return true;
}

int64_t count_line_ends(span s) {
  int64_t count = 0;
  for (const char *at = s.start; at < s.end; at++)
    count += *at == '\n' || (*at == '\r' && (at + 1 == s.end || at[1] != '\n'));
  return count;
}

excerpt excerpt_of(span s) {
  excerpt made = {0};
  size_t length = span_length(s);
  if (length >= sizeof made.text) {
    length = sizeof made.text - sizeof "...";
    while (length && (s.start[length] & 0xc0) == 0x80) length--;
    memcpy(made.text + length, "...", sizeof "...");
  }
  for (size_t i = 0; i < length; i++) made.text[i] = s.start[i] ? s.start[i] : '?';
  return made;
}

bool span_is_utf8(span text) {
  for (size_t bytes; span_length(text); text.start += bytes) {
    wchar_t c = 0;
    bytes = mbrtowc(&c, text.start, span_length(text), &(mbstate_t){0});
    if (!bytes || bytes > span_length(text) || c > 0x10ffff) return false;
  }
  return true;
}

bool is_utf8(const char *string) { return span_is_utf8(span_of(string)); }

static bool reorders_text(wchar_t c) {
  return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

int print_safely(FILE *file, const char *string) {
  return print_span_safely(file, span_of(string));
}

int print_span_safely(FILE *file, span text) {
  int width = 0;
  const char *string = text.start;
  for (size_t left = span_length(text); left;) {
    wchar_t c = 0;
    size_t bytes = mbrtowc(&c, string, left, &(mbstate_t){0});
    if (bytes <= left && iswprint(c) && !reorders_text(c)) {
      if (file) fwrite(string, 1, bytes, file);
      width += wcwidth(c);
    } else {
      bytes = 1;
      if (file) fprintf(file, "\\x%02x", (unsigned char)*string);
      width += 4;
    }
    string += bytes;
    left -= bytes;
  }
  return width;
}

void print_message(const char *format, ...) {
  char message[1200];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  fputs("sketchfit: ", stderr);
  print_safely(stderr, message);
  fputc('\n', stderr);
}

enum { LONGEST_SUGGESTED = 63 };

static char folded(char c) {
  if (c == '_' || c == '-' || c == '.') return ' ';
  return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static int least(int a, int b) { return a < b ? a : b; }

/* Insertions, deletions, changes and swaps of neighbours. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
  unsigned char cost[LONGEST_SUGGESTED + 1][LONGEST_SUGGESTED + 1] = {0};
  for (int i = 0; i <= a_length; i++) cost[i][0] = i;
  for (int j = 0; j <= b_length; j++) cost[0][j] = j;
  for (int i = 1; i <= a_length; i++)
    for (int j = 1; j <= b_length; j++) {
      int best = cost[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1]));
      best = least(best, least(cost[i - 1][j], cost[i][j - 1]) + 1);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        best = least(best, cost[i - 2][j - 2] + 1);
      cost[i][j] = best;
    }
  return cost[a_length][b_length];
}

void suggestion_offer(suggestion *s, const char *candidate) {
  int length = (int)strnlen(s->word, LONGEST_SUGGESTED);
  int distance =
      edit_distance(s->word, length, candidate, (int)strnlen(candidate, LONGEST_SUGGESTED));
  if (distance > (length + 1) / 3 || (s->best && distance >= s->distance)) return;
  s->best = candidate;
  s->distance = distance;
}
