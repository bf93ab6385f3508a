#include "io/buffer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* From this size a buffer is a mapping, which grows without a copy and can have huge pages. */
enum { HUGE_PAGE = 2 << 20, MAPPED_FROM = 2 * HUGE_PAGE };

/* The system may promise more than this, and then kill the process that uses it. */
static double machine_memory(void) {
  struct sysinfo machine = {0};
  sysinfo(&machine);
  return ((double)machine.totalram + (double)machine.totalswap) * machine.mem_unit;
}

static bool no_memory(double bytes, failure *why) {
  return FAIL(why, "not enough memory: %.3g GiB are needed in one piece", bytes / 0x1p30);
}

static char *map_zeros(size_t bytes) {
  char *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return NULL;
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

static bool resize(buffer *b, size_t capacity) {
  char *data;
  if (capacity < MAPPED_FROM) {
    data = realloc(b->data, capacity);
  } else {
    capacity = (capacity + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    if (b->capacity >= MAPPED_FROM) {
      data = mremap(b->data, b->capacity, capacity, MREMAP_MAYMOVE);
      if (data == MAP_FAILED) return false;
    } else {
      data = map_zeros(capacity);
      if (data && b->data) memcpy(data, b->data, b->size);
      if (data) free(b->data);
    }
  }
  if (!data) return false;
  b->data = data;
  b->capacity = capacity;
  return true;
}

bool buffer_reserve(buffer *b, size_t bytes, failure *why) {
  if (b->data && bytes <= b->capacity - b->size) return true;
  double needed = (double)b->size + (double)bytes;
  double most = needed < MAPPED_FROM ? 2.0 * MAPPED_FROM : machine_memory();
  if (needed > most) return no_memory(needed, why);
  double wanted = needed + (double)b->capacity / 2 + 1;
  return resize(b, (size_t)(wanted < most ? wanted : most)) || no_memory(needed, why);
}

bool buffer_append(buffer *b, const void *data, size_t bytes, failure *why) {
  TRY(buffer_reserve(b, bytes, why));
  if (bytes) memcpy(b->data + b->size, data, bytes);
  b->size += bytes;
  return true;
}

bool buffer_zeros(buffer *b, double bytes, failure *why) {
  if (bytes > 0x1p60) return no_memory(bytes, why);
  TRY(buffer_reserve(b, (size_t)bytes, why));
  b->size = (size_t)bytes;
  if (b->capacity < MAPPED_FROM) memset(b->data, 0, b->size);
  return true;
}

void buffer_free(buffer *b) {
  if (b->capacity >= MAPPED_FROM)
    munmap(b->data, b->capacity);
  else
    free(b->data);
  *b = (buffer){0};
}
