/* Between dtypes and layouts, in tiles that both sides keep in the cache. */
#include "cpu/bands.h"
#include "cpu/vectors/vectors.h"

enum { TILE_SIDE = 32, TILE_ENTRIES = TILE_SIDE * TILE_SIDE, CLASHING_STEP = 128, ENTRY_WORK = 8 };

/* One side of a tile. Its steps count real numbers. */
typedef struct {
  void *data;
  int64_t parts, row_step, col_step;
} side;

#define DEFINE_CONVERSION(name, FROM, TO)                                                          \
  static void name(side in, side out, int64_t rows, int64_t cols, bool conjugate) {                \
    typedef TO result;                                                                             \
    const result sign = conjugate ? -1 : 1;                                                        \
    const bool in_order = in.parts == out.parts && in.row_step == in.parts &&                      \
                          out.row_step == out.parts && (!conjugate || out.parts == 1);             \
    for (int64_t col = 0; col < cols; col++) {                                                     \
      const FROM *from = (const FROM *)in.data + col * in.col_step;                                \
      result *to = (result *)out.data + col * out.col_step;                                        \
      if (in_order) {                                                                              \
        for (int64_t i = 0; i < rows * out.parts; i++) to[i] = (result)from[i];                    \
      } else if (out.parts == 1) {                                                                 \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < rows; i++) to[i * out.row_step] =          \
            (result)from[i * in.row_step];                                                         \
      } else {                                                                                     \
        for (int64_t i = 0; i < rows; i++, from += in.row_step, to += out.row_step) {              \
          result re = (result)from[0], im = in.parts == 2 ? (result)from[1] : 0;                   \
          to[0] = re;                                                                              \
          to[1] = sign * im;                                                                       \
        }                                                                                          \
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

static side side_of(skf_matrix m, int64_t row, int64_t col) {
  const int64_t parts = skf_parts(m.dtype);
  return (side){skf_address(m, row, col), parts, parts * skf_row_step(m), parts * skf_col_step(m)};
}

static void convert_tile(void *shared, int64_t task, int thread) {
  (void)thread;
  static void (*const loops[2][2])(side, side, int64_t, int64_t, bool) = {
      {double_to_double, double_to_single}, {single_to_double, single_to_single}};
  const conversion *job = shared;
  const int64_t row = task % job->tiles_down * job->height,
                col = task / job->tiles_down * job->width;
  const int64_t height = skf_min(job->height, job->to.rows - row);
  const int64_t width = skf_min(job->width, job->to.cols - col);
  const bool single = skf_is_single(job->from.dtype);
  side in = side_of(job->from, row, col);
  double room[4 * TILE_ENTRIES];
  /* Rows that lie a large power of two apart would evict each other from one column to the next. */
  if (skf_row_step(job->from) % CLASHING_STEP == 0 && job->width == TILE_SIDE) {
    const side packed = {room, in.parts, width * in.parts, in.parts};
    loops[single][single]((side){in.data, in.parts, in.col_step, in.row_step},
                          (side){room, in.parts, packed.col_step, packed.row_step}, width, height,
                          false);
    in = packed;
  }
  loops[single][skf_is_single(job->to.dtype)](in, side_of(job->to, row, col), height, width,
                                              job->conjugate);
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
