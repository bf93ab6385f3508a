/* A file, a pipe or standard input, plain or gzip, read from start to end. */
#ifndef CLI_IO_INPUT_H
#define CLI_IO_INPUT_H

#include <iconv.h>

#include "io/bytes.h"
#include "io/text.h"

/* Text on its way to UTF-8. */
typedef struct {
  const char *encoding; /* NULL: there is nothing to convert */
  iconv_t converter;
  buffer raw, done; /* before and after; the first `taken` bytes of `done` are used up */
  size_t taken;
  bool ended; /* the file has nothing beyond `raw` */
} decoder;

typedef struct {
  const char *name; /* for messages */
  bool opened;
  int descriptor;
  off_t start; /* where a rewind goes */
  byte_reader bytes;
  int64_t mappable_bytes; /* the size of a plain, regular file; otherwise 0 */
  buffer ahead;           /* read from the file; the first `taken` bytes are used up */
  size_t taken;
  bool ended;         /* the file has nothing beyond `ahead` */
  int64_t lines;      /* used up so far, as counted by the readers of text */
  size_t round_bytes; /* nonzero: about the most text that read_blocks takes at once */
  decoder decoder;
  buffer spares; /* an array of buffers, which read_blocks keeps from one call to the next */
} input;

/* "-" is standard input. Close it even on failure. Messages from here leave out the file's name. */
bool input_open(input *in, const char *path, failure *why);
void input_close(input *in);

/* The same, for input_rewind. A pipe is first copied to a nameless file in TMPDIR. */
bool input_open_rereadable(input *in, const char *path, failure *why);
bool input_rewind(input *in, failure *why);

/* Copies all that is left, unpacked, to such a file, which the caller then closes. */
bool input_spool_rest(input *in, int *copy, size_t *bytes, failure *why);

/* Converts all that is left from this encoding to UTF-8. */
bool input_decode(input *in, const char *encoding, failure *why);

/* Shows at least `bytes` of what comes next, or all that is left. Valid until the next call. */
bool input_peek(input *in, size_t bytes, span *next, failure *why);

/* Uses up the peeked lines that lie before `end`. */
void input_skip_lines(input *in, const char *end);

/* Appends `bytes`, or all that is left. Memory is taken only as the data arrives. */
bool input_read(input *in, size_t bytes, buffer *into, failure *why);

/* Puts text back, to be read next. */
bool input_unread(input *in, span text, failure *why);

bool skip_byte_order_mark(input *in, failure *why);

bool input_is_spent(const input *in);

/* How much of the file has been read; negative for a pipe. */
double input_fraction(const input *in);

#endif
