/* Members that differ only in B. Each block factors the design once, by Householder in double, and
 * then gives each lane a member of its own: the seminormal equations R^H R x = A^H b, and one step
 * of refinement. Members that it does not solve still wait for their usual routes. */
#ifndef SKF_CUDA_BATCHED_SHARED_DESIGN_CUH
#define SKF_CUDA_BATCHED_SHARED_DESIGN_CUH

#include "cuda/batched/householder.cuh"

namespace skf {
namespace {

template <class Data> class SharedDesign {
public:
  using Number = std::conditional_t<is_complex<Data>, Complex<double>, double>;
  using T = Team<Data, Number, 4, 8, 5, 4>;
  static constexpr int CHUNK = T::ROW_LANES * T::ROWS;

  static size_t shared_bytes(int n) {
    return (CHUNK * (n + 1) + 2 * WARP * n + packed(0, n)) * sizeof(Number);
  }

  /* `design` is the job without its right-hand sides. */
  __device__ SharedDesign(const skf_batch_job &job, Workspace<T> &shared)
      : design(job), work(shared), n((int)job.a.cols), roots(dynamic_shared<Number>()),
        rows(roots + CHUNK), x(rows + CHUNK * n + team.lane()), gradient(x + WARP * n),
        triangle(rows + CHUNK * n + 2 * WARP * n) {}

  /* False if the design is not sound, or too ill-conditioned for one step. */
  __device__ __forceinline__ bool factor(typename Folder<T>::Reflector &reflector) {
    work.take(team, design, 0);
    if (!team.all(is_readable(work.member, T::DTYPE))) return false;
    Folder<T>(team, work, reflector, triangle).fold(design);
    Triangle<T> r(team, triangle, n);
    double largest, errors[r.OWN] = {};
    r.estimate(design.conditions, largest, condition);
    if (skf_batch_present(&design.standard_errors)) find_unit_errors(work, r, errors);
    bool sound = condition <= 1e6 && condition * rank_margin(T::DTYPE) < 1;
    if (work.used_rows < n) condition = skf_unscaled_condition(condition, r.spread());
    sound &= condition < SKF_MOST_UNSCALED_CONDITION;
    SKF_FOR_SLOTS (r.OWN) {
      if (r.index(slot) >= n) continue;
      sound &= Range<double>::holds(r.squares[slot]);
      unit_errors()[r.index(slot)] = make_number<Number>(errors[slot]);
    }
    __syncwarp();
    return team.all(sound);
  }

  /* Every lane calls this. One with no member has index -1. */
  __device__ __forceinline__ void solve(const skf_batch_job &job, int64_t index) {
    skf_member member;
    bool kept = skf_find_member(&job, skf_max(index, 0), &member) == SKF_OK && index >= 0;
    /* With a ridge, the residual takes a read of its own. */
    int reads = job.residual_norms && job.ridge > 0 ? 3 : 2;
#pragma unroll 1
    for (int target = 0; target < (int)job.b.cols; target++) {
      double rest = 0;
#pragma unroll 1
      for (int read = 0; read < reads; read++) {
        bool nonzero = false;
        rest = find_gradient(kept ? member.b : skf_slice{}, target, read == 0, nonzero);
        if (read == 0) kept &= Range<double>::holds(rest) || (rest == 0 && !nonzero);
        if (read < 2) rest -= correct();
      }
      double residual = sqrt(max(rest, 0.0));
#pragma unroll 1
      for (int j = 0; kept && j < n; j++) {
        kept = fits<Data>(x[j * WARP]);
        store<T>(member.x, j, target, x[j * WARP]);
        if (member.standard_errors.data)
          store<T>(member.standard_errors, j, target, residual * real_part(unit_errors()[j]));
      }
      if (kept && job.residual_norms) job.residual_norms[index * job.b.cols + target] = residual;
    }
    if (!kept) return;
    if (member.r.data) store_r<T>(member.r, triangle, n, 0, 1);
    skf_write_verdict(&job, index, SKF_OK, n, max(condition, 1.0), true);
  }

private:
  T team;
  const skf_batch_job &design;
  Workspace<T> &work;
  int n;
  Number *roots, *rows; /* of a chunk: its weights' roots, and its weighted columns */
  Number *x, *gradient; /* this lane's, with entries WARP apart */
  Number *triangle;
  double condition = 0;

  __device__ Number *unit_errors() const { return work.vector; }

  __device__ __forceinline__ void stage(int top) {
    Reader<T> reader(team, design, work, 0);
    Number chunk[T::SLOTS][T::ROWS];
    double factors[T::ROWS];
    reader.read(top, chunk, factors);
    __syncwarp();
#pragma unroll
    for (int i = 0; i < T::ROWS; i++) {
      int row = i * T::ROW_LANES + team.row_lane();
      if (team.col_lane() == 0) roots[row] = make_number<Number>(factors[i]);
      SKF_FOR_SLOTS (T::SLOTS)
        if (reader.column(slot) < n) rows[reader.column(slot) * CHUNK + row] = chunk[slot][i];
    }
    __syncwarp();
  }

  /* Finds A^H (b - A x) - ridge x, and returns |b - A x|^2. The first read starts from x = 0. */
  __device__ __forceinline__ double find_gradient(skf_slice b, int target, bool first,
                                                  bool &nonzero) {
#pragma unroll 1
    for (int j = 0; j < n; j++) {
      if (first) x[j * WARP] = {};
      gradient[j * WARP] = x[j * WARP] * -design.ridge;
    }
    auto *column = static_cast<const RealOf<Data> *>(b.data ? b.data : (const void *)ZERO_ENTRY);
    column += target * b.col_step * skf_parts(T::DTYPE);
    int m = (int)design.a.rows;
    double squares = 0;
#pragma unroll 1
    for (int top = 0; top < m; top += CHUNK) {
      Number residuals[CHUNK];
#pragma unroll
      for (int i = 0; i < CHUNK; i++) {
        auto *parts = column + min(top + i, m - 1) * b.row_step * skf_parts(T::DTYPE);
        residuals[i] = make_number<Number>(__ldg(parts), is_complex<Data> ? __ldg(parts + 1) : 0);
      }
      stage(top);
#pragma unroll
      for (int i = 0; i < CHUNK; i++) {
        nonzero |= magnitude(residuals[i]) != 0;
        residuals[i] = residuals[i] * real_part(roots[i]);
      }
#pragma unroll 1
      for (int j = 0; !first && j < n; j++)
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
          residuals[i] = add_product(residuals[i], rows[j * CHUNK + i], -x[j * WARP]);
#pragma unroll 1
      for (int j = 0; j < n; j++) {
        Number sum = {};
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
          sum = add_product(sum, conjugate(rows[j * CHUNK + i]), residuals[i]);
        gradient[j * WARP] += sum;
      }
      double sum = 0;
#pragma unroll
      for (int i = 0; i < CHUNK; i++) sum += squared(residuals[i]);
      squares += sum;
    }
    return squares;
  }

  /* x += R^-1 R^-H gradient. Returns how much that takes off the sum of squares. */
  __device__ __forceinline__ double correct() {
    double gain = 0;
#pragma unroll 1
    for (int j = 0; j < n; j++) {
      const Number *column = triangle + packed(0, j);
      Number sum = gradient[j * WARP];
#pragma unroll 1
      for (int i = 0; i < j; i++) sum = add_product(sum, conjugate(column[i]), -gradient[i * WARP]);
      gradient[j * WARP] = sum / real_part(column[j]);
      gain += squared(gradient[j * WARP]);
    }
#pragma unroll 1
    for (int j = n - 1; j >= 0; j--) {
      const Number *column = triangle + packed(0, j);
      Number change = gradient[j * WARP] / real_part(column[j]);
      x[j * WARP] += change;
#pragma unroll 1
      for (int i = 0; i < j; i++)
        gradient[i * WARP] = add_product(gradient[i * WARP], column[i], -change);
    }
    return gain;
  }
};

template <class Data>
__global__ void __launch_bounds__(WARP, is_complex<Data> ? 8 : 12)
    solve_with_shared_design(const __grid_constant__ skf_batch_job job,
                             const __grid_constant__ skf_batch_job design) {
  using T = typename SharedDesign<Data>::T;
  __shared__ Workspace<T> work;
  __shared__ typename Folder<T>::Reflector reflector;
  SharedDesign<Data> solver(design, work);
  if (!solver.factor(reflector)) return;
  for (int64_t first = (int64_t)blockIdx.x * WARP; first < job.count; first += grid_threads())
    solver.solve(job, first + threadIdx.x < job.count ? first + threadIdx.x : -1);
}

} // namespace
} // namespace skf
#endif
