/* Algebra on the bundle's triangles. Vectors of n entries are changed in place. */

/* Fills `lengths` and `reciprocals`, and leaves the squared lengths in `first`. */
INLINE void measure_columns(lanes_work *work, int parts) {
  vector *squares = work->first;
  for (int j = 0; j < work->width; j++) squares[j] = work->squares[j];
  for (int i = 0; i < work->n; i++) {
    const vector *row = triangle_row(work, i, parts);
    for (int j = i; j < work->width; j++) squares[j] += square_of(number_at(row, j, parts), parts);
    work->reciprocals[i] = 1 / row[i * parts];
    work->lengths[i] = root_of(squares[i]);
  }
}

/* y = R^-1 y, for the leading `size` columns. */
INLINE void divide_typed(const lanes_work *work, vector *y, int size, int parts) {
  for (int j = size - 1; j >= 0; j--) {
    number solved = times_real(number_at(y, j, parts), work->reciprocals[j]);
    const vector *entry = triangle_row(work, j, parts) + j * parts;
    set_number(y, j, solved, parts);
    for (int i = j - 1; i >= 0; i--) {
      entry -= (work->width - i - 1) * parts;
      set_number(y, i,
                 minus_times(number_at(y, i, parts), number_at(entry, 0, parts), solved, parts),
                 parts);
    }
  }
}

/* y = R^-H y */
INLINE void divide_adjoint_typed(const lanes_work *work, vector *y, int parts) {
  for (int i = 0; i < work->n; i++) {
    number solved = times_real(number_at(y, i, parts), work->reciprocals[i]);
    const vector *row = triangle_row(work, i, parts);
    set_number(y, i, solved, parts);
    for (int j = i + 1; j < work->n; j++)
      set_number(y, j,
                 minus_times(number_at(y, j, parts), conjugate_of(number_at(row, j, parts)), solved,
                             parts),
                 parts);
  }
}

SEPARATE void divide(const lanes_work *work, vector *y, int size) {
  WITH_CONSTANT_PARTS(work, divide_typed(work, y, size, parts));
}

SEPARATE void divide_adjoint(const lanes_work *work, vector *y) {
  WITH_CONSTANT_PARTS(work, divide_adjoint_typed(work, y, parts));
}

INLINE void times_diagonal(const lanes_work *work, const vector *diagonal, vector *y, int parts) {
  for (int j = 0; j < work->n; j++)
    set_number(y, j, times_real(number_at(y, j, parts), diagonal[j]), parts);
}

INLINE void set_start(const lanes_work *work, vector *y, int parts) {
  for (int j = 0; j < work->n; j++)
    set_number(y, j, real_number(splat(skf_start_vector(j))), parts);
}

/* Two more triangular solves of inverse iteration on `second`, which give the squared norm of the
 * inverse with unit columns, from below. One that overflows gives NaN or infinity. */
INLINE vector inverse_square(const lanes_work *work, int parts) {
  vector *y = work->second;
  divide(work, y, work->n);
  times_diagonal(work, work->lengths, y, parts);
  vector before = squares_of(y, work->n * parts);
  times_diagonal(work, work->lengths, y, parts);
  divide_adjoint(work, y);
  return squares_of(y, work->n * parts) / before;
}

/* The squared norm with unit columns, from below, by power steps. */
INLINE vector largest_square(const lanes_work *work, int parts) {
  const int steps = 4;
  vector *y = work->second, *z = work->third, *shrink = work->first, ratio = {0};
  int n = work->n;
  for (int j = 0; j < n; j++) shrink[j] = 1 / work->lengths[j];
  set_start(work, y, parts);
  for (int step = 0; step < steps; step++) {
    vector image = {0};
    for (int j = 0; j < n; j++) {
      set_number(z, j, times_real(number_at(y, j, parts), shrink[j]), parts);
      set_number(y, j, real_number((vector){0}), parts);
    }
    for (int i = 0; i < n; i++) {
      const vector *row = triangle_row(work, i, parts);
      number sum = real_number((vector){0});
      for (int j = i; j < n; j++)
        sum = plus_times(sum, number_at(row, j, parts), number_at(z, j, parts), parts);
      for (int j = i; j < n; j++)
        set_number(
            y, j,
            plus_times(number_at(y, j, parts), conjugate_of(number_at(row, j, parts)), sum, parts),
            parts);
      image += square_of(sum, parts);
    }
    times_diagonal(work, shrink, y, parts);
    ratio = squares_of(y, n * parts) / image;
  }
  return choose(ratio > 1, ratio, splat(1));
}

/* Of the condition numbers with unit columns. */
typedef struct {
  vector squared_bounds; /* quick, and on the high side */
  vector conditions;     /* closer, if the job wants them */
} estimates;

/* After measure_columns. It overwrites `first`. */
INLINE estimates estimate_typed(const lanes_work *work, int parts) {
  set_start(work, work->second, parts);
  times_diagonal(work, work->lengths, work->second, parts);
  divide_adjoint(work, work->second);
  estimates found = {.squared_bounds = inverse_square(work, parts) * work->n};
  if (!work->job->conditions) return found;
  vector inverse = {0};
  for (int step = 0; step < 2; step++) inverse = inverse_square(work, parts);
  found.conditions = root_of(choose(inverse > 1, inverse, splat(1)) * largest_square(work, parts));
  return found;
}

SEPARATE void estimate(const lanes_work *work, estimates *found) {
  WITH_CONSTANT_PARTS(work, *found = estimate_typed(work, parts));
}

/* The roots of the diagonal of (R^H R)^-1, in `first`. */
SEPARATE const vector *deviations_of(const lanes_work *work) {
  int parts = work->parts;
  vector *y = work->second, *sums = work->first;
  for (int j = 0; j < work->n; j++) {
    sums[j] = (vector){0};
    for (int i = 0; i <= j; i++) set_number(y, i, real_number(splat(i == j)), parts);
    divide(work, y, j + 1);
    for (int i = 0; i <= j; i++) sums[i] += square_of(number_at(y, i, parts), parts);
  }
  for (int j = 0; j < work->n; j++) sums[j] = root_of(sums[j]);
  return sums;
}
