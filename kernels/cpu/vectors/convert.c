/* Between dtypes and layouts, in tiles that both sides keep in the cache. */
#include "cpu/bands.h"
#include "cpu/vectors/vectors.h"

enum { TILE_ENTRIES = 2048, TILE_SIDE = 32, ENTRY_WORK = 8 };

/* `count` entries, whose steps count real numbers. */
typedef struct {
  const void *from;
  void *to;
  int64_t count, from_step, to_step, from_parts, to_parts;
  bool conjugate;
} run;

#define DEFINE_CONVERSION(name, FROM, TO)                                                          \
  static void name(run r) {                                                                        \
    typedef TO result;                                                                             \
    const FROM *from = r.from;                                                                     \
    result *to = r.to;                                                                             \
    const result sign = r.conjugate ? -1 : 1;                                                      \
    if (r.from_step == r.to_parts && r.to_step == r.to_parts && r.from_parts == r.to_parts &&      \
        (!r.conjugate || r.to_parts == 1)) {                                                       \
      for (int64_t i = 0; i < r.count * r.to_parts; i++) to[i] = (result)from[i];                  \
    } else if (r.to_parts == 1) {                                                                  \
      for (int64_t i = 0; i < r.count; i++) to[i * r.to_step] = (result)from[i * r.from_step];     \
    } else {                                                                                       \
      for (int64_t i = 0; i < r.count; i++, from += r.from_step, to += r.to_step) {                \
        result re = (result)from[0], im = r.from_parts == 2 ? (result)from[1] : 0;                 \
        to[0] = re;                                                                                \
        to[1] = sign * im;                                                                         \
      }                                                                                            \
    }                                                                                              \
  }
DEFINE_CONVERSION(double_to_double, double, double)
DEFINE_CONVERSION(double_to_single, double, float)
DEFINE_CONVERSION(single_to_double, float, double)
DEFINE_CONVERSION(single_to_single, float, float)

typedef struct {
  skf_matrix from, to;
  bool conjugate;
  int64_t height, width, tiles_down;
} conversion;

static void convert_tile(void *shared, int64_t task, int thread) {
  (void)thread;
  static void (*const loops[2][2])(run) = {{double_to_double, double_to_single},
                                           {single_to_double, single_to_single}};
  const conversion *job = shared;
  const skf_matrix from = job->from, to = job->to;
  const int64_t row = task % job->tiles_down * job->height,
                first = task / job->tiles_down * job->width;
  run column = {.count = skf_min(job->height, to.rows - row),
                .from_step = skf_row_step(from) * skf_parts(from.dtype),
                .to_step = skf_row_step(to) * skf_parts(to.dtype),
                .from_parts = skf_parts(from.dtype),
                .to_parts = skf_parts(to.dtype),
                .conjugate = job->conjugate};
  for (int64_t col = first; col < skf_min(first + job->width, to.cols); col++) {
    column.from = skf_address(from, row, col);
    column.to = skf_address(to, row, col);
    loops[skf_is_single(from.dtype)][skf_is_single(to.dtype)](column);
  }
}

/* The inner loop follows the result's storage, unless that way is short. */
skf_status skf_cpu_convert(skf_device_state *state, skf_matrix from, bool conjugate,
                           skf_matrix to) {
  (void)state;
  if (!to.rows || !to.cols) return SKF_OK;
  bool is_thin = skf_min(to.rows, to.cols) < TILE_SIDE / 2;
  if (is_thin ? to.cols > to.rows : to.layout == SKF_ROW_MAJOR) {
    from = skf_transposed(from);
    to = skf_transposed(to);
  }
  conversion job = {from, to, conjugate, .width = skf_min(to.cols, TILE_SIDE)};
  if (skf_row_step(from) == 1 && skf_row_step(to) == 1)
    job.width = skf_ceil_div(TILE_ENTRIES, to.rows);
  job.height = skf_ceil_div(TILE_ENTRIES, job.width);
  if (to.rows < 2 * job.height) job.height = to.rows;
  job.tiles_down = skf_ceil_div(to.rows, job.height);
  skf_run_bands(convert_tile, &job, job.tiles_down * skf_ceil_div(to.cols, job.width),
                skf_threads_for(to.rows * to.cols * skf_parts(to.dtype) * ENTRY_WORK));
  return SKF_OK;
}
