/* The steps of recovery: choosing the largest entries, working with supports, and the nonlinear
 * maps of the model classes.
 *
 * Matrices are work matrices (see backend.h), unless an operation says otherwise. As in vectors.h,
 * every pointer is to the back end's memory, and no operation waits for the device. A matrix that
 * serves several members gives each of them `joint` neighbouring columns. */
#ifndef SKF_SELECTION_H
#define SKF_SELECTION_H

#include <sketchfit/recover.h>

#include "common/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `length` indices for each member, `pitch` apart. NULL `indices` stands for no lists. */
typedef struct {
  int64_t *indices;
  int64_t length, pitch;
} skf_lists;

/* Keeps the `keep` >= 1 largest items of each member; of equals, the first. An item is `width`
 * neighbouring rows of `values`, and its size is their sum of squares, with NaN as 0.
 *
 * A row's name is its entry in `names`, or with no such lists its number plus `first_name`. */
typedef struct {
  skf_matrix values;
  int64_t joint, width, keep;
  skf_lists names;
  int64_t first_name;
  const double *factors; /* by name: each row counts this many times its size. NULL: ones */
  skf_lists forced;      /* the names of items that are kept in any case; not with `names` */
  skf_lists chosen;      /* output: the names of the rows kept, in their order */
} skf_choice;

/* Column to_columns[i] of `to` = column from_columns[i] of `from`, for i below `count`, where NULL
 * stands for i itself. `from` may have any layout. Bits are copied as they are, except that
 * the CPU widens a `from` in single precision. */
typedef struct {
  skf_matrix from, to;
  const int64_t *from_columns, *to_columns;
  int64_t count;
} skf_move;

/* Small problems side by side, in matrices with no gaps. Each member has x.rows columns of `a`, and
 * `joint` columns of x and of b, unless all share the only ones. */
typedef struct {
  skf_matrix a, b, x;
  int64_t joint;
  double ridge;
  int32_t *statuses;      /* output, for each member */
  double *residual_norms; /* optional output, for each column of x */
  double *conditions;     /* optional output, for each member */
} skf_fits;

/* residual = b - a x for each member, whose `a` has x.rows neighbouring columns. */
typedef struct {
  skf_matrix a, x, b, residual;
  int64_t joint;
} skf_misfit;

/* Writes each member's values to the rows of `to` that its list names, passing over negative
 * indices, and leaves the other rows alone. `to` has any layout and dtype. Values with NULL data
 * are ones. */
typedef struct {
  skf_matrix values, to;
  skf_lists rows;
  int64_t joint;
} skf_placing;

/* For a real column of `points` t, and real frequencies f. */
typedef enum {
  /* to[i, j] = weights[i] exp(i (first + j spacing) t[i]); weights with NULL data are ones */
  SKF_WAVES_GRID,
  /* `parameters` holds a frequency and a complex amplitude for each tone, in three real numbers.
   * Column 0 of `to` is the sum of the tones, and column 1 + j its derivative by parameter j. */
  SKF_WAVES_TONES
} skf_waves_kind;

typedef struct {
  skf_waves_kind kind;
  skf_matrix points, weights, parameters, to;
  double first, spacing;
} skf_waves;

typedef struct skf_selection_ops {
  skf_status (*choose)(skf_device_state *state, const skf_choice *choice);
  skf_status (*move)(skf_device_state *state, const skf_move *move);
  skf_status (*misfit)(skf_device_state *state, const skf_misfit *misfit);
  /* Optional, for members within the batch kernels' limits: `move` of the columns of fits->a that
   * `columns` lists, solve_batch on those, and `misfit` unless `residual` has NULL data. Each
   * member stays in one core's cache throughout. */
  skf_status (*fit_columns)(skf_device_state *state, const skf_fits *fits, const int64_t *columns,
                            skf_matrix residual);
  skf_status (*place)(skf_device_state *state, const skf_placing *placing);
  /* Moves each entry of one column `threshold` towards zero, but not past it. */
  skf_status (*shrink)(skf_device_state *state, double threshold, skf_matrix column);
  /* Gram-Schmidt, twice over, on at most m.rows columns whose squares are in range. A column that
   * depends on the earlier ones gives way to an arbitrary one. */
  skf_status (*orthonormalise)(skf_device_state *state, skf_matrix m);
  /* Column 0 of real `m` becomes the activation of itself plus `bias`, which may be NULL. The other
   * columns are its derivatives, and follow by the chain rule. */
  skf_status (*activate)(skf_device_state *state, skf_activation activation, const double *bias,
                         skf_matrix m);
  skf_status (*waves)(skf_device_state *state, const skf_waves *waves);
} skf_selection_ops;

/* Gram-Schmidt has left only rounding once a column's square has shrunk by this factor. */
#define SKF_DEPENDENT_SQUARE 1e-28

/* ---- The parts of those operations that both back ends share. */

SKF_INLINE double *skf_work_entry(skf_matrix m, int64_t row, int64_t col) {
  return (double *)m.data + (col * m.ld + row) * skf_parts(m.dtype);
}

/* Each member has `cols` neighbouring columns of `m`, or all of them if there are no more. */
SKF_INLINE skf_batch skf_side_by_side(skf_matrix m, int64_t cols) {
  skf_batch batch = {m.data, m.rows,  cols,    m.cols > cols ? cols * m.ld : 0, 1, m.ld, NULL,
                     NULL,   m.dtype, m.memory};
  return batch;
}

/* As a job for the batch kernels, whose other fields the caller has made zero. */
SKF_INLINE void skf_describe_fits(const skf_fits *fits, int64_t most_width, skf_batch_job *job) {
  job->count = fits->x.cols / fits->joint;
  job->most_rows = SKF_BATCH_MOST_ROWS;
  job->most_width = most_width;
  job->a = skf_side_by_side(fits->a, fits->x.rows);
  job->b = skf_side_by_side(fits->b, fits->joint);
  job->x = skf_side_by_side(fits->x, fits->joint);
  job->ridge = fits->ridge;
  job->statuses = fits->statuses;
  job->residual_norms = fits->residual_norms;
  job->conditions = fits->conditions;
}

SKF_INLINE int64_t skf_row_name(const skf_choice *choice, int64_t member, int64_t row) {
  if (!choice->names.indices) return choice->first_name + row;
  return choice->names.indices[member * choice->names.pitch + row];
}

SKF_INLINE double skf_item_size(const skf_choice *choice, int64_t member, int64_t item) {
  double sum = 0;
  for (int64_t row = item * choice->width; row < (item + 1) * choice->width; row++) {
    double factor = choice->factors ? choice->factors[skf_row_name(choice, member, row)] : 1;
    for (int64_t col = member * choice->joint; col < (member + 1) * choice->joint; col++)
      for (int64_t part = 0; part < skf_parts(choice->values.dtype); part++) {
        double value = factor * skf_work_entry(choice->values, row, col)[part];
        sum += value * value;
      }
  }
  return sum > 0 ? sum : 0;
}

/* The item that is a member's forced item number `at`. */
SKF_INLINE int64_t skf_forced_item(const skf_choice *choice, int64_t member, int64_t at) {
  int64_t name = choice->forced.indices[member * choice->forced.pitch + at * choice->width];
  return (name - choice->first_name) / choice->width;
}

SKF_INLINE void skf_write_chosen(const skf_choice *choice, int64_t member, int64_t slot,
                                 int64_t item) {
  int64_t *to = choice->chosen.indices + member * choice->chosen.pitch + slot * choice->width;
  for (int64_t row = 0; row < choice->width; row++)
    to[row] = skf_row_name(choice, member, item * choice->width + row);
}

SKF_INLINE void skf_place_entry(const skf_placing *placing, int64_t at, int64_t col) {
  int64_t row = placing->rows.indices[col / placing->joint * placing->rows.pitch + at];
  if (row < 0) return;
  for (int64_t part = 0; part < skf_parts(placing->to.dtype); part++) {
    double value = placing->values.data ? skf_work_entry(placing->values, at, col)[part] : !part;
    skf_write_real(skf_address(placing->to, row, col), part, placing->to.dtype, value);
  }
}

/* NaN stays NaN. */
SKF_INLINE void skf_shrink_entry(double threshold, double *entry, int64_t parts) {
  if (parts == 1) {
    double excess = fabs(*entry) - threshold;
    *entry = excess <= 0 ? 0 : copysign(excess, *entry);
    return;
  }
  double square = entry[0] * entry[0] + entry[1] * entry[1];
  double factor = square <= threshold * threshold ? 0 : 1 - threshold / sqrt(square);
  entry[0] *= factor;
  entry[1] *= factor;
}

SKF_INLINE void skf_activate_row(skf_activation activation, const double *bias, skf_matrix m,
                                 int64_t row) {
  double value = *skf_work_entry(m, row, 0) + (bias ? bias[row] : 0), slope = 1;
  if (activation == SKF_ACTIVATION_TANH) {
    value = tanh(value);
    slope = 1 - value * value;
  } else if (activation == SKF_ACTIVATION_SIGMOID) {
    value = 1 / (1 + exp(-value));
    slope = value * (1 - value);
  } else if (activation != SKF_ACTIVATION_NONE && value < 0) {
    slope = activation == SKF_ACTIVATION_RELU ? 0 : 0.2;
    value *= slope;
  }
  *skf_work_entry(m, row, 0) = value;
  for (int64_t col = 1; col < m.cols; col++) *skf_work_entry(m, row, col) *= slope;
}

/* to = (real + i imaginary) factor */
SKF_INLINE void skf_write_product(double real, double imaginary, const double *factor, double *to) {
  to[0] = real * factor[0] - imaginary * factor[1];
  to[1] = real * factor[1] + imaginary * factor[0];
}

SKF_INLINE void skf_waves_row(const skf_waves *waves, int64_t row) {
  const double one[2] = {1, 0}, *parameters = (const double *)waves->parameters.data;
  double point = *skf_work_entry(waves->points, row, 0), sum[2] = {0, 0};
  bool grid = waves->kind == SKF_WAVES_GRID;
  for (int64_t j = 0; j < (grid ? waves->to.cols : waves->parameters.rows / 3); j++) {
    double angle = point * (grid ? waves->first + (double)j * waves->spacing : parameters[3 * j]);
    double wave[2] = {cos(angle), sin(angle)}, tone[2];
    if (grid) {
      const double *weight = waves->weights.data ? skf_work_entry(waves->weights, row, 0) : one;
      skf_write_product(wave[0], wave[1], weight, skf_work_entry(waves->to, row, j));
      continue;
    }
    skf_write_product(parameters[3 * j + 1], parameters[3 * j + 2], wave, tone);
    sum[0] += tone[0];
    sum[1] += tone[1];
    if (waves->to.cols == 1) continue;
    skf_write_product(0, point, tone, skf_work_entry(waves->to, row, 3 * j + 1));
    skf_write_product(1, 0, wave, skf_work_entry(waves->to, row, 3 * j + 2));
    skf_write_product(0, 1, wave, skf_work_entry(waves->to, row, 3 * j + 3));
  }
  if (!grid) skf_write_product(1, 0, sum, skf_work_entry(waves->to, row, 0));
}

#ifdef __cplusplus
}
#endif
#endif
