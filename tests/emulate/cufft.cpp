/* cuFFT's argument rules, over a plain mixed-radix transform in double. */
#include <cufft.h>

#include <complex>
#include <vector>

#include "vendor.h"

struct cufftPlan {
  void *memory;
  std::vector<long long> lengths;
  long long entries = 0; /* of all signals */
  cufftType type = CUFFT_C2C;
  cudaStream_t stream = nullptr;
  bool automatic = true;
  void *work = nullptr;
};

namespace emulate {
namespace {

using Line = std::vector<std::complex<double>>;

/* Of every `step`th entry from `first` on. `roots` are those of unity, for the whole line. */
Line transformed(const Line &line, const Line &roots, size_t first, size_t step) {
  size_t length = line.size() / step, radix = 2;
  if (length == 1) return {line[first]};
  while (length % radix) radix++;
  Line sums(length);
  for (size_t r = 0; r < radix; r++) {
    Line part = transformed(line, roots, first + r * step, step * radix);
    for (size_t k = 0; k < length; k++)
      sums[k] += roots[r * k % length * step] * part[k % part.size()];
  }
  return sums;
}

template <class T>
void transform_axis(T *data, size_t entries, size_t length, size_t step, int direction) {
  require(length && step, "a Fourier transform has an empty axis");
  Line line(length), roots(length);
  for (size_t k = 0; k < length; k++) roots[k] = std::polar(1.0, direction * 2 * M_PI * k / length);
  for (size_t i = 0; i < entries / length; i++) {
    T *start = data + i / step * step * length + i % step;
    for (size_t k = 0; k < length; k++) line[k] = {start[k * step].x, start[k * step].y};
    Line result = transformed(line, roots, 0, 1);
    for (size_t k = 0; k < length; k++) {
      start[k * step].x = result[k].real();
      start[k * step].y = result[k].imag();
    }
  }
}

template <class T>
cufftResult execute(cufftHandle plan, cufftType type, T *from, T *to, int direction) {
  Lock lock;
  long long entries = plan->entries;
  if (type != plan->type || !entries || !is_valid_matrix(from, entries, 1, entries) ||
      !is_valid_matrix(to, entries, 1, entries))
    return CUFFT_INVALID_VALUE;
  T *work = static_cast<T *>(plan->work);
  require(!plan->automatic && work && is_valid_matrix(work, entries, 1, entries),
          "cuFFT has no work area of the caller's");
  counters.vendor_calls++;
  enqueue(plan->stream, [=] {
    memcpy(work, from, entries * sizeof(T));
    size_t step = 1;
    for (size_t axis = plan->lengths.size(); axis--; step *= plan->lengths[axis])
      transform_axis(work, entries, plan->lengths[axis], step, direction);
    memcpy(to, work, entries * sizeof(T));
  });
  return CUFFT_SUCCESS;
}

} // namespace
} // namespace emulate

using namespace emulate;

cufftResult cufftCreate(cufftHandle *plan) {
  void *memory = nullptr;
  if (!create_handle_memory(&memory)) return CUFFT_ALLOC_FAILED;
  *plan = new cufftPlan{memory, {}};
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle plan) {
  cudaFree(plan->memory);
  delete plan;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int automatic) {
  require(!plan->entries, "cuFFT's allocation is set before the plan is made");
  plan->automatic = automatic;
  return CUFFT_SUCCESS;
}

/* NOLINTBEGIN(readability-non-const-parameter): these are cuFFT's types. */
cufftResult cufftMakePlanMany64(cufftHandle plan, int rank, long long *lengths, long long *in_embed,
                                long long, long long, long long *out_embed, long long, long long,
                                cufftType type, long long signals, size_t *work_bytes) {
  require(!in_embed && !out_embed, "cuFFT is emulated only for signals with no gaps");
  if (rank < 1 || rank > 3 || signals < 1) return CUFFT_INVALID_VALUE;
  plan->lengths.assign(lengths, lengths + rank);
  plan->entries = signals;
  for (long long length : plan->lengths) plan->entries *= length;
  plan->type = type;
  *work_bytes = plan->entries * (type == CUFFT_C2C ? sizeof(float2) : sizeof(double2));
  return CUFFT_SUCCESS;
}
/* NOLINTEND(readability-non-const-parameter) */

cufftResult cufftSetWorkArea(cufftHandle plan, void *work) {
  plan->work = work;
  return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  plan->stream = stream;
  return CUFFT_SUCCESS;
}

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *from, cufftComplex *to, int direction) {
  return execute(plan, CUFFT_C2C, from, to, direction);
}

cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *from, cufftDoubleComplex *to,
                         int direction) {
  return execute(plan, CUFFT_Z2Z, from, to, direction);
}
