/* The saved form of an accumulator, which docs/streaming.md describes: a header, a flat triangle if
 * there is one, the waiting rows, the note and a checksum. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/matrix.h"
#include "lstsq/stream/accumulator.h"
#include "replace.h"

enum { VERSION = 1 };
static const char magic[8] = "SKFACCUM";

typedef struct {
  char magic[8];
  uint32_t version;
  int32_t dtype, method, intercept, weighted;
  int32_t level; /* of the triangle; -1 if there is none */
  int64_t cols, targets, rows, used_rows, waiting_rows, note_bytes;
} header;

/* 64-bit FNV-1a. */
static uint64_t checksum(const char *data, uint64_t bytes) {
  uint64_t sum = UINT64_C(0xcbf29ce484222325);
  for (uint64_t i = 0; i < bytes; i++) sum = (sum ^ (uint8_t)data[i]) * UINT64_C(0x100000001b3);
  return sum;
}

static header header_of(const skf_accumulator *self) {
  header top = {.version = VERSION,
                .dtype = self->dtype,
                .method = self->method,
                .intercept = self->lead != SKF_LEAD_NONE,
                .weighted = self->weighted,
                .level = skf_top_level(self),
                .cols = self->cols,
                .targets = self->targets,
                .rows = self->rows,
                .used_rows = self->used_rows,
                .waiting_rows = self->waiting_rows,
                .note_bytes = (int64_t)self->note_bytes};
  memcpy(top.magic, magic, sizeof magic);
  return top;
}

static int64_t triangle_bytes(const skf_accumulator *self, const header *top) {
  int64_t count = skf_triangle_doubles(skf_accumulator_unknowns(self), self->targets, self->dtype);
  return top->level < 0 ? 0 : count * (int64_t)sizeof(double);
}

/* A double, so that nothing in a damaged header can wrap. */
static double total_bytes(const skf_accumulator *self, const header *top) {
  return (double)(sizeof *top + triangle_bytes(self, top) + sizeof(uint64_t)) +
         (double)top->waiting_rows * (double)skf_waiting_row_bytes(self) + (double)top->note_bytes;
}

static char *put(char *to, const void *from, int64_t bytes) {
  return bytes ? mempcpy(to, from, bytes) : to;
}

static skf_status encode(skf_context *ctx, const skf_accumulator *self, char *data) {
  header top = header_of(self);
  char *at = put(data, &top, sizeof top);
  if (top.level >= 0) {
    skf_triangle whole;
    double *flat;
    SKF_TRY(skf_accumulated_triangle(&ctx->cpu, self, false, &whole));
    SKF_TRY(skf_scratch(ctx, SKF_HOST, triangle_bytes(self, &top), (void **)&flat));
    SKF_TRY(skf_flatten_triangle(ctx, &whole, flat));
    at = put(at, flat, triangle_bytes(self, &top));
  }
  at = put(at, self->waiting, self->waiting_rows * skf_waiting_row_bytes(self));
  at = put(at, self->note, top.note_bytes);
  uint64_t sum = checksum(data, at - data);
  put(at, &sum, sizeof sum);
  return SKF_OK;
}

static skf_status to_bytes(skf_context *ctx, const skf_accumulator *self, void *data,
                           uint64_t *bytes) {
  if (!bytes) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "bytes is NULL");
  header top = header_of(self);
  uint64_t needed = (uint64_t)total_bytes(self, &top);
  if (data && *bytes < needed)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "there is room for %" PRIu64 " bytes, but %" PRIu64 " are needed", *bytes,
                    needed);
  *bytes = needed;
  return data ? encode(ctx, self, data) : SKF_OK;
}

skf_status skf_accumulator_to_bytes(skf_context *ctx, const skf_accumulator *self, void *data,
                                    uint64_t *bytes) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  return skf_call_end(ctx, to_bytes(ctx, self, data, bytes), true);
}

static skf_status save(skf_context *ctx, const skf_accumulator *self, const char *path,
                       char **data) {
  if (!path) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the path is NULL");
  uint64_t bytes;
  SKF_TRY(to_bytes(ctx, self, NULL, &bytes));
  SKF_TRY(skf_resize(ctx, (double)bytes, data));
  SKF_TRY(encode(ctx, self, *data));
  int error = skf_replace_file(path, *data, bytes);
  if (error) return skf_fail(ctx, SKF_IO_ERROR, "%s: cannot write it: %s", path, strerror(error));
  return SKF_OK;
}

skf_status skf_accumulator_save(skf_context *ctx, const skf_accumulator *self, const char *path) {
  SKF_TRY(skf_accumulator_begin(ctx, self));
  char *data = NULL;
  skf_status status = save(ctx, self, path, &data);
  free(data);
  return skf_call_end(ctx, status, true);
}

static skf_status damaged(skf_context *ctx, const char *name, const char *how) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is damaged: %s", name, how);
}

static skf_status read_header(skf_context *ctx, const char *name, const char *data, uint64_t bytes,
                              header *top) {
  uint64_t sum;
  if (bytes < sizeof magic || memcmp(data, magic, sizeof magic) != 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is not a saved accumulator", name);
  if (bytes < sizeof *top + sizeof sum) return damaged(ctx, name, "it is cut short");
  memcpy(top, data, sizeof *top);
  if (top->version > VERSION)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s has format version %" PRIu32
                    ", but sketchfit %s reads only up to %d: use a "
                    "newer sketchfit",
                    name, top->version, skf_version(), VERSION);
  memcpy(&sum, data + bytes - sizeof sum, sizeof sum);
  if (sum != checksum(data, bytes - sizeof sum))
    return damaged(ctx, name, "its checksum is wrong, so it was cut short or changed");
  bool sound = top->version && top->level >= -1 && top->level < SKF_MOST_LEVELS &&
               top->note_bytes >= 0 && top->waiting_rows >= 0 && top->waiting_rows <= top->rows &&
               (top->level < 0) == (top->waiting_rows == top->rows) && top->used_rows >= 0 &&
               top->used_rows <= top->rows && top->rows < INT64_C(1) << 53;
  return sound ? SKF_OK : damaged(ctx, name, "its header contradicts itself");
}

static skf_status decode_triangle(skf_context *ctx, const char *name, const header *top,
                                  const char *data, skf_accumulator *self) {
  int64_t bytes = triangle_bytes(self, top);
  double *flat;
  SKF_TRY(skf_scratch(ctx, SKF_HOST, bytes, (void **)&flat));
  memcpy(flat, data, bytes);
  if (!skf_is_flat_triangle(flat, bytes / (int64_t)sizeof(double), top->rows))
    return damaged(ctx, name, "its triangle is out of range");
  skf_triangle whole =
      skf_flat_triangle(flat, skf_accumulator_unknowns(self), self->targets, self->dtype);
  return skf_keep_triangle(ctx, self, &whole, top->level);
}

static skf_status decode(skf_context *ctx, const char *name, const char *data, uint64_t bytes,
                         skf_accumulator **made) {
  header top;
  SKF_TRY(read_header(ctx, name, data, bytes, &top));
  skf_accumulator model = {.cols = top.cols,
                           .targets = top.targets,
                           .dtype = top.dtype,
                           .method = top.method,
                           .lead = top.intercept ? SKF_LEAD_ONES : SKF_LEAD_NONE};
  skf_status status = skf_new_accumulator(ctx, &model, made);
  if (status == SKF_INVALID_ARGUMENT) return damaged(ctx, name, "its shape or type is impossible");
  SKF_TRY(status);
  skf_accumulator *self = *made;
  if (total_bytes(self, &top) != (double)bytes)
    return damaged(ctx, name, "its length does not match its header");
  const char *at = data + sizeof top;
  if (top.level >= 0) SKF_TRY(decode_triangle(ctx, name, &top, at, self));
  at += triangle_bytes(self, &top);
  int64_t waiting_bytes = top.waiting_rows * skf_waiting_row_bytes(self);
  SKF_TRY(skf_reserve_waiting(ctx, self, top.waiting_rows));
  put(self->waiting, at, waiting_bytes);
  self->weighted = top.weighted != 0;
  self->rows = top.rows;
  self->used_rows = top.used_rows;
  self->waiting_rows = top.waiting_rows;
  return skf_replace_note(ctx, self, at + waiting_bytes, top.note_bytes);
}

static skf_status begin_loading(skf_context *ctx, const void *from, skf_accumulator **loaded) {
  if (loaded) *loaded = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!loaded) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "there is nowhere to put the result");
  return from ? SKF_OK : skf_fail(ctx, SKF_INVALID_ARGUMENT, "the path or data is NULL");
}

static skf_status end_loading(skf_context *ctx, skf_status status, skf_accumulator **loaded) {
  if (status != SKF_OK) {
    skf_accumulator_destroy(*loaded);
    *loaded = NULL;
  }
  return skf_call_end(ctx, status, true);
}

skf_status skf_accumulator_from_bytes(skf_context *ctx, const void *data, uint64_t bytes,
                                      skf_accumulator **loaded) {
  SKF_TRY(begin_loading(ctx, data, loaded));
  return end_loading(ctx, decode(ctx, "the data", data, bytes, loaded), loaded);
}

static skf_status cannot_read(skf_context *ctx, const char *path) {
  return skf_fail(ctx, SKF_IO_ERROR, "%s: cannot read it: %s", path, strerror(errno));
}

/* Mapped, so that a large file of another kind is refused without being read. */
static skf_status load(skf_context *ctx, const char *path, int descriptor,
                       skf_accumulator **loaded) {
  struct stat about;
  if (fstat(descriptor, &about) != 0) return cannot_read(ctx, path);
  if (!S_ISREG(about.st_mode))
    return skf_fail(ctx, SKF_IO_ERROR, "%s: cannot read it: it is not a regular file", path);
  if (!about.st_size) return decode(ctx, path, "", 0, loaded);
  void *data = mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return cannot_read(ctx, path);
  skf_status status = decode(ctx, path, data, about.st_size, loaded);
  munmap(data, about.st_size);
  return status;
}

skf_status skf_accumulator_load(skf_context *ctx, const char *path, skf_accumulator **loaded) {
  SKF_TRY(begin_loading(ctx, path, loaded));
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return cannot_read(ctx, path);
  skf_status status = load(ctx, path, descriptor, loaded);
  close(descriptor);
  return end_loading(ctx, status, loaded);
}
