/* Uploads: from pageable and pinned memory, in any form, and in order with the work around them. */
#include <string.h>

#include "support/harness.h"
#include "support/hooks.h"
#include "support/matrices.h"

enum { STAGING_BYTES = 1 << 20 };

/* Enters the GPU, and takes staging memory from its scratch. NULL on the CPU. */
static skf_engine *uploading_engine(void **staging) {
  if (backend == TEST_CPU) {
    skip_test("needs a GPU back end");
    return NULL;
  }
  skf_engine *engine = test_engine();
  return CHECK_OK(skf_scratch(context, SKF_PINNED, STAGING_BYTES, staging)) ? engine : NULL;
}

static size_t padded_bytes(skf_matrix m) {
  return m.ld * (m.layout == SKF_ROW_MAJOR ? m.rows : m.cols) * skf_entry_bytes(m.dtype);
}

/* Every word of it differs, also in the gaps. `memory` is SKF_HOST or SKF_PINNED. */
static skf_matrix numbered(int64_t rows, int64_t cols, skf_dtype dtype, skf_layout layout,
                           int64_t gap, skf_memory memory) {
  skf_matrix m = skf_view(NULL, rows, cols, layout, dtype);
  m.ld += gap;
  size_t bytes = padded_bytes(m);
  CHECK_OK(skf_scratch(context, memory, bytes, &m.data));
  uint32_t *words = m.data, next = (uint32_t)random_integer(1, 1 << 30);
  for (size_t i = 0; i < bytes / sizeof *words; i++) words[i] = next++;
  return m;
}

/* `from` as it should arrive: with `gap` untouched entries after each run. */
static skf_matrix expected(skf_matrix from, int64_t gap) {
  skf_matrix m = padded_matrix(from.rows, from.cols, from.dtype, from.layout, gap);
  CHECK_OK(skf_copy(context, from, m));
  return m;
}

static skf_matrix target_for(skf_matrix from, int64_t gap) {
  return placed(padded_matrix(from.rows, from.cols, from.dtype, from.layout, gap));
}

static void upload(skf_engine *engine, skf_matrix from, skf_matrix to, void *staging) {
  CHECK_OK(SKF_RUN(engine, upload_start, &from, &to, 1, staging, STAGING_BYTES));
  CHECK_OK(engine->ops->upload_finish(engine->state));
}

TEST(views_of_every_form_arrive) {
  void *staging;
  skf_engine *engine = uploading_engine(&staging);
  if (!engine) return;
  const int64_t widths[] = {1, 3, 40, 700};
  for (int trial = 0; trial < 24; trial++) {
    skf_mark mark = skf_scratch_mark(context);
    int count = (int)random_integer(1, 3);
    int64_t bytes = trial % 6 ? random_integer(270000, 400000) : random_integer(0, 20000);
    skf_matrix from[3], to[3], wanted[3];
    for (int i = 0; i < count; i++) {
      skf_dtype dtype = (skf_dtype)random_integer(SKF_FLOAT64, SKF_COMPLEX64);
      int64_t cols = widths[random_integer(0, 3)], gap = random_integer(0, 1);
      from[i] = numbered(bytes / skf_entry_bytes(dtype) / cols, cols, dtype,
                         (skf_layout)random_integer(0, 1), 2 * random_integer(0, 1),
                         random_integer(0, 1) ? SKF_PINNED : SKF_HOST);
      to[i] = target_for(from[i], gap);
      wanted[i] = expected(from[i], gap);
    }
    describe_case("trial %d", trial);
    size_t staging_bytes = trial % 4 ? STAGING_BYTES : 64 << 10;
    CHECK_OK(SKF_RUN(engine, upload_start, from, to, count, staging, staging_bytes));
    CHECK_OK(engine->ops->upload_finish(engine->state));
    /* The sources are free to change. */
    for (int i = 0; i < count; i++) memset(from[i].data, 0, padded_bytes(from[i]));
    for (int i = 0; i < count; i++) CHECK(same_bytes(to[i], wanted[i]));
    skf_scratch_rewind(context, mark);
    free_matrices();
  }
}

/* Two buffers take turns, with no wait but the uploads' own. An upload that overtook the work on
 * its buffer, or work that overtook its upload, would leave a wrong block in the result. */
TEST(a_series_keeps_its_order_with_the_work_between) {
  void *staging;
  skf_engine *engine = uploading_engine(&staging);
  if (!engine) return;
  const int64_t rows = 1000, cols = 50, blocks = 7;
  for (int pinned = 0; pinned < 2; pinned++) {
    describe_case(pinned ? "pinned" : "pageable");
    skf_matrix all = numbered(rows, blocks * cols, SKF_FLOAT64, SKF_COLUMN_MAJOR, 0,
                              pinned ? SKF_PINNED : SKF_HOST);
    skf_matrix first = skf_col_range(all, 0, cols), result = target_for(all, 0);
    skf_matrix buffers[] = {target_for(first, 0), target_for(first, 0)};
    upload(engine, first, buffers[0], staging);
    for (int64_t block = 0; block < blocks; block++) {
      if (block + 1 < blocks) {
        skf_matrix next = skf_col_range(all, (block + 1) * cols, cols);
        CHECK_OK(SKF_RUN(engine, upload_start, &next, &buffers[(block + 1) % 2], 1, staging,
                         STAGING_BYTES));
      }
      CHECK_OK(
          SKF_RUN(engine, copy, buffers[block % 2], skf_col_range(result, block * cols, cols)));
      CHECK_OK(engine->ops->upload_finish(engine->state));
    }
    CHECK(same_bytes(result, all));
  }
}

TEST(leaving_finishes_an_upload) {
  void *staging;
  skf_engine *engine = uploading_engine(&staging);
  if (!engine) return;
  skf_matrix from = expected(numbered(3000, 90, SKF_FLOAT64, SKF_ROW_MAJOR, 0, SKF_HOST), 0);
  skf_matrix to = target_for(from, 0), wanted = expected(from, 0);
  CHECK_OK(SKF_RUN(engine, upload_start, &from, &to, 1, staging, STAGING_BYTES));
  CHECK_OK(skf_call_end(context, SKF_OK, false));
  memset(from.data, 0, padded_bytes(from));
  memset(staging, 0, STAGING_BYTES);
  CHECK(same_bytes(to, wanted));
}

TEST(narrow_rows_cross_the_bus_once_in_large_pieces) {
  const emulator_hooks *hooks = emulator_or_skip();
  void *staging;
  skf_engine *engine = hooks ? uploading_engine(&staging) : NULL;
  if (!engine) return;
  const int64_t rows = 50000, cols = 3, bytes = rows * cols * 8;
  for (int pinned = 0; pinned < 2; pinned++) {
    skf_matrix from =
        numbered(rows, cols, SKF_FLOAT64, SKF_ROW_MAJOR, 1, pinned ? SKF_PINNED : SKF_HOST);
    skf_matrix to = target_for(from, 0);
    emulator_counters before = hooks->counters();
    upload(engine, from, to, staging);
    emulator_counters after = hooks->counters();
    CHECK(after.uploaded_bytes - before.uploaded_bytes == bytes);
    CHECK_AT_MOST(after.uploads - before.uploads, skf_ceil_div(bytes, 128 << 10));
    CHECK(after.allocations == before.allocations);
  }
}

TEST(pinned_memory_needs_no_staging) {
  void *staging;
  skf_engine *engine = uploading_engine(&staging);
  if (!engine) return;
  skf_matrix from = numbered(5000, 20, SKF_FLOAT64, SKF_COLUMN_MAJOR, 7, SKF_PINNED);
  skf_matrix to = target_for(from, 0);
  CHECK_OK(SKF_RUN(engine, upload_start, &from, &to, 1, NULL, 0));
  CHECK_OK(engine->ops->upload_finish(engine->state));
  CHECK(same_bytes(to, expected(from, 0)));
}

TEST(pitches_past_two_gibibytes_work) {
  void *staging;
  skf_engine *engine = uploading_engine(&staging);
  if (!engine) return;
  skf_matrix from = numbered(20000, 2, SKF_FLOAT64, SKF_COLUMN_MAJOR, 0, SKF_PINNED), far = from;
  far.ld = (INT64_C(1) << 28) + 5;
  far.memory = SKF_DEVICE;
  far.data = SKF_RUN(engine, allocate, SKF_DEVICE, (far.ld + far.rows) * sizeof(double));
  if (!far.data) {
    skip_test("needs 2 GiB of device memory");
    return;
  }
  upload(engine, from, far, staging);
  skf_matrix back = new_matrix(from.rows, from.cols, from.dtype);
  CHECK_OK(SKF_RUN(engine, copy, far, back));
  CHECK(same_bytes(back, from));
  SKF_RUN(engine, release, SKF_DEVICE, far.data);
}
