#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/signals.h"
#include "replace.h"

enum { LARGEST_READ = 4 << 20, PIECE = 64 << 10 };

static bool open_descriptor(input *in, const char *path, failure *why) {
  bool standard = strcmp(path, "-") == 0;
  *in = (input){.name = standard ? "standard input" : path};
  in->descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
  return in->descriptor >= 0 || REFUSE(why, "cannot open it: %s", strerror(errno));
}

static void start_reading(input *in) {
  struct stat about;
  in->opened = true;
  in->start = lseek(in->descriptor, 0, SEEK_CUR);
  in->bytes.descriptor = in->descriptor;
  bool regular = fstat(in->descriptor, &about) == 0 && S_ISREG(about.st_mode) && in->start == 0;
  /* A longer pipe lets its writer run on while we work; a refusal leaves it as it was. */
  if (in->start < 0) fcntl(in->descriptor, F_SETPIPE_SZ, 1 << 20);
  if (regular && !starts_as_gzip(in->descriptor)) in->mappable_bytes = about.st_size;
}

bool input_open(input *in, const char *path, failure *why) {
  TRY(open_descriptor(in, path, why));
  start_reading(in);
  return true;
}

static const char *spool_folder(void) {
  const char *folder = getenv("TMPDIR");
  return folder && *folder ? folder : "/tmp";
}

static bool cannot_spool(failure *why) {
  return FAIL(why, "cannot keep a copy in %s for a second pass: %s; set TMPDIR", spool_folder(),
              strerror(errno));
}

static bool open_spool(int *copy, failure *why) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/sketchfit-XXXXXX", spool_folder());
  hold_signals();
  *copy = mkostemp(path, O_CLOEXEC);
  if (*copy >= 0) unlink(path);
  release_signals();
  return *copy >= 0 || cannot_spool(why);
}

static bool copy_all(int from, int to, failure *why) {
  char piece[PIECE];
  for (ssize_t got; (got = read(from, piece, sizeof piece)) != 0;) {
    if (got < 0) return FAIL(why, "cannot read it: %s", strerror(errno));
    if (skf_write_all(to, piece, got)) return cannot_spool(why);
  }
  return true;
}

static bool spool(input *in, failure *why) {
  int pipe = in->descriptor, copy;
  bool copied = open_spool(&copy, why) && copy_all(pipe, copy, why);
  close(pipe);
  in->descriptor = copy;
  if (copied) lseek(copy, 0, SEEK_SET);
  if (!copied && copy >= 0) close(copy);
  return copied;
}

bool input_spool_rest(input *in, int *copy, size_t *bytes, failure *why) {
  TRY(open_spool(copy, why));
  buffer piece = {0};
  bool copied = true;
  for (*bytes = 0; copied && !input_is_spent(in); *bytes += piece.size) {
    piece.size = 0;
    copied = input_read(in, LARGEST_READ, &piece, why) &&
             (!skf_write_all(*copy, piece.data, piece.size) || cannot_spool(why));
  }
  buffer_free(&piece);
  if (!copied) close(*copy);
  return copied;
}

bool input_open_rereadable(input *in, const char *path, failure *why) {
  TRY(open_descriptor(in, path, why));
  if (lseek(in->descriptor, 0, SEEK_CUR) < 0) TRY(spool(in, why));
  start_reading(in);
  return true;
}

bool input_rewind(input *in, failure *why) {
  decoder *d = &in->decoder;
  in->ahead.size = in->taken = d->raw.size = d->done.size = d->taken = 0;
  in->ended = d->ended = false;
  in->lines = 0;
  /* A new converter looks for the byte-order mark again. */
  if (d->encoding) TRY(input_decode(in, d->encoding, why));
  bytes_forget(&in->bytes);
  return lseek(in->descriptor, in->start, SEEK_SET) >= 0 ||
         FAIL(why, "cannot read it again: %s", strerror(errno));
}

bool input_decode(input *in, const char *encoding, failure *why) {
  decoder *d = &in->decoder;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1)
    return REFUSE(why, "there is no encoding %s; `iconv -l` lists them", encoding);
  if (d->encoding) iconv_close(d->converter);
  d->encoding = encoding;
  d->converter = converter;
  d->ended = in->ended;
  span held;
  TRY(input_peek(in, 0, &held, why) && buffer_append(&d->raw, held.start, span_length(held), why));
  in->ahead.size = in->taken = 0;
  in->ended = false;
  return true;
}

void input_close(input *in) {
  if (in->decoder.encoding) iconv_close(in->decoder.converter);
  in->decoder.encoding = NULL;
  for (size_t i = 0; i < in->spares.size / sizeof(buffer); i++)
    buffer_free((buffer *)in->spares.data + i);
  buffer_free(&in->spares);
  buffer_free(&in->decoder.raw);
  buffer_free(&in->decoder.done);
  bytes_forget(&in->bytes);
  if (in->opened) close(in->descriptor);
  in->opened = false;
  buffer_free(&in->ahead);
}

static bool read_bytes(input *in, size_t bytes, buffer *into, bool *ended, failure *why) {
  while (bytes && !*ended) {
    size_t wanted = bytes < LARGEST_READ ? bytes : LARGEST_READ, got;
    TRY(buffer_reserve(into, wanted, why));
    TRY(bytes_read(&in->bytes, into->data + into->size, wanted, &got, why));
    *ended = got < wanted;
    into->size += got;
    bytes -= got;
  }
  return true;
}

/* A character may lie across two pieces, and `done` may fill up: the rest then waits in `raw`. */
static bool decode_piece(input *in, failure *why) {
  decoder *d = &in->decoder;
  if (d->raw.size < PIECE) TRY(read_bytes(in, PIECE, &d->raw, &d->ended, why));
  d->done.size = d->taken = 0;
  TRY(buffer_reserve(&d->done, 4 * PIECE, why));
  char *from = d->raw.data, *to = d->done.data;
  size_t room = d->done.capacity;
  bool stopped = iconv(d->converter, &from, &d->raw.size, &to, &room) == (size_t)-1;
  if (stopped && (errno == EILSEQ || (errno == EINVAL && d->ended)))
    return REFUSE(why, "it is not text in the encoding %s; name the right --encoding", d->encoding);
  /* Some converters hold a letter back, in case an accent follows. */
  if (d->ended && !d->raw.size) iconv(d->converter, NULL, NULL, &to, &room);
  memmove(d->raw.data, from, d->raw.size);
  d->done.size = to - d->done.data;
  return true;
}

static bool read_file(input *in, size_t bytes, buffer *into, failure *why) {
  decoder *d = &in->decoder;
  if (!d->encoding) return read_bytes(in, bytes, into, &in->ended, why);
  while (bytes && !in->ended) {
    if (d->taken == d->done.size) TRY(decode_piece(in, why));
    size_t copied = d->done.size - d->taken < bytes ? d->done.size - d->taken : bytes;
    TRY(buffer_append(into, d->done.data + d->taken, copied, why));
    d->taken += copied;
    bytes -= copied;
    in->ended = d->ended && !d->raw.size && d->taken == d->done.size;
  }
  return true;
}

bool input_peek(input *in, size_t bytes, span *next, failure *why) {
  TRY(buffer_reserve(&in->ahead, 0, why));
  size_t held = in->ahead.size - in->taken;
  if (held < bytes) {
    memmove(in->ahead.data, in->ahead.data + in->taken, held);
    in->ahead.size = held;
    in->taken = 0;
    TRY(read_file(in, bytes - held, &in->ahead, why));
  }
  *next = (span){in->ahead.data + in->taken, in->ahead.data + in->ahead.size};
  return true;
}

void input_skip_lines(input *in, const char *end) {
  span skipped = {in->ahead.data + in->taken, end};
  in->lines += count_line_ends(skipped);
  in->taken += span_length(skipped);
}

bool input_read(input *in, size_t bytes, buffer *into, failure *why) {
  span held;
  TRY(input_peek(in, 0, &held, why));
  size_t copied = span_length(held) < bytes ? span_length(held) : bytes;
  TRY(buffer_append(into, held.start, copied, why));
  in->taken += copied;
  return read_file(in, bytes - copied, into, why);
}

bool input_unread(input *in, span text, failure *why) {
  size_t bytes = span_length(text);
  if (bytes > in->taken) {
    size_t lacking = bytes - in->taken;
    TRY(buffer_reserve(&in->ahead, lacking, why));
    memmove(in->ahead.data + bytes, in->ahead.data + in->taken, in->ahead.size - in->taken);
    in->ahead.size += lacking;
    in->taken = bytes;
  }
  in->taken -= bytes;
  memcpy(in->ahead.data + in->taken, text.start, bytes);
  return true;
}

bool input_is_spent(const input *in) { return in->ended && in->taken == in->ahead.size; }

double input_fraction(const input *in) {
  struct stat about;
  if (fstat(in->descriptor, &about) != 0 || !S_ISREG(about.st_mode) || !about.st_size) return -1;
  off_t offset = lseek(in->descriptor, 0, SEEK_CUR) - in->bytes.stream.avail_in;
  return (double)offset / (double)about.st_size;
}

bool skip_byte_order_mark(input *in, failure *why) {
  span start;
  TRY(input_peek(in, 3, &start, why));
  if (span_starts(start, "\xef\xbb\xbf")) in->taken += 3;
  return true;
}
