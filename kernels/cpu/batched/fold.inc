/* Folds chunks into triangles, by the reflections of careful_reflect. They are taken in pairs,
 * since stores would otherwise outnumber what the processor can do beside its multiplications: one
 * sweep down a block of columns applies a pair, and takes the inner products that the next pair
 * needs. */

typedef struct {
  vector excess; /* of the new diagonal entry over the old */
  vector over_norm, over_sum;
} reflection;

/* `tail` is the squared norm of the chunk's pivot column. A tail of 0 changes nothing. */
INLINE reflection reflection_for(vector *diagonal, vector tail) {
  vector square = *diagonal * *diagonal + tail, norm = root_of(square), sum = norm + *diagonal;
  vector_bits negligible = square < SKF_NEGLIGIBLE_SQUARE;
  vector over_both = choose(negligible, (vector){0}, 1 / (norm * sum));
  *diagonal = choose(negligible, *diagonal, norm);
  return (reflection){tail * (over_both * norm), over_both * sum, over_both * norm};
}

/* Updates an entry of the triangle, and returns the multiple of the pivot column to subtract. */
INLINE number reflect_top(reflection step, number dot, number *top) {
  number before = *top;
  *top = sum_of(before, times_real(sum_of(dot, times_real(before, -step.excess)), step.over_norm));
  return times_real(sum_of(before, *top), step.over_sum);
}

INLINE void set_lane_value(vector *entry, int lane, vector value) {
  if (lane == ACROSS)
    *entry = value;
  else
    (*entry)[lane] = value[0];
}

/* Two pivot columns and their reflections. After an odd last column, the second does nothing. */
typedef struct {
  const vector *columns[2];
  vector *rows[2]; /* of the triangle */
  reflection steps[2];
  number cross; /* the second column's inner product with the first */
} pair;

/* What is the same for all the sweeps of a chunk. */
typedef struct {
  lanes_work *work;
  int lane, height;
} sweeping;

INLINE number reflect_entry(reflection step, number dot, vector *entry, int lane, int parts) {
  number top = {lane_value(entry, lane), lane_value(entry + parts - 1, lane)};
  number factor = reflect_top(step, dot, &top);
  set_lane_value(entry, lane, top.real);
  if (parts == 2) set_lane_value(entry + 1, lane, top.imaginary);
  return factor;
}

INLINE number whole_sum(number sum, int lane) {
  return lane == ACROSS ? sum : (number){total_of(sum.real), total_of(sum.imaginary)};
}

enum { MOST_COLUMNS = LANES == 8 ? 4 : 2 }; /* real ones in a block, for the registers there are */

/* Applies `applied`, unless it is NULL, to `cols` columns. Their inner products with its columns
 * are in `first` and `second`, and are replaced by those with the columns of `next`, or if that is
 * NULL, with the block's own first column. */
INLINE void sweep(sweeping now, const pair *applied, const pair *next, int first, int cols,
                  int parts) {
  const int products = next ? 2 : 1;
  lanes_work *work = now.work;
  int64_t pitch = work->pitch;
  vector *dots[2] = {work->first, work->second}, *block = work->chunk + first * pitch;
  number factors[MOST_COLUMNS][2] = {0}, sums[MOST_COLUMNS][2] = {0};
  UNROLLED for (int c = 0; c < cols; c++) {
    if (!applied) break;
    int at = (first + c) * parts;
    number dot = number_at(dots[0], first + c, parts);
    factors[c][0] = reflect_entry(applied->steps[0], dot, applied->rows[0] + at, now.lane, parts);
    dot = minus_times(number_at(dots[1], first + c, parts), factors[c][0], applied->cross, parts);
    factors[c][1] = reflect_entry(applied->steps[1], dot, applied->rows[1] + at, now.lane, parts);
  }
  const vector *pivots[2] = {applied ? applied->columns[0] : NULL,
                             applied ? applied->columns[1] : NULL};
  const vector *others[2] = {next ? next->columns[0] : NULL, next ? next->columns[1] : NULL};
  /* Bytes for each row: about a line for every eight cycles of arithmetic, as memory can deliver.
   */
  int64_t pace = skf_min(cols * parts * parts * (products + (applied ? 2 : 0)) * LANES, SKF_LINE);
  const char *coming = take_bytes(work, now.height * pace);
  for (int i = 0; i < now.height; i++) {
    number v[2] = {0}, u[2] = {0};
    __builtin_prefetch(coming + i * pace, 0, 2);
    UNROLLED for (int which = 0; which < 2; which++) {
      if (applied) v[which] = number_at(pivots[which], i, parts);
      if (products == 2) u[which] = conjugate_of(number_at(others[which], i, parts));
    }
    UNROLLED for (int c = 0; c < cols; c++) {
      number entry = number_at(block + c * pitch, i, parts);
      if (applied) {
        entry =
            minus_times(minus_times(entry, factors[c][0], v[0], parts), factors[c][1], v[1], parts);
        set_number(block + c * pitch, i, entry, parts);
      }
      if (products == 1 && c == 0) u[0] = conjugate_of(entry);
      UNROLLED for (int which = 0; which < products; which++) sums[c][which] =
          plus_times(sums[c][which], u[which], entry, parts);
    }
  }
  UNROLLED for (int c = 0; c < cols; c++) UNROLLED for (int which = 0; which < products; which++)
      set_number(dots[which], first + c, whole_sum(sums[c][which], now.lane), parts);
}

INLINE reflection reflect_diagonal(sweeping now, vector *entry, vector tail) {
  vector diagonal = lane_value(entry, now.lane);
  reflection step = reflection_for(&diagonal, tail);
  set_lane_value(entry, now.lane, diagonal);
  return step;
}

/* Finds the pair for columns `pivot` and the next, which the earlier pairs have been applied to. */
INLINE void find_pair(sweeping now, int pivot, pair *found, int parts) {
  lanes_work *work = now.work;
  vector *first = work->chunk + pivot * work->pitch, *second = first + work->pitch;
  vector *row = triangle_row(work, pivot, parts);
  reflection step = reflect_diagonal(now, row + pivot * parts, work->first[pivot * parts]);
  *found = (pair){.columns = {first, first}, .rows = {row, work->third}, .steps = {step}};
  if (pivot + 1 == work->n) {
    for (int j = work->n * parts; j < work->width * parts; j++) work->third[j] = (vector){0};
    return;
  }
  number factor = reflect_entry(step, number_at(work->first, pivot + 1, parts),
                                row + (pivot + 1) * parts, now.lane, parts);
  number cross = {0};
  vector tail = {0};
  for (int i = 0; i < now.height; i++) {
    number v = number_at(first, i, parts);
    number entry = minus_times(number_at(second, i, parts), factor, v, parts);
    set_number(second, i, entry, parts);
    tail += square_of(entry, parts);
    cross = plus_times(cross, conjugate_of(entry), v, parts);
  }
  found->columns[1] = second;
  found->rows[1] = triangle_row(work, pivot + 1, parts);
  found->cross = whole_sum(cross, now.lane);
  found->steps[1] = reflect_diagonal(now, found->rows[1] + (pivot + 1) * parts,
                                     whole_sum(real_number(tail), now.lane).real);
}

/* Applies one pair to all the columns from `pivot` on, and finds the next pair on the way. */
INLINE void advance(sweeping now, const pair *applied, int pivot, pair *found, int parts) {
  const int most = MOST_COLUMNS / parts, width = now.work->width;
  int first = (int)skf_min(pivot + 2, now.work->n);
  if (first == pivot + 2)
    sweep(now, applied, NULL, pivot, 2, parts);
  else
    sweep(now, applied, NULL, pivot, 1, parts);
  find_pair(now, pivot, found, parts);
  for (; first + most <= width; first += most) sweep(now, applied, found, first, most, parts);
  if (most > 2 && first + 2 <= width) {
    sweep(now, applied, found, first, 2, parts);
    first += 2;
  }
  if (most > 1 && first < width) sweep(now, applied, found, first, 1, parts);
}

static void record_pair(const pair *found, int count, double *steps) {
  for (int which = 0; which < count; which++) {
    *steps++ = found->steps[which].excess[0];
    *steps++ = found->steps[which].over_norm[0];
    *steps++ = found->steps[which].over_sum[0];
  }
}

/* With `steps`, also records the reflections of lane 0 there. */
INLINE void fold_typed(lanes_work *work, int lane, int height, double *steps, int parts) {
  sweeping now = {work, lane, height};
  pair applied, found;
  advance(now, NULL, 0, &found, parts);
  for (int pivot = 2;; pivot += 2) {
    if (steps) record_pair(&found, pivot <= work->n ? 2 : 1, steps + 3 * (pivot - 2));
    if (pivot >= work->n) break;
    applied = found;
    advance(now, &applied, pivot, &found, parts);
  }
  for (int j = work->n; j < work->width; j++) {
    sweep(now, &found, NULL, j, 1, parts);
    set_lane_value(work->squares + j, lane,
                   lane_value(work->squares + j, lane) + work->first[j * parts]);
  }
}

SEPARATE void fold_chunk(lanes_work *work, int lane, int height, double *steps) {
  WITH_CONSTANT_PARTS(work, fold_typed(work, lane, height, steps, parts));
}

/* The triangles start as the roots of the ridges. */
static void start_triangles(lanes_work *work) {
  vector ridges = {0};
  for (int lane = 0; lane < LANES; lane++) ridges[lane] = work->members[lane]->ridge;
  ridges = root_of(ridges);
  for (vector *entry = work->triangle; entry < work->lengths; entry++) *entry = (vector){0};
  for (int i = 0; i < work->n; i++) triangle_row(work, i, work->parts)[i * work->parts] = ridges;
}

/* Copies out the pivot columns of a chunk of `rows` rows that was folded along. */
SEPARATE void record_chunk(const lanes_work *work, int64_t rows, double *to) {
  for (int j = 0; j < work->n; j++)
    for (int64_t i = 0; i < rows; i++)
      for (int part = 0; part < work->parts; part++)
        *to++ = work->chunk[j * work->pitch + i / LANES * work->parts + part][i % LANES];
}

/* Folds all rows of one lane's member, or of all. Meanwhile it prefetches the next chunk along, and
 * then the members that follow. With `design`, it records the reflections. */
SEPARATE void fold_rows(lanes_work *work, int lane, const skf_member *following, int followers,
                        const skf_design *design) {
  int64_t rows = rows_of(work, lane), step = chunk_rows(work, lane);
  vector used = {0};
  bool weighted = false;
  if (lane == ACROSS) expect_members(work, following, followers, 0, SKF_BATCH_MOST_ROWS);
  for (int64_t first = 0; first < rows; first += step) {
    int height = height_from(work, lane, first, rows);
    const vector *roots = read_chunk(work, lane, first, height);
    weighted = roots != work->ones;
    for (int i = 0; weighted && i < height; i++)
      used += choose(roots[i] > 0, splat(1), (vector){0});
    if (lane != ACROSS && first + step < rows)
      expect_members(work, work->members[lane], 1, first + step, step);
    else if (lane != ACROSS)
      expect_members(work, following, followers > 0, 0, step);
    fold_chunk(work, lane, height,
               design ? design->coefficients + first / step * work->n * 3 : NULL);
    if (design)
      record_chunk(work, skf_min(rows - first, step),
                   design->reflectors + first * work->n * work->parts);
  }
  if (lane == ACROSS) prefetch_rest(&work->ahead);
  if (weighted && lane != ACROSS) work->used_rows[lane] = (int64_t)total_of(used)[0];
  for (int i = 0; weighted && lane == ACROSS && i < LANES; i++)
    work->used_rows[i] = (int64_t)used[i];
}
