/* Small pieces of text handling. Text is UTF-8. */
#ifndef CLI_IO_TEXT_H
#define CLI_IO_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Not terminated, and may hold any byte. */
typedef struct {
  const char *start, *end;
} span;

static inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }
static inline bool is_letter(char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; }
static inline bool is_one_of(char c, const char *set) { return c && strchr(set, c); }
static inline size_t span_length(span s) { return (size_t)(s.end - s.start); }
static inline const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

/* Steps over the LF, CR or CR LF at `at`, if the text has not ended there. */
static inline const char *after_line_end(const char *at, const char *end) {
  if (at == end) return end;
  return at + (*at == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1);
}

span span_of(const char *string);

/* Without blanks and no-break spaces at either end. */
span trimmed(span s);

/* These ignore the case of ASCII letters. */
bool span_is(span s, const char *word);
bool span_starts(span s, const char *prefix);
bool span_ends(span s, const char *suffix);

/* Takes the first line off `text`, and returns it without its ending. */
span take_line(span *text);

/* Takes the first run of characters other than blanks off `text`. */
span take_word(span *text);

/* Takes the digits that `text` starts with. False if there are none, or too many. */
bool take_whole_number(span *text, int64_t *value);

int64_t count_line_ends(span s);

/* A short, terminated copy for a message. */
typedef struct {
  char text[72];
} excerpt;
excerpt excerpt_of(span s);

/* Also without a NUL, a surrogate or anything else that JSON cannot hold. */
bool is_utf8(const char *string);
bool span_is_utf8(span text);

/* Prints with control characters and stray bytes as \xNN, and returns the width on a terminal.
 * With no file it only measures. */
int print_safely(FILE *file, const char *string);
int print_span_safely(FILE *file, span text);

/* "sketchfit: MESSAGE", safely, on standard error. */
__attribute__((format(printf, 1, 2))) void print_message(const char *format, ...);

/* Finds what a misspelt word was meant to be. Set `word`, then offer every candidate. */
typedef struct {
  const char *word;
  const char *best; /* NULL if nothing is close */
  int distance;
} suggestion;
void suggestion_offer(suggestion *s, const char *candidate);

#endif
