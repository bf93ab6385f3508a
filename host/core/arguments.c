#include "core/arguments.h"

#include <inttypes.h>
#include <string.h>

static uint64_t size_of(const void *given) { return *(const uint64_t *)given; }

skf_status skf_check_size(skf_context *ctx, const char *type, const void *given) {
  const uint64_t largest = 4096;
  uint64_t size = given ? size_of(given) : sizeof size;
  if (size >= sizeof size && size <= largest && size % sizeof size == 0) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s.size is %" PRIu64 ": set it to sizeof(%s)", type,
                  size, type);
}

skf_status skf_read_options(skf_context *ctx, const char *type, const void *given, void *options,
                            size_t size) {
  memset(options, 0, size);
  if (!given) return SKF_OK;
  SKF_TRY(skf_check_size(ctx, type, given));
  for (size_t at = size; at < size_of(given); at++)
    if (((const char *)given)[at])
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s sets a field that sketchfit %s does not have",
                      type, skf_version());
  memcpy(options, given, skf_min(size, size_of(given)));
  return SKF_OK;
}

void skf_write_report(const void *report, size_t size, void *given) {
  const size_t skip = sizeof(uint64_t);
  if (given)
    memcpy((char *)given + skip, (const char *)report + skip, skf_min(size, size_of(given)) - skip);
}

/* The view as column-major, so that `rows` entries lie side by side. */
static skf_matrix as_stored(skf_matrix view) {
  return view.layout == SKF_ROW_MAJOR ? skf_transposed(view) : view;
}

skf_status skf_read_view(skf_context *ctx, const char *name, const skf_matrix *given,
                         skf_matrix *view) {
  if (!given) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is NULL", name);
  *view = *given;
  if ((unsigned)view->dtype > SKF_COMPLEX64 || (unsigned)view->layout > SKF_ROW_MAJOR ||
      (unsigned)view->memory > SKF_PINNED)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s has an unknown dtype, layout or memory", name);
  if (view->rows < 0 || view->cols < 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s has a negative size, %" PRId64 " x %" PRId64,
                    name, view->rows, view->cols);
  if (view->memory == SKF_PINNED) view->memory = SKF_HOST;
  skf_matrix stored = as_stored(*view);
  if (!view->ld) view->ld = skf_max(stored.rows, 1);
  if (view->ld < stored.rows)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s has leading dimension %" PRId64 ", less than its %" PRId64 " %s", name,
                    view->ld, stored.rows, view->layout == SKF_ROW_MAJOR ? "columns" : "rows");
  if ((double)view->ld * (double)stored.cols > 0x1p56)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is larger than any memory", name);
  if (!view->data && view->rows && view->cols)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s has NULL data", name);
  if ((uintptr_t)view->data % skf_entry_bytes(skf_real_dtype(view->dtype)))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is not aligned for %s", name,
                    skf_dtype_name(view->dtype));
  return SKF_OK;
}

skf_status skf_check_shape(skf_context *ctx, const char *name, skf_matrix view, int64_t rows,
                           int64_t cols, skf_dtype dtype) {
  if (view.rows != rows || view.cols != cols)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s is %" PRId64 " x %" PRId64 ", but must be %" PRId64 " x %" PRId64, name,
                    view.rows, view.cols, rows, cols);
  if (view.dtype != dtype)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is %s, but must be %s", name,
                    skf_dtype_name(view.dtype), skf_dtype_name(dtype));
  return SKF_OK;
}

skf_status skf_check_reachable(skf_context *ctx, const char *name, skf_matrix view) {
  if (!ctx->cuda_entered || !view.data || !view.rows || !view.cols ||
      SKF_RUN(&ctx->cuda, reachable, view.data, view.memory))
    return SKF_OK;
  if (view.memory == SKF_HOST)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is marked SKF_HOST, but is on a GPU", name);
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is marked SKF_DEVICE, but is not on cuda:%d", name,
                  ctx->options.device_index);
}

/* A view as `count` runs of `length` bytes, `pitch` apart. */
typedef struct {
  int64_t start, length, pitch, count;
} byte_runs;

static byte_runs runs_of(skf_matrix view) {
  skf_matrix stored = as_stored(view);
  int64_t bytes = skf_entry_bytes(view.dtype);
  return (byte_runs){(intptr_t)view.data, stored.rows * bytes, stored.ld * bytes, stored.cols};
}

bool skf_views_overlap(skf_matrix first, skf_matrix second) {
  byte_runs few = runs_of(first), many = runs_of(second);
  if (!first.data || !second.data || !few.length || !many.length) return false;
  if (few.count > many.count) return skf_views_overlap(second, first);
  if (few.start >= many.start + many.count * many.pitch ||
      many.start >= few.start + few.count * few.pitch)
    return false;
  for (int64_t run = 0; run < few.count; run++) {
    int64_t begin = few.start + run * few.pitch - many.start;
    /* The first of the other runs that ends after this one begins. */
    int64_t next = begin < many.length ? 0 : (begin - many.length) / many.pitch + 1;
    if (next < many.count && next * many.pitch < begin + few.length) return true;
  }
  return false;
}

skf_status skf_engine_for_views(skf_context *ctx, const char *const *names, const skf_matrix *views,
                                int inputs, int count, double flops, double bytes,
                                skf_engine **engine) {
  bool on_device = false;
  for (int i = 0; i < count; i++) {
    on_device |= views[i].memory == SKF_DEVICE;
    for (int other = 0; i >= inputs && other < i; other++)
      if (skf_views_overlap(views[i], views[other]))
        return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s overlaps %s", names[i], names[other]);
  }
  SKF_TRY(skf_choose_engine(ctx, on_device, flops, bytes, engine));
  for (int i = 0; i < count; i++) SKF_TRY(skf_check_reachable(ctx, names[i], views[i]));
  return SKF_OK;
}
