#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ZLIB_BUFFER = 32 << 10, LARGEST_READ = 4 << 20 };

bool input_open(input *in, const char *path, failure *why) {
  bool standard = strcmp(path, "-") == 0;
  *in = (input){.name = standard ? "standard input" : path};
  in->descriptor = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
  if (in->descriptor < 0) return REFUSE(why, "cannot open it: %s", strerror(errno));
  struct stat about;
  bool regular = fstat(in->descriptor, &about) == 0 && S_ISREG(about.st_mode) &&
                 lseek(in->descriptor, 0, SEEK_CUR) == 0;
  in->file = gzdopen(in->descriptor, "rb");
  if (!in->file) {
    close(in->descriptor);
    return FAIL(why, "not enough memory to open it");
  }
  gzbuffer(in->file, ZLIB_BUFFER);
  if (regular && gzdirect(in->file)) in->mappable_bytes = about.st_size;
  return true;
}

void input_close(input *in) {
  if (in->file) gzclose(in->file);
  in->file = NULL;
  buffer_free(&in->ahead);
}

static bool check_stream(input *in, failure *why) {
  int cause = errno, code = Z_OK;
  gzerror(in->file, &code);
  switch (code) {
  case Z_OK: return true;
  case Z_BUF_ERROR: return REFUSE(why, "the gzip file is truncated");
  case Z_MEM_ERROR: return FAIL(why, "not enough memory to unpack it");
  case Z_ERRNO:
    if (cause == EISDIR) return REFUSE(why, "this is a directory, not a file");
    return FAIL(why, "cannot read it: %s", strerror(cause));
  default: return REFUSE(why, "the gzip data is corrupt");
  }
}

static bool read_file(input *in, size_t bytes, buffer *into, failure *why) {
  while (bytes && !in->ended) {
    int wanted = bytes < LARGEST_READ ? (int)bytes : LARGEST_READ;
    TRY(buffer_reserve(into, wanted, why));
    int got = gzread(in->file, into->data + into->size, wanted);
    in->ended = got < wanted;
    if (in->ended) TRY(check_stream(in, why));
    into->size += got;
    bytes -= got;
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

bool skip_byte_order_mark(input *in, failure *why) {
  span start;
  TRY(input_peek(in, 3, &start, why));
  if (span_starts(start, "\xef\xbb\xbf")) in->taken += 3;
  return true;
}
