/* Sizes and single entries of stacks of any dtype, on the CPU and the GPU alike. */
#ifndef BENCH_ENTRIES_H
#define BENCH_ENTRIES_H

#include <math.h>

#include "devices/device.h"

typedef struct {
  double real, imaginary;
} bench_number;

typedef struct {
  int64_t member, row, col;
} bench_place;

/* Real numbers in one entry. */
BENCH_INLINE int bench_parts(skf_dtype dtype) {
  return dtype == SKF_COMPLEX128 || dtype == SKF_COMPLEX64 ? 2 : 1;
}

BENCH_INLINE bool bench_is_single(skf_dtype dtype) {
  return dtype == SKF_FLOAT32 || dtype == SKF_COMPLEX64;
}

BENCH_INLINE int64_t bench_entries(bench_stack stack) {
  return stack.count * stack.rows * stack.cols;
}

BENCH_INLINE size_t bench_member_bytes(bench_stack stack) {
  return (size_t)stack.rows * stack.cols * bench_parts(stack.dtype) *
         (bench_is_single(stack.dtype) ? sizeof(float) : sizeof(double));
}

BENCH_INLINE size_t bench_bytes(bench_stack stack) {
  return stack.count * bench_member_bytes(stack);
}

BENCH_INLINE void *bench_member(bench_stack stack, int64_t member) {
  return (char *)stack.data + (stack.count > 1 ? member * bench_member_bytes(stack) : 0);
}

/* Whether gemv can form this product. It cannot conjugate its vector. */
BENCH_INLINE bool bench_is_gemv(bench_form form, bench_stack product) {
  return product.cols == 1 && (form != BENCH_RIGHT_ADJOINT || bench_parts(product.dtype) == 1);
}

BENCH_INLINE int64_t bench_index(bench_stack stack, bench_place place) {
  if (stack.layout == SKF_ROW_MAJOR)
    return (place.member * stack.rows + place.row) * stack.cols + place.col;
  return (place.member * stack.cols + place.col) * stack.rows + place.row;
}

/* The inverse of bench_index. */
BENCH_INLINE bench_place bench_place_of(bench_stack stack, int64_t index) {
  bool by_rows = stack.layout == SKF_ROW_MAJOR;
  int64_t length = by_rows ? stack.cols : stack.rows;
  int64_t lines = by_rows ? stack.rows : stack.cols;
  int64_t along = index % length, line = index / length, member = 0;
  if (line >= lines) {
    member = line / lines;
    line %= lines;
  }
  bench_place place = {member, by_rows ? line : along, by_rows ? along : line};
  return place;
}

BENCH_INLINE bench_number bench_load(bench_stack stack, int64_t index) {
  int parts = bench_parts(stack.dtype);
  double values[2] = {0, 0};
  for (int part = 0; part < parts; part++)
    values[part] = bench_is_single(stack.dtype) ? ((float *)stack.data)[index * parts + part]
                                                : ((double *)stack.data)[index * parts + part];
  bench_number number = {values[0], values[1]};
  return number;
}

BENCH_INLINE void bench_store(bench_stack stack, int64_t index, double real, double imaginary) {
  int parts = bench_parts(stack.dtype);
  for (int part = 0; part < parts; part++) {
    double value = part ? imaginary : real;
    if (bench_is_single(stack.dtype))
      ((float *)stack.data)[index * parts + part] = (float)value;
    else
      ((double *)stack.data)[index * parts + part] = value;
  }
}

BENCH_INLINE double bench_wave_angle(bench_wave wave, int64_t row, int64_t rows) {
  int64_t phase = row * wave.frequency % rows;
  return 2 * M_PI * (double)(2 * phase > rows ? phase - rows : phase) / rows;
}

/* Columns of the Hartley matrix (cos + sin) or, if complex, of the Fourier matrix. Those of
 * different frequencies are orthogonal at any number of rows. */
BENCH_INLINE void bench_fill_entry(bench_waves waves, bench_stack to, int64_t index) {
  bench_place place = bench_place_of(to, index);
  bench_wave wave = waves.columns[place.col];
  if (waves.row_factors) wave.size *= waves.row_factors[place.member * to.rows + place.row];
  if (waves.deficient && waves.deficient[place.member] && place.col == to.cols - 1) wave.size = 0;
  double angle = bench_wave_angle(wave, place.row, to.rows);
  double cosine = wave.size * cos(angle), sine = wave.size * sin(angle);
  bench_store(to, index, bench_parts(to.dtype) == 2 ? cosine : cosine + sine, sine);
}

BENCH_INLINE void bench_rearrange_entry(bench_stack from, bench_stack to, int64_t index) {
  bench_number number = bench_load(from, index);
  bench_store(to, bench_index(to, bench_place_of(from, index)), number.real, number.imaginary);
}

/* Number `index` of the SplitMix64 sequence, in [0, 1). */
BENCH_INLINE double bench_uniform(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

BENCH_INLINE void bench_gather_row(const bench_gathering *job, int64_t member, int64_t place) {
  int64_t count = job->to_a.rows, cols = job->a.cols, position = member * count + place;
  int64_t row = job->rows[position];
  bool by_rows = job->a.layout == SKF_ROW_MAJOR;
  const double *from = (const double *)job->a.data + (by_rows ? row * cols : row);
  double *to = (double *)job->to_a.data + member * count * cols + place;
  double root = sqrt(job->weights[position]);
  int64_t step = by_rows ? 1 : job->a.rows;
  for (int64_t col = 0; col < cols; col++) to[col * count] = root * from[col * step];
  ((double *)job->to_b.data)[position] = root * ((const double *)job->b.data)[row];
}

#endif
