/* Wide members with independent rows. With M = A^T = Q R, the shortest solution is
 * x = conj(M R^-1 R^-H conj(b)). That needs no Q, and after one step of refinement it is as
 * accurate as if it had. The bundle's members are the transposes: their A is M, and they have no B.
 */

/* Refinement converges at once below this condition number, and y stays in range within this
 * squared length. */
#define WIDE_CONDITION 1e5
#define WIDE_SQUARE 0x1p400

/* column += chunk y */
INLINE void add_image(const lanes_work *work, const vector *y, int height, vector *column,
                      int parts) {
  for (int j = 0; j < work->n; j++) {
    number factor = number_at(y, j, parts);
    for (int i = 0; i < height; i++)
      set_number(column, i,
                 plus_times(number_at(column, i, parts),
                            number_at(work->chunk + j * work->pitch, i, parts), factor, parts),
                 parts);
  }
}

/* Reads a chunk of M, and returns those rows of M y, which lie after it. */
INLINE vector *read_image(lanes_work *work, int64_t first, int height, const vector *y, int parts) {
  vector *image = work->chunk + work->n * work->pitch;
  read_chunk(work, ACROSS, first, height);
  for (int i = 0; i < height * parts; i++) image[i] = (vector){0};
  add_image(work, y, height, image, parts);
  return image;
}

/* Reads conj(b) into `second`, and returns the lanes where it is in range. */
INLINE vector_bits read_wide_target(const lanes_work *work, const skf_member *wide, int target,
                                    int parts) {
  for (int lane = 0; lane < LANES; lane++) {
    skf_slice b = wide[skf_min(lane, work->count - 1)].b;
    for (int i = 0; i < work->n * parts; i++) {
      int64_t at = (i / parts * b.row_step + target * b.col_step) * parts + i % parts;
      work->second[i][lane] = skf_read_real(b.data, at, work->job->a.dtype) * (i % parts ? -1 : 1);
    }
  }
  vector square = squares_of(work->second, work->n * parts);
  return (square >= 1 / WIDE_SQUARE) & (square <= WIDE_SQUARE);
}

/* Writes X for one right-hand side, and clears the lanes for which that went wrong. */
INLINE void solve_wide_target(lanes_work *work, const skf_member *wide, int target,
                              vector_bits *kept, int parts) {
  int n = work->n;
  int64_t rows = rows_of(work, ACROSS);
  vector *y = work->third, *misfit = work->second;
  *kept &= read_wide_target(work, wide, target, parts);
  for (int i = 0; i < n * parts; i++) y[i] = misfit[i];
  divide_adjoint(work, y);
  divide(work, y, n);
  for (int64_t first = 0; first < rows; first += work->height) {
    int height = height_from(work, ACROSS, first, rows);
    const vector *image = read_image(work, first, height, y, parts);
    for (int i = 0; i < height; i++)
      for (int j = 0; j < n; j++)
        set_number(misfit, j,
                   minus_times(number_at(misfit, j, parts),
                               conjugate_of(number_at(work->chunk + j * work->pitch, i, parts)),
                               number_at(image, i, parts), parts),
                   parts);
  }
  divide_adjoint(work, misfit);
  divide(work, misfit, n);
  for (int64_t first = 0; first < rows; first += work->height) {
    int height = height_from(work, ACROSS, first, rows);
    vector *x = work->chunk + n * work->pitch;
    if (rows > work->height) read_image(work, first, height, y, parts);
    add_image(work, misfit, height, x, parts);
    for (int i = 0; parts == 2 && i < height; i++) x[2 * i + 1] = -x[2 * i + 1];
    *kept &= representable(work, x, height * parts);
    for (int lane = 0; lane < work->count; lane++)
      if ((*kept)[lane])
        write_column(x, lane, wide[lane].x, first,
                     (int)skf_min(height, wide[lane].unknowns - first), target,
                     skf_is_single(work->job->a.dtype), parts);
  }
}

INLINE void answer_wide(const skf_bundle_site *site, lanes_work *work, const skf_member *wide,
                        int parts) {
  const skf_batch_job *job = work->job;
  int k = (int)wide->targets;
  measure_columns(work, parts);
  vector_bits kept = columns_within(work, 0, work->n, WIDE_SQUARE);
  double limit = fmin(safe_condition(job->a.dtype), WIDE_CONDITION);
  kept &= inverse_square(work, 3, parts) * work->n < limit * limit;
  for (int target = 0; target < k; target++) solve_wide_target(work, wide, target, &kept, parts);
  vector conditions = job->conditions ? conditions_of(work, parts) : (vector){0};
  for (int lane = 0; lane < work->count; lane++) {
    const skf_member *member = &wide[lane];
    if (!kept[lane]) {
      skf_cpu_solve_carefully(site, member);
      continue;
    }
    skf_write_verdict(job, member->index, SKF_OK, work->n, conditions[lane], true);
    for (int target = 0; job->residual_norms && target < k; target++)
      job->residual_norms[member->index * k + target] = 0;
    skf_fill_nan((skf_team){0, 1}, member->standard_errors, member->unknowns, k,
                 skf_real_dtype(job->a.dtype));
  }
}

static skf_member transpose_of(const skf_member *wide) {
  return (skf_member){.rows = wide->unknowns,
                      .unknowns = wide->rows,
                      .source_rows = wide->unknowns,
                      .a = {wide->a.data, wide->a.col_step, wide->a.row_step}};
}
