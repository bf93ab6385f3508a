/* Solves with a member's factor R, and estimates its extreme singular values. */
#ifndef SKF_CUDA_BATCHED_TRIANGLE_CUH
#define SKF_CUDA_BATCHED_TRIANGLE_CUH

#include "cuda/batched/team.cuh"

namespace skf {
namespace {

/* R is packed in shared memory, with a real diagonal. Vectors lie in registers: a lane holds the
 * entries index(0), index(1) and so on, which are zero from n on. */
template <class T> class Triangle {
  using Number = typename T::Number;
  using Real = typename T::Real;

public:
  /* Teams of up to 8 lanes are given no more unknowns than that. */
  static constexpr int OWN = T::LANES <= 8 ? 1 : (T::WIDTH - 2) / T::LANES + 1;
  using Vector = Number[OWN];

  T team;
  const Number *entries;
  int n, most_n;
  Real squares[OWN]; /* of the columns' norms */

  __device__ Triangle(T lanes, const Number *factor, int unknowns)
      : team(lanes), entries(factor), n(unknowns), most_n(T::most(unknowns)) {
    SKF_FOR_SLOTS (OWN) {
      int j = index(slot);
      heights[slot] = j < n ? j : 0;
      columns[slot] = entries + packed(0, heights[slot]);
      squares[slot] = reciprocals[slot] = 0;
      if (j >= n) continue;
#pragma unroll 1
      for (int i = 0; i <= j; i++) squares[slot] += squared(columns[slot][i]);
      if (squares[slot] != 0) reciprocals[slot] = 1 / diagonal(slot);
    }
  }

  __device__ int index(int slot) const { return slot * T::LANES + team.lane(); }

  static __device__ Real square(const Vector &y) {
    Real sum = 0;
    SKF_FOR_SLOTS (OWN) sum += squared(y[slot]);
    return warp_sum<T::LANES>(sum);
  }

  /* y = R^-1 y, or R^-H y. For the latter, y may be known to be zero before entry `first`. */
  template <bool ADJOINT> __device__ __forceinline__ void solve(Vector &y, int first = 0) const {
    sweep<ADJOINT>(first, [&](int pivot_slot, int j, auto subtract) {
      subtract(y, T::from_lane(y[pivot_slot] * reciprocals[pivot_slot], j));
    });
    SKF_FOR_SLOTS (OWN) y[slot] = y[slot] * reciprocals[slot];
  }

  /* For unit columns, the largest singular value by power steps, and the condition number by
   * inverse iteration as well. Both are from below. The latter is not finite if R is singular. */
  __device__ __forceinline__ void estimate(bool closely, Real &largest, Real &condition) const {
    Vector solved = {}, product;
    Real lengths[OWN], shrinks[OWN], pushes[OWN];
    SKF_FOR_SLOTS (OWN) {
      Real start = index(slot) < n ? (Real)skf_start_vector(index(slot)) : 0;
      shrinks[slot] = squares[slot] != 0 ? inverse_root(squares[slot]) : 0;
      lengths[slot] = squares[slot] * shrinks[slot];
      pushes[slot] = start * lengths[slot];
      product[slot] = make_number<Number>(start);
    }
    /* The start takes its signs on the way, so that the solution grows. */
    solve_and_multiply<true>(solved, product, [&](int slot) {
      return solved[slot] + make_number<Number>(copysign(pushes[slot], real_part(solved[slot])));
    });
    scale(product, shrinks);
    Real growth = 1, inverse_growth = 1;
#pragma unroll 1
    for (int steps = closely ? 4 : 1; steps > 0; steps--) {
      scale(product, shrinks);
      solve_and_multiply<false>(solved, product, [&](int slot) { return solved[slot]; });
      scale(solved, lengths);
      normalise(solved);
      normalise(product);
      scale(solved, lengths);
      solve_and_multiply<true>(solved, product, [&](int slot) { return solved[slot]; });
      scale(product, shrinks);
      growth = max(square(product), Real(1));
      inverse_growth = square(solved);
    }
    largest = sqrt(growth);
    condition = largest * sqrt(inverse_growth);
  }

  /* The longest column over the shortest. */
  __device__ __forceinline__ Real spread() const {
    Real most = 0, least = INFINITY;
    SKF_FOR_SLOTS (OWN) {
      if (index(slot) >= n) continue;
      most = max(most, squares[slot]);
      least = min(least, squares[slot]);
    }
#pragma unroll 1
    for (int flip = 1; flip < T::LANES; flip *= 2) {
      most = max(most, T::from_lane(most, team.lane() ^ flip));
      least = min(least, T::from_lane(least, team.lane() ^ flip));
    }
    return sqrt(most) / sqrt(least);
  }

  /* The squared norms of the rows of R^-1. */
  __device__ __forceinline__ void inverse_rows(Real (&sums)[OWN]) const {
#pragma unroll 1
    for (int j = 0; j < most_n; j++) {
      Vector y;
      SKF_FOR_SLOTS (OWN) y[slot] = make_number<Number>(index(slot) == j ? 1 : 0);
      solve<true>(y, j);
      Real sum = square(y);
      SKF_FOR_SLOTS (OWN) sums[slot] = index(slot) == j ? sum : sums[slot];
    }
  }

private:
  const Number *columns[OWN];
  int heights[OWN];      /* entries above the diagonal */
  Real reciprocals[OWN]; /* of the diagonal; 0 for a zero column */

  __device__ Real diagonal(int slot) const {
    return index(slot) < n ? real_part(columns[slot][heights[slot]]) : 0;
  }

  static __device__ void scale(Vector &y, const Real (&factors)[OWN]) {
    SKF_FOR_SLOTS (OWN) y[slot] = y[slot] * factors[slot];
  }

  /* A vector whose square overflows becomes NaN. */
  static __device__ void normalise(Vector &y) {
    Real sum = square(y), factor = inverse_root(sum) + 0 * sum;
    SKF_FOR_SLOTS (OWN) y[slot] = y[slot] * factor;
  }

  /* In one sweep, solved = R^-1 solved and product = -R product, or with R^H. rest(slot) is what
   * is left of an entry of `solved` when its turn comes. */
  template <bool ADJOINT, class Rest>
  __device__ __forceinline__ void solve_and_multiply(Vector &solved, Vector &product,
                                                     Rest rest) const {
    Vector given;
    SKF_FOR_SLOTS (OWN) {
      given[slot] = product[slot];
      product[slot] = product[slot] * -diagonal(slot);
    }
    sweep<ADJOINT>(0, [&](int pivot_slot, int j, auto subtract) {
      Number known = T::from_lane(rest(pivot_slot) * reciprocals[pivot_slot], j);
      Number factor = T::from_lane(given[pivot_slot], j);
      subtract(solved, known);
      subtract(product, factor);
    });
    SKF_FOR_SLOTS (OWN) solved[slot] = rest(slot) * reciprocals[slot];
  }

  /* Visits the columns of R or R^H in the order of substitution. The visitor may call
   * subtract(y, factor), which takes a multiple of column j, less its diagonal, from y. */
  template <bool ADJOINT, class Visit>
  __device__ __forceinline__ void sweep(int first, Visit visit) const {
#pragma unroll
    for (int turn = 0; turn < OWN; turn++) {
      int pivot_slot = ADJOINT ? turn : OWN - 1 - turn;
      int low = max(first, pivot_slot * T::LANES), high = min(most_n, (pivot_slot + 1) * T::LANES);
      const Number *column = entries + packed(team.lane(), high - 1);
#pragma unroll 1
      for (int j = ADJOINT ? low : high - 1; ADJOINT ? j < high : j >= low; j += ADJOINT ? 1 : -1) {
        visit(pivot_slot, j, [&](Vector &y, Number factor) {
          SKF_FOR_SLOTS (OWN) {
            if (ADJOINT && slot >= pivot_slot && j < heights[slot])
              y[slot] = add_product(y[slot], conjugate(columns[slot][j]), -factor);
            if (!ADJOINT && slot <= pivot_slot && index(slot) < j && (T::TEAMS == 1 || j < n))
              y[slot] = add_product(y[slot], column[slot * T::LANES], -factor);
          }
        });
        column -= j;
      }
    }
  }
};

} // namespace
} // namespace skf
#endif
