/* The sparse sign sketch with several bands in one read. A block holds the sums of a slab of bands
 * by four columns in its registers. It passes a few runs at a time through shared memory, where
 * each band gathers from them, while the next are on their way. */
#ifndef SKF_CUDA_SKETCH_STAGED_CUH
#define SKF_CUDA_SKETCH_STAGED_CUH

#include "cuda/sketch/sums.cuh"

namespace skf {
namespace {

constexpr int STAGED_THREADS = 512; /* at most */
constexpr int PANEL = 4;            /* real columns: one sector of a row-major matrix */
constexpr int SLOTS = 8;            /* rows of the sketch for each thread */
constexpr int STAGED_ROWS = 2;      /* rows of the data for each thread */
constexpr int SPARE_ROWS = 4; /* so that the planes of column pairs start half the banks apart */
constexpr int MOST_SHIFTS = 1024; /* in one stage */

/* A row of the sketch. These wait in shared memory, since the sums leave few registers. */
struct alignas(8) Slot {
  uint16_t band, place; /* the band counts from the slab's first */
  unsigned signs;       /* the word that holds the current run's */
};

/* A run's rotation in one band. */
struct alignas(4) Rotation {
  uint16_t shift, length;
};

/* For each thread, and for a block besides. */
constexpr size_t STAGED_THREAD_BYTES =
    STAGED_ROWS * (PANEL + 1) * sizeof(double) + SLOTS * sizeof(Slot);
constexpr size_t STAGED_BLOCK_BYTES =
    SPARE_ROWS * (PANEL + 1) * sizeof(double) + MOST_SHIFTS * sizeof(Rotation);

struct StagedShape {
  int slab_bands, slabs;
  int depth;       /* runs in a stage */
  int64_t patches; /* slabs by panels, which is the grid's x */
};

/* A thread's share of a stage, between global and shared memory. */
template <class Real, bool WEIGHTED> struct Stage {
  Real values[STAGED_ROWS * PANEL], weights[STAGED_ROWS];

  /* Starts to load `count` rows, from row `start` of the block. The rest are zeros. */
  __device__ __forceinline__ void load(const skf_rows &rows, const RealColumn<Real> &column,
                                       int64_t start, int count) {
    int first = (int)skf_min(skf_max(-start, 0), count);
    unsigned present = (unsigned)(skf_max(skf_min(rows.a.rows - start, count), first) - first);
    int own = threadIdx.x / PANEL, stride = blockDim.x / PANEL;
    int64_t at = (start + own) * column.step;
#pragma unroll
    for (int i = 0; i < STAGED_ROWS * PANEL; i++, at += stride * column.step)
      values[i] = (unsigned)(own + i * stride - first) < present ? __ldg(column.data + at) : 0;
#pragma unroll
    for (int i = 0; WEIGHTED && i < STAGED_ROWS; i++) {
      int row = threadIdx.x + i * blockDim.x;
      weights[i] = (unsigned)(row - first) < present ? weight_at<Real>(rows, start + row) : 1;
    }
  }

  __device__ __forceinline__ void store(double scale, double2 *pairs, int plane,
                                        double *roots) const {
    int col = threadIdx.x % PANEL;
    double *first = reinterpret_cast<double *>(pairs + col / 2 * plane + threadIdx.x / PANEL);
#pragma unroll
    for (int i = 0; i < STAGED_ROWS * PANEL; i++)
      first[i * (blockDim.x / PANEL) * 2 + col % 2] = values[i] * scale;
#pragma unroll
    for (int i = 0; WEIGHTED && i < STAGED_ROWS; i++)
      roots[threadIdx.x + i * blockDim.x] = sqrt((double)weights[i]);
  }
};

__device__ __forceinline__ Slot slot_for(skf_sparse_sign sketch, int first_band, int row) {
  int long_rows = skf_band_start(sketch, sketch.long_bands);
  int band = row < long_rows ? row / (sketch.run + 1) : (row - sketch.long_bands) / sketch.run;
  return {(uint16_t)(band - first_band), (uint16_t)(row - skf_band_start(sketch, band)), 0};
}

template <class Real, bool WEIGHTED>
__global__ void __launch_bounds__(STAGED_THREADS)
    sketch_in_stages(const __grid_constant__ SketchJob job, StagedShape shape) {
  const skf_sparse_sign sketch = job.sketch;
  const int thread = threadIdx.x, threads = blockDim.x, plane = STAGED_ROWS * threads + SPARE_ROWS;
  double2 *pairs = dynamic_shared<double2>();
  double *roots = reinterpret_cast<double *>(pairs + 2 * plane);
  Slot *slots = reinterpret_cast<Slot *>(roots + plane);
  Rotation *rotations = reinterpret_cast<Rotation *>(slots + SLOTS * threads);

  const int64_t panel = blockIdx.x / shape.slabs;
  const int first_band = blockIdx.x % shape.slabs * shape.slab_bands;
  const int bands = min(shape.slab_bands, sketch.bands - first_band);
  const int top = skf_band_start(sketch, first_band);
  const int height = skf_band_start(sketch, first_band + bands) - top;
  const int64_t first_run = job.first_run + blockIdx.y * job.split_runs;
  const int runs = (int)skf_min(job.split_runs, job.end_run - first_run);
  const int64_t start = first_run * sketch.run - job.rows.first_row;
  const RealColumn<Real> column(job, panel * PANEL + thread % PANEL);

  /* A slot past the slab's end sums what its last row does, so that no gather needs a test. */
#pragma unroll 1
  for (int i = thread; i < SLOTS * threads; i += threads)
    slots[i] = slot_for(sketch, first_band, top + min(i, height - 1));

  /* The one place of a long band that takes no row from a run takes this one. */
  const int zero_row = plane - 1;
  if (thread == 0) {
    pairs[zero_row] = pairs[plane + zero_row] = double2{0, 0};
    roots[zero_row] = 0;
  }

  double sums[SLOTS][PANEL] = {};
  Stage<Real, WEIGHTED> stage;
  stage.load(job.rows, column, start, min(shape.depth, runs) * sketch.run);
  for (int done = 0; done < runs; done += shape.depth) {
    int depth = min(shape.depth, runs - done);
#pragma unroll 1
    for (int i = thread; i < depth * bands; i += threads) {
      int band = first_band + i % bands;
      rotations[i] = {(uint16_t)shift_of(sketch, first_run + done + i / bands, band),
                      (uint16_t)skf_band_length(sketch, band)};
    }
    stage.store(column.scale, pairs, plane, roots);
    __syncthreads();
    stage.load(job.rows, column, start + (int64_t)(done + depth) * sketch.run,
               min(shape.depth, runs - done - depth) * sketch.run);

#pragma unroll 1
    for (int layer = 0; layer < depth; layer++) {
      int64_t run = first_run + done + layer;
      unsigned bit = (unsigned)run % WORD_BITS;
      if (bit == 0 || done + layer == 0) {
#pragma unroll 1
        for (int i = thread; i < height; i += threads)
          slots[i].signs = signs_from(sign_words(sketch, run, top + i), run - bit);
      }
#pragma unroll
      for (int s = 0; s < SLOTS; s++) {
        Slot slot = slots[thread + s * threads];
        Rotation rotation = rotations[layer * bands + slot.band];
        unsigned index = slot.place + rotation.shift;
        index = min(index, index - rotation.length);
        int row = index < (unsigned)sketch.run ? layer * sketch.run + index : zero_row;
        double factor = with_sign(WEIGHTED ? roots[row] : 1, slot.signs >> bit);
#pragma unroll
        for (int pair = 0; pair < PANEL / 2; pair++) {
          double2 terms = pairs[pair * plane + row];
          sums[s][2 * pair] = fma(factor, terms.x, sums[s][2 * pair]);
          sums[s][2 * pair + 1] = fma(factor, terms.y, sums[s][2 * pair + 1]);
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int s = 0; s < SLOTS; s++)
#pragma unroll
    for (int col = 0; col < PANEL; col++)
      if (thread + s * threads < height && panel * PANEL + col < job.columns)
        job.write(top + thread + s * threads, panel * PANEL + col, sums[s][col]);
}

} // namespace
} // namespace skf
#endif
