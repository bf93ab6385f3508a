/* From a bundle's triangles to its outputs, for the members that common/batch.h lets a fast route
 * keep. The others go to the careful route. */

/* Lanes whose squared lengths, which measure_columns left, are all from 1 / limit to limit. */
INLINE vector_bits columns_within(const lanes_work *work, int first, int end, double limit) {
  vector_bits within = ~(vector_bits){0};
  for (int j = first; j < end; j++)
    within &= (work->first[j] >= 1 / limit) & (work->first[j] <= limit);
  return within;
}

/* Lanes whose `count` values are each zero or a normal number of the output's precision. */
INLINE vector_bits representable(const lanes_work *work, const vector *values, int count) {
  bool single = skf_is_single(work->job->a.dtype);
  double least = single ? FLT_MIN : DBL_MIN, most = single ? FLT_MAX : DBL_MAX;
  vector_bits within = ~(vector_bits){0};
  for (int i = 0; i < count; i++) {
    vector size = magnitude_of(values[i]);
    within &= (size <= most) & ((size >= least) | (size == 0));
  }
  return within;
}

/* The largest condition number that is safely of full rank, given that the estimate may be low. */
INLINE double safe_condition(skf_dtype dtype) {
  return 1 / (skf_rank_tolerance(dtype) * (skf_is_single(dtype) ? 16 : 256));
}

/* Writes one lane of `count` entries to a column, from row `first` on. */
INLINE void write_column(const vector *values, int lane, skf_slice to, int64_t first, int count,
                         int col, bool single, int parts) {
  int64_t at = (first * to.row_step + col * to.col_step) * parts;
  for (int i = 0; i < count; i++, at += to.row_step * parts)
    for (int part = 0; part < parts; part++)
      skf_write_real(to.data, at + part, single ? SKF_FLOAT32 : SKF_FLOAT64,
                     values[i * parts + part][lane]);
}

static bool column_is_zero(const skf_careful *careful, int col) {
  for (int row = 0; row < careful->member->rows; row++)
    for (int part = 0; part < careful->parts; part++)
      if (careful_read(careful, row, col, part) != 0 && careful_root(careful, row) != 0)
        return false;
  return true;
}

/* The careful route starts from the lane's triangle if that is sound, and otherwise afresh. */
SEPARATE void hand_over(const skf_bundle_site *site, const lanes_work *work, int lane) {
  const skf_team alone = {0, 1};
  const skf_member *member = work->members[lane];
  skf_careful careful = skf_careful_begin(alone, work->job, member, site->careful);
  int parts = work->parts;
  bool sound = !(work->stray >> lane & 1);
  for (int j = 0; sound && j < work->width; j++) {
    double *column = skf_careful_at(&careful, careful.triangle, 0, j),
           square = work->squares[j][lane];
    if (j >= work->n) careful.squares[j - work->n] = square;
    for (int i = 0; i < work->n; i++)
      for (int part = 0; part < parts; part++)
        column[i * parts + part] =
            i <= j ? triangle_row(work, i, parts)[j * parts + part][lane] : 0;
    square += careful_squares(&careful, column, work->n);
    sound = skf_square_in_range(square) || (square == 0 && column_is_zero(&careful, j));
  }
  careful.used_rows = (int)work->used_rows[lane];
  if (sound)
    skf_cpu_finish_carefully(&careful);
  else
    skf_cpu_solve_carefully(site, member);
}

/* With a ridge, `squares` counts the penalty, and taking that away would cancel. X is where Q^H B
 * was. */
INLINE void read_residuals(lanes_work *work, int parts) {
  int64_t rows = rows_of(work, ACROSS);
  vector *sums = work->first;
  for (int j = work->n; j < work->width; j++) sums[j] = (vector){0};
  for (int64_t first = 0; first < rows; first += work->height) {
    int height = height_from(work, ACROSS, first, rows);
    read_chunk(work, ACROSS, first, height);
    for (int target = work->n; target < work->width; target++) {
      vector *residual = work->chunk + target * work->pitch;
      for (int j = 0; j < work->n; j++) {
        number x = number_at(triangle_row(work, j, parts), target, parts);
        for (int i = 0; i < height; i++)
          set_number(residual, i,
                     minus_times(number_at(residual, i, parts),
                                 number_at(work->chunk + j * work->pitch, i, parts), x, parts),
                     parts);
      }
      sums[target] += squares_of(residual, height * parts);
    }
  }
  for (int lane = 0; lane < work->count; lane++)
    for (int j = work->n; work->members[lane]->ridge > 0 && j < work->width; j++)
      work->squares[j][lane] = sums[j][lane];
}

SEPARATE void write_triangle(const lanes_work *work, int lane) {
  int parts = work->parts;
  for (int i = 0; i < work->n; i++)
    for (int j = 0; j < work->n; j++) {
      const vector *entry = triangle_row(work, i, parts) + j * parts;
      skf_write_entry(work->members[lane]->r, i, j, work->job->a.dtype, i <= j ? entry[0][lane] : 0,
                      i <= j ? entry[parts - 1][lane] : 0);
    }
}

static void write_errors(const lanes_work *work, const vector *deviations, int lane) {
  const skf_member *member = work->members[lane];
  double freedom = (double)(work->used_rows[lane] - work->n);
  for (int target = work->n; target < work->width; target++) {
    double spread =
        freedom > 0 && member->ridge == 0 ? sqrt(work->squares[target][lane]) / sqrt(freedom) : NAN;
    for (int j = 0; j < work->n; j++)
      skf_write_entry(member->standard_errors, j, target - work->n,
                      skf_real_dtype(work->job->a.dtype), spread * deviations[j][lane], 0);
  }
}

/* X for one right-hand side, in `second`. */
INLINE const vector *solution_of(const lanes_work *work, int target, int parts) {
  vector *x = work->second;
  for (int i = 0; i < work->n; i++)
    set_number(x, i, number_at(triangle_row(work, i, parts), target, parts), parts);
  divide(work, x, work->n);
  return x;
}

/* A right-hand side of zeros, as in an image's background, needs no care. */
static bool targets_are_sound(const skf_bundle_site *site, const lanes_work *work, int lane) {
  skf_careful careful =
      skf_careful_begin((skf_team){0, 1}, work->job, work->members[lane], site->careful);
  for (int j = work->n; j < work->width; j++) {
    double square = work->first[j][lane];
    if (!skf_square_in_range(square) && (square != 0 || !column_is_zero(&careful, j))) return false;
  }
  return true;
}

/* The longest column over the shortest. */
static double spread_of_columns(const lanes_work *work, int lane) {
  double longest = 0, shortest = INFINITY;
  for (int j = 0; j < work->n; j++) {
    double length = work->lengths[j][lane];
    longest = length > longest ? length : longest;
    shortest = length < shortest ? length : shortest;
  }
  return longest / shortest;
}

INLINE void answer_bundle(const skf_bundle_site *site, lanes_work *work, int parts) {
  const skf_batch_job *job = work->job;
  int n = work->n, k = work->width - n;
  bool single = skf_is_single(job->a.dtype), ridge = false;
  measure_columns(work, parts);
  vector_bits kept = columns_within(work, 0, n, SKF_LARGEST_SQUARE);
  vector_bits targets = columns_within(work, n, work->width, SKF_LARGEST_SQUARE);
  for (int lane = 0; lane < work->count; lane++)
    if (work->stray >> lane & 1 ||
        (kept[lane] && !targets[lane] && !targets_are_sound(site, work, lane)))
      kept[lane] = 0;
  double limit = safe_condition(job->a.dtype);
  const skf_design *design = site->design;
  estimates found;
  if (design)
    found = (estimates){splat(design->squared_bound), splat(design->condition)};
  else
    estimate(work, &found);
  vector squared_bounds = found.squared_bounds, spreads = splat(1);
  kept &= squared_bounds < limit * limit;
  for (int lane = 0; lane < work->count; lane++) {
    if (work->used_rows[lane] >= n || !kept[lane]) continue;
    spreads[lane] = spread_of_columns(work, lane);
    if (skf_unscaled_condition(sqrt(squared_bounds[lane]), spreads[lane]) >=
        SKF_MOST_UNSCALED_CONDITION)
      kept[lane] = 0;
  }
  for (int target = 0; target < k; target++) {
    const vector *x = solution_of(work, n + target, parts);
    kept &= representable(work, x, n * parts);
    for (int lane = 0; lane < work->count; lane++)
      if (kept[lane]) write_column(x, lane, work->members[lane]->x, 0, n, target, single, parts);
  }
  for (int lane = 0; lane < work->count; lane++) {
    if (!kept[lane]) hand_over(site, work, lane);
    ridge |= kept[lane] && work->members[lane]->ridge > 0;
  }
  if (ridge && job->residual_norms) {
    for (int target = n; target < work->width; target++) {
      const vector *x = solution_of(work, target, parts);
      for (int i = 0; i < n; i++)
        set_number(triangle_row(work, i, parts), target, number_at(x, i, parts), parts);
    }
    read_residuals(work, parts);
  }
  const vector *deviations = NULL;
  if (skf_batch_present(&job->standard_errors))
    deviations = design ? design->deviations : deviations_of(work);
  for (int lane = 0; lane < work->count; lane++) {
    const skf_member *member = work->members[lane];
    if (!kept[lane]) continue;
    int64_t used = work->used_rows[lane], rank = skf_reported_rank(member, used, n);
    skf_write_verdict(job, member->index, skf_rank_status(member, used, rank), rank,
                      skf_unscaled_condition(found.conditions[lane], spreads[lane]), true);
    for (int target = 0; job->residual_norms && target < k; target++)
      job->residual_norms[member->index * k + target] = sqrt(work->squares[n + target][lane]);
    if (member->r.data) write_triangle(work, lane);
    if (deviations) write_errors(work, deviations, lane);
  }
}
