/* A thread takes a point, and keeps its table in a column of shared memory, or of global memory if
 * that is too small. No thread reads another's column, and a warp's reads of the program agree. */
#ifndef SKF_CUDA_BASIS_CUH
#define SKF_CUDA_BASIS_CUH

#include "common/basis_draw.h"
#include "cuda/wrappers.cuh"

namespace skf {
namespace {

constexpr int BASIS_THREADS = 128;

template <bool spilled> struct Table {
  double *column;

  __device__ Table(void *spill, int entries) {
    int64_t block = (int64_t)blockIdx.y * gridDim.x + blockIdx.x;
    column = (spilled ? static_cast<double *>(spill) + block * entries * blockDim.x
                      : dynamic_shared<double>()) +
             threadIdx.x;
  }
  __device__ double &operator[](int entry) const { return column[entry * (int)blockDim.x]; }

  __device__ void fill(const skf_basis_program &program, skf_matrix points, int64_t row) const {
    double chain = 1;
    for (int input = 0; input < program.inputs; input++) {
      skf_axis axis = program.axes[input];
      const skf_recurrence *steps = program.steps + axis.first;
      double x = skf_real_entry(points, row, input), *factors = &(*this)[axis.first];
      int order = program.orders ? program.orders[input] : 0;
      if (program.outside && skf_is_outside(&axis, x)) atomicMax(program.outside, 1);
      if (order && program.waves) chain *= skf_wave_chain(&program, input, x);
      if (order && !program.waves)
        skf_fill_derivatives(&axis, steps, order, x, factors, blockDim.x);
      else
        skf_fill_factors(&axis, steps, x, factors, blockDim.x);
    }
    (*this)[0] = chain;
  }

  __device__ double wave(const skf_basis_program &program, int64_t term) const {
    const double *numbers = program.waves + term * (SKF_WAVE_FREQUENCIES + program.inputs);
    double turns = numbers[SKF_WAVE_PHASE];
    for (int input = 0; input < program.inputs; input++)
      turns += numbers[SKF_WAVE_FREQUENCIES + input] * (*this)[1 + input];
    return numbers[SKF_WAVE_AMPLITUDE] * (*this)[0] * skf_cos_turns(turns);
  }

  __device__ double times_shared(const skf_basis_program &program, int group, double value) const {
    int end = program.group[group + 1].first_shared;
    for (int at = program.group[group].first_shared; at < end; at++)
      value *= (*this)[__ldg(program.shared + at)];
    return value;
  }
};

/* The rows of the grid divide the groups among them. */
template <bool spilled>
__global__ void __launch_bounds__(BASIS_THREADS)
    evaluate_terms(skf_basis_program program, skf_matrix points, const double *factors, bool add,
                   skf_matrix to, void *spill) {
  Table<spilled> table(spill, program.entries);
  for (int64_t row = grid_thread(); row < points.rows; row += grid_threads()) {
    table.fill(program, points, row);
    double factor = factors ? factors[row] : 1;
    auto write = [&](int64_t col, double value) {
      double *entry = static_cast<double *>(to.data) + col * to.ld + row;
      *entry = add ? *entry + value : value;
    };
    for (int group = (int)blockIdx.y; group < program.groups; group += (int)gridDim.y) {
      if (program.waves) {
        write(group, factor * table.wave(program, group));
        continue;
      }
      double product = table.times_shared(program, group, factor);
      int end = program.group[group + 1].first_member;
      for (int at = program.group[group].first_member; at < end; at++) {
        skf_group_member member = program.members[at];
        write(member.column, product * table[member.entry]);
      }
    }
  }
}

template <bool spilled>
__global__ void __launch_bounds__(BASIS_THREADS)
    combine_terms(skf_basis_program program, skf_matrix points, skf_matrix coefficients,
                  bool squared, skf_real_columns to, void *spill) {
  Table<spilled> table(spill, program.entries);
  for (int64_t row = grid_thread(); row < points.rows; row += grid_threads()) {
    table.fill(program, points, row);
    for (int entry = 0; squared && entry < program.entries; entry++) table[entry] *= table[entry];
    for (int64_t col = 0; col < coefficients.cols; col++) {
      const double *column = static_cast<const double *>(coefficients.data) + col * coefficients.ld;
      double total = 0;
      for (int group = 0; group < program.groups; group++) {
        if (program.waves) {
          total += __ldg(column + group) * table.wave(program, group);
          continue;
        }
        double part = 0;
        int end = program.group[group + 1].first_member;
        for (int at = program.group[group].first_member; at < end; at++) {
          skf_group_member member = program.members[at];
          part += __ldg(column + member.column) * table[member.entry];
        }
        total += table.times_shared(program, group, part);
      }
      skf_put_real(to, skf_real_place(to, row, col), total);
    }
  }
}

/* Neighbouring threads write neighbouring outputs. */
__global__ void store_columns(skf_matrix from, skf_real_columns to) {
  bool along_rows = to.output_step < to.row_step;
  for (int64_t i = grid_thread(); i < from.rows * from.cols; i += grid_threads()) {
    int64_t row = along_rows ? i / from.cols : i % from.rows;
    int64_t col = along_rows ? i % from.cols : i / from.rows;
    skf_put_real(to, skf_real_place(to, row, col), skf_real_entry(from, row, col));
  }
}

__device__ double draw_coordinate(const skf_point_job &job, int64_t point, int input, int k,
                                  double uniform) {
  double t;
  for (uint32_t attempt = 0;; attempt++) {
    int32_t cap = skf_propose(&job, input, k, uniform, &t);
    if (cap < 0) break;
    uint4 words =
        random_words(job.seed, point, skf_rejection_draw(input, attempt), SKF_PURPOSE_REJECTION);
    if (skf_accept(&job, input, k, cap, skf_uniform_from(words.x, words.y), &t)) break;
    uniform = skf_uniform_from(words.z, words.w);
  }
  return skf_in_own_units(&job.axes[input], &job.laws[input], t);
}

__global__ void __launch_bounds__(BASIS_THREADS) draw_rows(skf_point_job job, skf_matrix points) {
  for (int64_t row = grid_thread(); row < points.rows; row += grid_threads()) {
    int64_t point = job.first + row;
    uint4 words = random_words(job.seed, point, 0, SKF_PURPOSE_POINTS);
    int32_t at = 0, end = 0;
    if (job.rule == SKF_DRAW_FROM_TERMS) {
      int32_t term = skf_pick_term(&job, skf_uniform_from(words.x, words.y));
      at = job.starts[term];
      end = job.starts[term + 1];
    }
    for (int input = 0; input < job.inputs; input++) {
      if (input % 2) words = random_words(job.seed, point, (input + 1) / 2, SKF_PURPOSE_POINTS);
      double uniform =
          input % 2 ? skf_uniform_from(words.x, words.y) : skf_uniform_from(words.z, words.w);
      int k = 0;
      if (at < end && job.input_of[job.factors[at]] == input)
        k = job.factors[at++] - job.axes[input].first + 1;
      *static_cast<double *>(skf_address(points, row, input)) =
          draw_coordinate(job, point, input, k, uniform);
    }
  }
}

} // namespace
} // namespace skf
#endif
