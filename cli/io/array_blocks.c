/* Takes blocks of rows from an open array file. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "io/array_reader.h"
#include "io/npy.h"

static size_t row_bytes(const array *a) { return a->shape[1] * a->shape[2] * a->element.bytes; }

/* In Fortran's order, a block is a run from each column. */
static bool is_scattered(const array *a) {
  return a->fortran_order && a->shape[1] * a->shape[2] > 1;
}

static void add_to_identity(array_reader *r, const void *data, size_t bytes) {
  if (bytes) r->identity = crc32_z(r->identity, data, bytes);
}

static bool read_at(const array_reader *r, size_t offset, size_t bytes, char *to, failure *why) {
  if (r->kind == READ_HELD) memcpy(to, r->whole->data + offset, bytes);
  for (size_t done = 0; r->kind == READ_FILE && done < bytes;) {
    ssize_t got = pread(r->descriptor, to + done, bytes - done, r->offset + offset + done);
    if (got < 0) return FAIL(why, "cannot read it: %s", strerror(errno));
    if (got == 0) return REFUSE(why, "the file was truncated while it was being read");
    done += got;
  }
  return true;
}

/* Rows in Fortran's order are whole only at the end of a pipe, so they go through a file. */
static bool spool_if_scattered(array_reader *r, failure *why) {
  if (r->kind != READ_PIPE || !is_scattered(r->whole)) return true;
  size_t bytes;
  TRY(input_spool_rest(&r->in, &r->descriptor, &bytes, why));
  r->kind = READ_FILE;
  r->offset = 0;
  return check_npy_length(r->whole, bytes, why);
}

/* Reading all of a plain file again would take as long as solving, so its time of change and some
 * pieces of it stand for the rest. */
static bool identify(array_reader *r, failure *why) {
  enum { PIECE = 4096, PIECES_OF_A_FILE = 64 };
  const array *a = r->whole;
  const int64_t form[] = {a->element.kind, a->element.bytes, a->element.swapped, is_scattered(a)};
  add_to_identity(r, form, sizeof form);
  bool plain = r->kind == READ_FILE;
  r->summing = !plain && !is_scattered(a);
  if (r->summing) return true;
  TRY(spool_if_scattered(r, why));
  size_t bytes = a->shape[0] * row_bytes(a), step = PIECE;
  if (plain) {
    struct stat about = {0};
    fstat(r->descriptor, &about);
    const int64_t marks[] = {about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
    add_to_identity(r, marks, sizeof marks);
    step += bytes / PIECES_OF_A_FILE;
  }
  for (size_t at = 0; at < bytes; at += step) {
    char piece[PIECE];
    size_t length = bytes - at < PIECE ? bytes - at : PIECE;
    TRY(read_at(r, at, length, piece, why));
    add_to_identity(r, piece, length);
  }
  return true;
}

bool reader_identify(array_reader *r, failure *why) {
  return identify(r, why) || FAILED_IN(why, r->in.name);
}

/* Where a block lies in the data: `count` runs of `bytes`, `pitch` apart. */
typedef struct {
  size_t start, bytes, count, pitch;
} runs;

static runs runs_of(const array_reader *r, int64_t rows) {
  const array *a = r->whole;
  size_t count = is_scattered(a) ? a->shape[1] * a->shape[2] : 1, step = row_bytes(a) / count;
  return (runs){r->next * step, rows * step, count, a->shape[0] * step};
}

static size_t last_byte(runs from) {
  return from.start + (from.count - 1) * from.pitch + from.bytes - 1;
}

static bool is_mapped(const array_reader *r, runs from) {
  const size_t shortest_run = 32 << 10;
  return reader_maps(r) && from.bytes >= shortest_run &&
         (from.count == 1 || r->whole->dimensions == 2);
}

/* Asking starts to fetch that place, so each question about a block must be about another. */
static bool is_cached(const array_reader *r, size_t offset) {
  char byte;
  const struct iovec room = {&byte, 1};
  return preadv2(r->descriptor, &room, 1, (off_t)(r->offset + offset), RWF_NOWAIT) == 1;
}

/* Each run is mapped by itself, so that only the block becomes resident. They are set a few pages
 * apart, at a distance that keeps each at its place within a page. */
static bool map_block(const array_reader *r, runs from, array *part, failure *why) {
  size_t page = sysconf(_SC_PAGESIZE), start = r->offset + from.start;
  size_t gap = from.count > 1 ? (from.pitch - from.bytes) % page + page : 0;
  bool cached = is_cached(r, last_byte(from) - from.bytes / 2);
  int flags = MAP_PRIVATE | MAP_FIXED | (cached ? 0 : MAP_POPULATE);
  /* Touching a mapping past the end of its file would kill the program without a word. */
  char last;
  TRY(read_at(r, last_byte(from), 1, &last, why));
  size_t bytes = page + from.count * (from.bytes + gap);
  char *room = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return FAIL(why, "cannot map it into memory: %s", strerror(errno));
  part->mapping = room;
  part->mapped_bytes = bytes;
  part->data = room + start % page;
  part->gap = (int64_t)gap / part->element.bytes;
  for (size_t i = 0; i < from.count; i++, start += from.pitch) {
    size_t before = start % page;
    if (mmap(part->data + i * (from.bytes + gap) - before, before + from.bytes, PROT_READ, flags,
             r->descriptor, (off_t)(start - before)) == MAP_FAILED)
      return FAIL(why, "cannot map it into memory: %s", strerror(errno));
  }
  return true;
}

static bool take_stored(const array_reader *r, array *part, failure *why) {
  runs from = runs_of(r, part->shape[0]);
  if (is_mapped(r, from)) return map_block(r, from, part, why);
  TRY(buffer_reserve(&part->memory, from.count * from.bytes, why));
  part->data = part->memory.data;
  for (size_t i = 0; i < from.count; i++)
    TRY(read_at(r, from.start + i * from.pitch, from.bytes, part->data + i * from.bytes, why));
  return true;
}

/* Asking for a byte more at the end finds extra data, and makes zlib test its checksum. */
static bool take_piped(array_reader *r, array *part, failure *why) {
  size_t bytes = part->shape[0] * row_bytes(part);
  bool last = r->next + part->shape[0] == r->whole->shape[0];
  TRY(input_read(&r->in, bytes + last, &part->memory, why));
  part->data = part->memory.data;
  return part->memory.size == bytes ||
         check_npy_length(r->whole, r->next * row_bytes(part) + part->memory.size, why);
}

static bool take_text(array_reader *r, array *part, failure *why) {
  buffer *values = &r->rows.values;
  size_t bytes = part->shape[0] * row_bytes(part);
  if (values->size - r->taken < bytes && r->taken) {
    memmove(values->data, values->data + r->taken, values->size -= r->taken);
    r->taken = 0;
  }
  while (values->size - r->taken < bytes && !input_is_spent(&r->in))
    TRY(table_read(&r->text, &r->rows, why));
  if (values->size - r->taken < bytes) bytes = values->size - r->taken;
  TRY(buffer_append(&part->memory, values->data + r->taken, bytes, why));
  r->taken += bytes;
  part->data = part->memory.data;
  part->shape[0] = (int64_t)(bytes / row_bytes(part));
  part->first_gap = r->rows.first_gap;
  return true;
}

static int64_t rows_left(const array_reader *r, int64_t most) {
  int64_t left = r->whole->shape[0] - r->next;
  return r->kind == READ_TEXT || most < left ? most : left;
}

bool reader_is_ready(const array_reader *r, int64_t count) {
  if (r->kind != READ_FILE) return false;
  const size_t trifle = 32 << 10;
  runs from = runs_of(r, rows_left(r, count));
  return from.count * from.bytes < trifle || (is_mapped(r, from) && is_cached(r, last_byte(from)));
}

static bool take(array_reader *r, int64_t count, array *part, failure *why) {
  TRY(spool_if_scattered(r, why));
  buffer memory = {part->memory.data, 0, part->memory.capacity};
  part->memory = (buffer){0};
  array_free(part);
  *part = *r->whole;
  part->memory = memory;
  part->data = part->mapping = NULL;
  part->first_row = r->next;
  part->shape[0] = rows_left(r, count);
  if (!part->shape[0]) return true;
  if (r->kind == READ_TEXT) return take_text(r, part, why);
  if (r->kind == READ_PIPE) return take_piped(r, part, why);
  return take_stored(r, part, why);
}

bool reader_take(array_reader *r, int64_t count, array *part, failure *why) {
  if (!take(r, count, part, why)) return FAILED_IN(why, r->in.name);
  r->next += part->shape[0];
  if (r->summing) add_to_identity(r, part->data, part->shape[0] * row_bytes(part));
  return true;
}

bool reader_skip(array_reader *r, int64_t count, failure *why) {
  if (!r->summing && (r->kind == READ_FILE || r->kind == READ_HELD)) {
    r->next += rows_left(r, count);
    return true;
  }
  array part = {0};
  bool succeeded = reader_take(r, count, &part, why);
  array_free(&part);
  return succeeded;
}

double reader_fraction(const array_reader *r) {
  if (r->kind != READ_TEXT) return (double)r->next / (double)r->whole->shape[0];
  struct stat about;
  if (fstat(r->in.descriptor, &about) != 0 || !S_ISREG(about.st_mode)) return -1;
  /* Some of what has been read is parsed, but not yet taken. */
  double ahead = (double)(r->rows.values.size - r->taken) / (double)row_bytes(r->whole);
  double read = (double)lseek(r->in.descriptor, 0, SEEK_CUR) / (double)about.st_size;
  return r->next ? read * (double)r->next / ((double)r->next + ahead) : 0;
}
