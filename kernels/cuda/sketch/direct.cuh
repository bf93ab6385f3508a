/* The sparse sign sketch straight from global memory, with one sum for each thread. Each band reads
 * the data again, so this is for one band, and for runs too long to be staged. */
#ifndef SKF_CUDA_SKETCH_DIRECT_CUH
#define SKF_CUDA_SKETCH_DIRECT_CUH

#include "cuda/sketch/sums.cuh"

namespace skf {
namespace {

constexpr int DIRECT_THREADS = 256, LOADS_IN_FLIGHT = 8;

/* A block takes `down` places of one band, in `across` columns. The patches of the same columns are
 * numbered together, so that later bands find the data in L2. */
struct DirectShape {
  int across, down;
  int64_t patches_in_band, patches;
};

/* Up to LOADS_IN_FLIGHT runs, of which the first starts at row `start` of the block. */
template <class Real, bool WEIGHTED>
__device__ __forceinline__ void
add_runs(const SketchJob &job, const RealColumn<Real> &column, int64_t start, int count,
         const int *shifts, unsigned signs, unsigned place, unsigned length, double &sum) {
  Real values[LOADS_IN_FLIGHT], weights[LOADS_IN_FLIGHT];
#pragma unroll
  for (int i = 0; i < LOADS_IN_FLIGHT; i++, start += job.sketch.run) {
    unsigned index = place + (i < count ? shifts[i] : 0);
    index = min(index, index - length);
    int64_t row = start + index;
    bool present = i < count && index < (unsigned)job.sketch.run && has_row(job.rows, row);
    values[i] = present ? column[row] : 0;
    weights[i] = WEIGHTED && present ? weight_at<Real>(job.rows, row) : 1;
  }
#pragma unroll
  for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
    double term = with_sign(values[i] * column.scale, signs >> i);
    sum += WEIGHTED ? term * sqrt((double)weights[i]) : term;
  }
}

template <class Real, bool WEIGHTED>
__global__ void __launch_bounds__(DIRECT_THREADS, WEIGHTED ? 3 : 4)
    sketch_directly(const __grid_constant__ SketchJob job, DirectShape shape) {
  __shared__ int shifts[SKF_SIGNS_IN_A_DRAW];
  const skf_sparse_sign sketch = job.sketch;
  int thread = threadIdx.x;
  int64_t first_run = job.first_run + blockIdx.y * job.split_runs;
  int64_t end_run = skf_min(first_run + job.split_runs, job.end_run);
  for (int64_t patch = blockIdx.x; patch < shape.patches; patch += gridDim.x) {
    int64_t strip = patch / shape.patches_in_band, panel = strip / sketch.bands;
    int band = (int)(strip - panel * sketch.bands), length = skf_band_length(sketch, band);
    int64_t place = (patch - strip * shape.patches_in_band) * shape.down + thread / shape.across;
    int64_t col = panel * shape.across + thread % shape.across;
    bool active = thread < shape.down * shape.across && place < length && col < job.columns;
    int row = active ? skf_band_start(sketch, band) + (int)place : 0;
    const RealColumn<Real> column(job, col);

    double sum = 0;
    for (int64_t run = first_run; run < end_run;) {
      int runs = (int)skf_min(end_run - run, SKF_SIGNS_IN_A_DRAW - run % SKF_SIGNS_IN_A_DRAW);
      __syncthreads();
      if (thread < runs) shifts[thread] = shift_of(sketch, run + thread, band);
      uint4 words = sign_words(sketch, run, row);
      __syncthreads();
      for (int done = 0; active && done < runs;) {
        int64_t next = run + done;
        int count = min(runs - done, LOADS_IN_FLIGHT - (int)(next & (LOADS_IN_FLIGHT - 1)));
        add_runs<Real, WEIGHTED>(job, column, next * sketch.run - job.rows.first_row, count,
                                 shifts + done, signs_from(words, next), (unsigned)place, length,
                                 sum);
        done += count;
      }
      run += runs;
    }
    if (active) job.write(row, col, sum);
  }
}

} // namespace
} // namespace skf
#endif
