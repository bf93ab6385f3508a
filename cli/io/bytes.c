#include "io/bytes.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { HELD_BYTES = 32 << 10, MAGIC_BYTES = 2, GZIP_WINDOW = 16 + MAX_WBITS };

static const unsigned char magic[MAGIC_BYTES] = {0x1f, 0x8b};

bool starts_as_gzip(int descriptor) {
  char start[MAGIC_BYTES];
  return pread(descriptor, start, MAGIC_BYTES, 0) == MAGIC_BYTES &&
         memcmp(start, magic, MAGIC_BYTES) == 0;
}

/* Adds to *got until that is `least`, or the end comes. There is room for `most`. */
static bool read_at_least(int descriptor, char *to, size_t least, size_t most, size_t *got,
                          failure *why) {
  while (*got < least) {
    ssize_t bytes = read(descriptor, to + *got, most - *got);
    if (bytes == 0) break;
    if (bytes > 0)
      *got += bytes;
    else if (errno == EISDIR)
      return REFUSE(why, "this is a directory, not a file");
    else if (errno != EINTR)
      return FAIL(why, "cannot read it: %s", strerror(errno));
  }
  return true;
}

static bool refill(byte_reader *r, size_t least, failure *why) {
  size_t got = 0;
  TRY(buffer_reserve(&r->held, HELD_BYTES, why));
  TRY(read_at_least(r->descriptor, r->held.data, least, HELD_BYTES, &got, why));
  r->stream.next_in = (Bytef *)r->held.data;
  r->stream.avail_in = (uInt)got;
  return true;
}

static bool no_memory(failure *why) { return FAIL(why, "not enough memory to unpack it"); }

static bool find_form(byte_reader *r, failure *why) {
  TRY(refill(r, MAGIC_BYTES, why));
  bool packed = r->stream.avail_in >= MAGIC_BYTES && memcmp(r->held.data, magic, MAGIC_BYTES) == 0;
  if (packed && inflateInit2(&r->stream, GZIP_WINDOW) != Z_OK) return no_memory(why);
  r->form = packed ? FORM_GZIP : FORM_PLAIN;
  return true;
}

static bool read_plain(byte_reader *r, char *to, unsigned wanted, size_t *got, failure *why) {
  z_stream *stream = &r->stream;
  if (stream->avail_in) {
    *got = stream->avail_in < wanted ? stream->avail_in : wanted;
    memcpy(to, stream->next_in, *got);
    stream->next_in += *got;
    stream->avail_in -= *got;
  }
  return read_at_least(r->descriptor, to, wanted, wanted, got, why);
}

/* Between members: passes over one byte of padding, or starts the next member. */
static bool pass_gap(byte_reader *r, failure *why) {
  z_stream *stream = &r->stream;
  if (*stream->next_in == 0) {
    r->padded = true;
    stream->next_in++;
    stream->avail_in--;
    return true;
  }
  if (r->padded || *stream->next_in != magic[0])
    return REFUSE(why, "something that is not gzip follows the gzip data; pack it too");
  r->within_member = true;
  inflateReset(stream);
  return true;
}

static bool read_packed(byte_reader *r, char *to, unsigned wanted, size_t *got, failure *why) {
  z_stream *stream = &r->stream;
  stream->next_out = (Bytef *)to;
  stream->avail_out = wanted;
  while (stream->avail_out) {
    if (!stream->avail_in) TRY(refill(r, 1, why));
    if (!r->within_member) {
      if (!stream->avail_in) break;
      TRY(pass_gap(r, why));
      continue;
    }
    switch (inflate(stream, Z_NO_FLUSH)) {
    case Z_OK: break;
    case Z_STREAM_END: r->within_member = false; break;
    case Z_BUF_ERROR: return REFUSE(why, "the gzip file is truncated");
    case Z_MEM_ERROR: return no_memory(why);
    default: return REFUSE(why, "the gzip data is corrupt");
    }
  }
  *got = wanted - stream->avail_out;
  return true;
}

bool bytes_read(byte_reader *r, char *to, unsigned wanted, size_t *got, failure *why) {
  *got = 0;
  if (r->form == FORM_UNKNOWN) TRY(find_form(r, why));
  return (r->form == FORM_GZIP ? read_packed : read_plain)(r, to, wanted, got, why);
}

void bytes_forget(byte_reader *r) {
  if (r->form == FORM_GZIP) inflateEnd(&r->stream);
  buffer_free(&r->held);
  *r = (byte_reader){.descriptor = r->descriptor};
}
