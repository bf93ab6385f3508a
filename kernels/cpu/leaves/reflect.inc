/* Householder reflections, one column at a time. `parts` is 2 for complex columns, and otherwise 1.
 * A reflection is I - v v^H / half_square, where v is zero above its head, and is not normalised.
 */

typedef struct {
  vector first[2], head[2]; /* v in the step that has the head: the rest of it, and the head */
  double head_parts[2], gain;
  const vector *below[2]; /* v in the later steps */
  int64_t row, step, end_step;
} mirror;

enum { LONGEST_CHAIN = 128 }; /* of additions: repeated values bias long ones */

/* Applies it to `width` real columns. */
INLINE void mirror_group(const mirror *v, skf_tile columns, int parts, int width) {
  double amounts[SKF_GROUP] = {0};
  for (int64_t step = v->step; step < v->end_step;) {
    vector sums[SKF_GROUP] = {0};
    for (int64_t end = skf_min(step + LONGEST_CHAIN, v->end_step); step < end; step++) {
      vector real = step == v->step ? v->first[0] : v->below[0][step];
      vector imaginary = step == v->step ? v->first[parts - 1] : v->below[parts - 1][step];
      UNROLLED for (int col = 0; col < width; col++) {
        sums[col] += real * column_of(columns, col)[step];
        if (parts == 2 && col % 2 == 0) sums[col] += imaginary * column_of(columns, col + 1)[step];
        if (parts == 2 && col % 2 == 1) sums[col] -= imaginary * column_of(columns, col - 1)[step];
      }
    }
    add_group(sums, amounts, false);
  }
  const double *row = columns.data + v->row;
  UNROLLED for (int col = 0; col < width; col++) {
    amounts[col] += v->head_parts[0] * row[col * columns.ld];
    if (parts == 2)
      amounts[col] += (col % 2 ? -1 : 1) * v->head_parts[1] * row[(col ^ 1) * columns.ld];
    amounts[col] *= v->gain;
  }
  for (int64_t step = v->step; step < v->end_step; step++) {
    vector real = step == v->step ? v->head[0] : v->below[0][step];
    vector imaginary = step == v->step ? v->head[parts - 1] : v->below[parts - 1][step];
    UNROLLED for (int col = 0; col < width; col++) {
      vector entries = column_of(columns, col)[step] - amounts[col] * real;
      if (parts == 2) entries += (col % 2 ? -1 : 1) * amounts[col ^ 1] * imaginary;
      column_of(columns, col)[step] = entries;
    }
  }
}

INLINE vector_bits lane_numbers(void) {
  vector_bits numbers;
  UNROLLED for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
  return numbers;
}

/* Reads the part of v below its head, and returns its squared length. */
INLINE double open_mirror(skf_tile column, int parts, mirror *v) {
  vector total = {0};
  UNROLLED for (int part = 0; part < parts; part++) {
    const vector *below = v->below[part] = column_of(column, part);
    v->first[part] = (vector)((vector_bits)below[v->step] & (lane_numbers() > v->row % LANES));
    total += v->first[part] * v->first[part];
    for (int64_t step = v->step + 1; step < v->end_step;) {
      vector sum = {0};
      for (int64_t end = skf_min(step + LONGEST_CHAIN, v->end_step); step < end; step++)
        sum += below[step] * below[step];
      total += sum;
    }
  }
  return sum_of_lanes(total);
}

/* Brings the largest entry from `row` on near 1, by a power of two, and returns the inverse of
 * that. Returns 0 instead if there is nothing below `row`. */
static double rescale_column(skf_tile column, int64_t row) {
  double below = 0, head = 0;
  for (int64_t part = 0; part < column.cols; part++) {
    const double *entries = column.data + part * column.ld;
    head = fmax(head, fabs(entries[row]));
    for (int64_t i = row + 1; i < column.rows; i++)
      if (fabs(entries[i]) > below) below = fabs(entries[i]);
  }
  if (below == 0) return 0;
  double unit = ldexp(1, (int)skf_min(skf_max(ilogb(fmax(head, below)), -1000), 1000));
  for (int64_t part = 0; part < column.cols; part++)
    for (int64_t i = row; i < column.rows; i++) column.data[i + part * column.ld] *= 1 / unit;
  return unit;
}

/* Returns a number's absolute value, and divides it by that. 0 becomes 1. */
INLINE double take_phase(double number[2], int parts) {
  double size = fabs(number[0]);
  if (parts == 1 || number[1] == 0) {
    number[0] = copysign(1, number[0]);
    return size;
  }
  double largest = fabs(number[1]) > size ? fabs(number[1]) : size;
  double real = number[0] / largest, imaginary = number[1] / largest;
  double length = sqrt(real * real + imaginary * imaginary);
  number[0] = real / length;
  number[1] = imaginary / length;
  return largest * length;
}

INLINE void mirror_column(skf_tile tile, int64_t row, skf_reflector *found, int parts) {
  const double least = 0x1p-400, most = 0x1p400;
  mirror v = {.row = row, .step = row / LANES, .end_step = skf_ceil_div(tile.rows, LANES)};
  skf_tile column = skf_tile_columns(tile, 0, parts);
  double *entry = tile.data + row;
  double squares = open_mirror(column, parts, &v), unit = 1;
  double rough_size = fabs(entry[0]) + fabs(entry[(parts - 1) * tile.ld]);
  if (!(squares >= least && squares + rough_size * rough_size <= most)) {
    unit = rescale_column(column, row);
    squares = open_mirror(column, parts, &v);
  }
  double phase[2] = {entry[0], parts == 2 ? entry[tile.ld] : 0};
  double size = take_phase(phase, parts);
  if (unit == 0) {
    *found = (skf_reflector){.half_square = 1, .diagonal = size, .phase = {phase[0], phase[1]}};
    return;
  }
  double length = sqrt(size * size + squares);
  *found = (skf_reflector){.head = {phase[0] * (size + length), phase[1] * (size + length)},
                           .half_square = length * (size + length),
                           .diagonal = length * unit,
                           .phase = {-phase[0], -phase[1]}};
  v.gain = 1 / found->half_square;
  UNROLLED for (int part = 0; part < parts; part++) {
    v.head_parts[part] = found->head[part];
    vector_bits everywhere = (vector_bits)(found->head[part] - (vector){0});
    v.head[part] = v.first[part] + (vector)(everywhere & (lane_numbers() == row % LANES));
  }
  int64_t col = parts;
  for (; col + SKF_GROUP <= tile.cols; col += SKF_GROUP)
    mirror_group(&v, skf_tile_columns(tile, col, SKF_GROUP), parts, SKF_GROUP);
  if (col + 2 <= tile.cols) mirror_group(&v, skf_tile_columns(tile, col, 2), parts, 2);
  if (parts == 1 && (tile.cols - col) % 2)
    mirror_group(&v, skf_tile_columns(tile, tile.cols - 1, 1), parts, 1);
}

static void reflect(skf_tile tile, int64_t row, int64_t count, bool is_complex,
                    skf_reflector *found) {
  for (int64_t j = 0; j < count; j++) {
    skf_tile rest = skf_tile_columns(tile, j << is_complex, tile.cols - (j << is_complex));
    if (is_complex)
      mirror_column(rest, row + j, found + j, 2);
    else
      mirror_column(rest, row + j, found + j, 1);
  }
}
