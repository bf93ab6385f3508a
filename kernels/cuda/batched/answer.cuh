/* From a factored member to its outputs.
 *
 * The packed triangle holds R, then Q^H B in the first n rows of B's columns. Their diagonal
 * entries hold the squared norms of what Q leaves of B; from a Gram matrix, of B itself. */
#ifndef SKF_CUDA_BATCHED_ANSWER_CUH
#define SKF_CUDA_BATCHED_ANSWER_CUH

#include "cuda/batched/outputs.cuh"
#include "cuda/batched/reader.cuh"
#include "cuda/batched/routes.cuh"

namespace skf {
namespace {

template <class T, bool FROM_GRAM> class Answer {
  using Number = typename T::Number;
  using Real = typename T::Real;
  using Factor = Triangle<T>;
  using Vector = typename Factor::Vector;
  static constexpr int OWN = Factor::OWN;
  static constexpr bool SINGLE_DATA = Range<RealOf<typename T::Data>>::SINGLE;

public:
  __device__ Answer(T lanes, const skf_batch_job &batch, Workspace<T> &shared,
                    const Number *triangle)
      : team(lanes), job(batch), work(shared), member(shared.member),
        r(lanes, triangle, shared.unknowns) {}

  /* Writes the member's outputs, or else the route that must see it next. */
  __device__ __forceinline__ void write() {
    judge();
    if (__any_sync(ALL_LANES, kept)) {
      Real errors[OWN] = {};
      if (skf_batch_present(&job.standard_errors)) find_unit_errors(work, r, errors);
#pragma unroll 1
      for (int target = 0; target < (int)job.b.cols; target++) solve(target, errors);
      if (kept && member.r.data) store_r<T>(member.r, r.entries, r.n, team.lane(), T::LANES);
    }
    if (team.lane() != 0 || member.index < 0) return;
    int rank = empty ? 0 : r.n;
    if (kept)
      skf_write_verdict(&job, member.index, skf_rank_status(&member, work.used_rows, rank), rank,
                        max(condition, Real(1)), true);
    else
      job.statuses[member.index] = waiting_for(next_route());
  }

private:
  T team;
  const skf_batch_job &job;
  Workspace<T> &work;
  const skf_member &member;
  Factor r;
  Real condition = 0; /* with unit columns */
  Real largest = 0;   /* singular value, likewise */
  bool empty = false; /* A is exactly zero, as in the background of an image */
  bool kept = false;
  int refinements = 0;

  __device__ __forceinline__ void judge() {
    bool in_range = true, zero = member.ridge == 0;
    SKF_FOR_SLOTS (OWN) {
      if (r.index(slot) >= r.n) continue;
      in_range &= Range<Real>::holds(r.squares[slot]);
      zero &= r.squares[slot] == 0 && !work.nonzero[r.index(slot)];
    }
    in_range = team.all(in_range);
    empty = team.all(zero);
    r.estimate(job.conditions, largest, condition);
    if (!in_range) condition = empty ? 1 : INFINITY;

    /* Each chunk's rounding may make a singular member look a little better. */
    int chunks = FROM_GRAM ? 0 : work.rows / (T::ROW_LANES * T::ROWS);
    Real noise = (Real)rank_margin(T::DTYPE) + 2 * chunks * (Real)skf_epsilon(T::DTYPE);
    kept = member.index >= 0 && work.used_rows >= 0 && condition * noise < 1;

    /* A Gram matrix squares the condition number. Sums in double leave room for that with single
     * data. Otherwise refinement repairs X, but not R and the standard errors. Long sums of
     * repeated values are less exact, so long members need it sooner, or always. */
    if constexpr (FROM_GRAM && !SINGLE_DATA) {
      Real unrefined = work.rows <= 1024 ? 4.5 : work.rows <= 4096 ? 2 : 0;
      refinements = condition <= unrefined ? 0 : condition <= 1e4 ? 1 : 2;
      kept &= condition <= (member.r.data || member.standard_errors.data ? unrefined : 2e5);
    }

    bool underdetermined = kept && !empty && work.used_rows < r.n;
    if (!__any_sync(ALL_LANES, underdetermined)) return;
    double unscaled = skf_unscaled_condition(condition, r.spread());
    if (!underdetermined) return;
    kept = unscaled < SKF_MOST_UNSCALED_CONDITION && unscaled * noise < 1;
    if (kept) condition = (Real)unscaled;
  }

  /* The careful route's end costs as much as folding about eight rows an unknown. So a tall member
   * that looks singular goes there directly, and any other first tries Householder. */
  __device__ int next_route() const {
    bool hopeless = SINGLE_DATA || (!(condition < 1e7) && work.rows >= 8 * r.n);
    if (FROM_GRAM && !hopeless) return householder_route(work.rows, r.n, work.width - r.n);
    return last_route(r.n, work.width - r.n, T::DTYPE);
  }

  __device__ __forceinline__ void solve(int target, const Real (&errors)[OWN]) {
    int column = r.n + target;
    Vector x = {};
    SKF_FOR_SLOTS (OWN) {
      if (r.index(slot) < r.n) x[slot] = r.entries[packed(r.index(slot), column)];
    }
    Real fitted = Factor::square(x);
    Real stored = kept ? real_part(r.entries[packed(column, column)]) : 0;
    Real whole = FROM_GRAM ? stored : stored + fitted, rest = FROM_GRAM ? stored - fitted : stored;
    kept = kept && (Range<Real>::holds(whole) || (whole == 0 && !work.nonzero[column]));
    r.template solve<false>(x);

    /* With a ridge, `rest` includes the penalty, and taking that away would cancel. */
    bool reread = job.residual_norms && member.ridge > 0;
    if constexpr (FROM_GRAM) reread |= has_cancelled(x, whole, rest) && !refinements;
    int reads = T::most(refinements + reread);
#pragma unroll 1
    for (int read = 0; read < reads; read++) {
      Vector gradient;
      Real found = find_residual(x, column, gradient);
      if (FROM_GRAM && !SINGLE_DATA && read < T::most(refinements))
        rest = found - correct(x, gradient);
      else if (reread)
        rest = found;
    }

    bool held = true; /* within the output's range */
    Real residual = sqrt(max(rest, Real(0)));
    SKF_FOR_SLOTS (OWN) {
      int j = r.index(slot);
      if (!kept || j >= r.n) continue;
      held &= fits<typename T::Data>(x[slot]);
      store<T>(member.x, j, target, x[slot]);
      if (member.standard_errors.data)
        store<T>(member.standard_errors, j, target, residual * errors[slot]);
    }
    if (kept && job.residual_norms && team.lane() == 0)
      job.residual_norms[member.index * job.b.cols + target] = residual;
    kept &= team.all(held);
  }

  /* Whether |b|^2 - |Q^H b|^2 has too few digits left: about nine, or with standard errors all. */
  __device__ bool has_cancelled(const Vector &x, Real whole, Real rest) const {
    if (!job.residual_norms && !member.standard_errors.data) return false;
    Real sum = 0;
    SKF_FOR_SLOTS (OWN) sum += squared(x[slot]) * r.squares[slot];
    Real size = whole + largest * largest * warp_sum<T::LANES>(sum);
    return rest < size * (member.standard_errors.data && !SINGLE_DATA ? 0x1p-4 : 0x1p-20);
  }

  /* One step of refinement. Returns how much it takes off the sum of squares. */
  __device__ __forceinline__ Real correct(Vector &x, Vector &gradient) const {
    SKF_FOR_SLOTS (OWN) gradient[slot] -= x[slot] * (Real)member.ridge;
    r.template solve<true>(gradient);
    Real gain = Factor::square(gradient);
    r.template solve<false>(gradient);
    SKF_FOR_SLOTS (OWN) x[slot] += gradient[slot];
    return gain;
  }

  /* Reads the member again for |b - A x|^2, and for A^H (b - A x) if it may be refined. */
  __device__ __forceinline__ Real find_residual(const Vector &x, int column, Vector &gradient) {
    constexpr int ROWS = FROM_GRAM ? 4 : 2;
    SKF_FOR_SLOTS (OWN) {
      if (r.index(slot) < r.n) work.vector[r.index(slot)] = -x[slot];
    }
    __syncwarp();
    Reader<T> reader(team, job, work, 0);
    Number weights[T::SLOTS], sums[T::SLOTS] = {};
    SKF_FOR_SLOTS (T::SLOTS) {
      int j = reader.column(slot);
      weights[slot] = j < r.n ? work.vector[j] : make_number<Number>(j == column);
    }
    double squares = 0;
#pragma unroll 1
    for (int top = 0, rows = T::most(work.rows); top < rows; top += T::ROW_LANES * ROWS) {
      Number chunk[T::SLOTS][ROWS], parts[T::SLOTS] = {};
      reader.read(top, chunk);
#pragma unroll
      for (int i = 0; i < ROWS; i++) {
        Number residual = {};
        SKF_FOR_SLOTS (T::SLOTS) residual = add_product(residual, chunk[slot][i], weights[slot]);
        residual = team.sum_across(residual);
        squares += squared(residual);
        SKF_FOR_SLOTS (T::SLOTS)
          parts[slot] = add_product(parts[slot], conjugate(chunk[slot][i]), residual);
      }
      SKF_FOR_SLOTS (T::SLOTS) sums[slot] += parts[slot];
    }
    __syncwarp();
    if constexpr (FROM_GRAM && !SINGLE_DATA) {
      SKF_FOR_SLOTS (T::SLOTS) {
        Number sum = warp_sum<T::ROW_LANES>(sums[slot]);
        if (team.row_lane() == 0) work.vector[reader.column(slot)] = sum;
      }
      __syncwarp();
    }
    SKF_FOR_SLOTS (OWN) {
      gradient[slot] = r.index(slot) < r.n ? work.vector[r.index(slot)] : Number{};
    }
    return (Real)warp_sum<T::ROW_LANES>(squares);
  }
};

} // namespace
} // namespace skf
#endif
