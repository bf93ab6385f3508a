/* Wide members. With M = A^T, a diagonal D whose squares are the ridge over the weights, and
 * [D; M] = Q R, the solution is x = conj(M y) for y = R^-1 R^-H conj(b). That needs no Q, and after
 * one step of refinement it is as accurate as if it had. A row of weight zero has zeros in M and b,
 * and 1 in D. The bundle's members are the transposes: their A is M, and they have no B. */

/* Refinement converges at once below this condition number, and y stays in range within this
 * squared length. */
#define WIDE_CONDITION 1e5
#define WIDE_SQUARE 0x1p400

/* Each array has an entry for each row of A. */
typedef struct {
  lanes_work lanes;
  vector *diagonal;    /* D */
  vector *row_squares; /* of A */
  vector *y[SKF_WIDE_TARGETS], *steps[SKF_WIDE_TARGETS];
  vector_bits kept;
  vector cancellation; /* the squared size of the terms of M y over that of their sum, at most */
} wide_work;

static skf_member transpose_of(const skf_member *wide) {
  return (skf_member){.rows = wide->unknowns,
                      .unknowns = wide->rows,
                      .source_rows = wide->unknowns,
                      .a = {wide->a.data, wide->a.col_step, wide->a.row_step}};
}

/* Reads a column of B or of the weights, with zeros for the rows that are not live. */
SEPARATE void read_wide_column(lanes_work *work, operand which, int col, vector *to) {
  point_at(work, work->wide);
  read_operand(work, (reading){which, ACROSS, 0, work->n, 1, work->live, to, col});
  point_at(work, work->transposes);
}

/* Fills `live` and D, and counts the rows that are used. */
static void weigh_rows(wide_work *self, int64_t used_rows[LANES]) {
  lanes_work *work = &self->lanes;
  vector *roots = self->diagonal, *weights = work->first, used = splat(work->n), ridges = {0};
  for (int j = 0; j < work->n; j++) roots[j] = work->live[j] = splat(1);
  for (operand which = OPERAND_WEIGHTS; which <= OPERAND_LIST_WEIGHTS; which++) {
    if (!slice_of(work->wide, which).data) continue;
    read_wide_column(work, which, 0, weights);
    for (int j = 0; j < work->n; j++) roots[j] *= root_of(weights[j]);
  }
  for (int lane = 0; lane < LANES; lane++)
    ridges[lane] = work->wide[skf_min(lane, work->count - 1)].ridge;
  ridges = root_of(ridges);
  for (int j = 0; j < work->n; j++) {
    vector_bits dead = roots[j] == 0;
    self->kept &= roots[j] <= DBL_MAX;
    work->live[j] = choose(dead, (vector){0}, splat(1));
    self->diagonal[j] = choose(dead, splat(1), ridges / roots[j]);
    used -= 1 - work->live[j];
  }
  self->kept &= used > 0;
  for (int lane = 0; lane < LANES; lane++) {
    used_rows[lane] = (int64_t)used[lane];
    work->masked |= used_rows[lane] < work->n;
  }
}

static void open_wide(const skf_bundle_site *site, const skf_bundle *bundle, skf_member *transposes,
                      wide_work *self) {
  lanes_work *work = &self->lanes;
  for (int lane = 0; lane < bundle->count; lane++)
    transposes[lane] = transpose_of(&bundle->members[lane]);
  open_lanes(site, transposes, bundle->count, work);
  work->wide = bundle->members;
  work->transposes = transposes;
  work->live = work->chunk + (work->n + 1) * work->pitch;
  self->diagonal = work->live + work->n;
  self->row_squares = self->diagonal + work->n;
  for (int i = 0; i < SKF_WIDE_TARGETS; i++) {
    self->y[i] = self->row_squares + work->n * (1 + 2 * i * work->parts);
    self->steps[i] = self->y[i] + work->n * work->parts;
  }
  self->kept = ~(vector_bits){0};
  self->cancellation = (vector){0};
}

/* image += chunk y, and perhaps a few entries more, for which each column has room. */
INLINE void add_image(const lanes_work *work, const vector *y, int height, vector *image,
                      int parts) {
  enum { CHAINS = 4 };
  for (int i = 0; i < height; i += CHAINS) {
    number sums[CHAINS];
    UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] = number_at(image, i + c, parts);
    for (int j = 0; j < work->n; j++) {
      const vector *column = work->chunk + j * work->pitch;
      UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] =
          plus_times(sums[c], number_at(column, i + c, parts), number_at(y, j, parts), parts);
    }
    UNROLLED for (int c = 0; c < CHAINS; c++) set_number(image, i + c, sums[c], parts);
  }
}

/* The chunk's rows of M y, which lie after it. */
INLINE vector *image_of(const lanes_work *work, const vector *y, int height, int parts) {
  vector *image = work->chunk + work->n * work->pitch;
  for (int i = 0; i < skf_round_up(height, 4) * parts; i++) image[i] = (vector){0};
  add_image(work, y, height, image, parts);
  return image;
}

/* Reads conj(b), and finds y. What is left of b for M^H M y to fit stays in `misfit`. */
INLINE void start_target(wide_work *self, int target, vector *y, vector *misfit, int parts) {
  lanes_work *work = &self->lanes;
  vector size = {0};
  read_wide_column(work, OPERAND_B, target, misfit);
  for (int i = 0; i < work->n * parts; i++) {
    y[i] = misfit[i] = i % parts ? -misfit[i] : misfit[i];
    size += magnitude_of(y[i]);
  }
  self->kept &= (size == 0) | ((size * size >= 1 / WIDE_SQUARE) & (size * size <= WIDE_SQUARE));
  divide_adjoint(work, y);
  divide(work, y, work->n);
  for (int i = 0; i < work->n * parts; i++)
    misfit[i] -= self->diagonal[i / parts] * (self->diagonal[i / parts] * y[i]);
}

/* misfit -= chunk^H chunk y */
INLINE void subtract_fit(const lanes_work *work, const vector *y, int height, vector *misfit,
                         int parts) {
  const vector *image = image_of(work, y, height, parts);
  for (int j = 0; j < work->n; j++) {
    const vector *column = work->chunk + j * work->pitch;
    number sum = {0};
    for (int i = 0; i < height; i++)
      sum = minus_times(sum, conjugate_of(number_at(column, i, parts)), number_at(image, i, parts),
                        parts);
    set_number(misfit, j, sum_of(number_at(misfit, j, parts), sum), parts);
  }
}

/* Writes the chunk's rows of one column of X, and returns their sum of squares. */
INLINE vector write_image(wide_work *self, int slot, int target, int64_t first, int height,
                          int parts) {
  const lanes_work *work = &self->lanes;
  vector *x = image_of(work, self->y[slot], height, parts);
  add_image(work, self->steps[slot], height, x, parts);
  for (int i = 0; parts == 2 && i < height; i++) x[2 * i + 1] = -x[2 * i + 1];
  self->kept &= representable(work, x, height * parts);
  for (int lane = 0; lane < work->count; lane++)
    write_column(x, lane, work->wide[lane].x, first,
                 (int)skf_min(height, work->wide[lane].unknowns - first), target,
                 skf_is_single(work->job->a.dtype), parts);
  return squares_of(x, height * parts);
}

/* `square` is that of X's length. The weighted residual is the ridge's root times D y. */
INLINE void finish_target(wide_work *self, int slot, int target, vector square, int parts) {
  const lanes_work *work = &self->lanes;
  vector terms = {0}, residual = {0};
  vector_bits is_zero = ~(vector_bits){0};
  for (int i = 0; i < work->n * parts; i++) {
    vector y = self->y[slot][i] + self->steps[slot][i], penalised = self->diagonal[i / parts] * y;
    terms += self->row_squares[i / parts] * y * y;
    residual += penalised * penalised;
    is_zero &= y == 0;
  }
  self->kept &= is_zero | (square >= 1 / SKF_LARGEST_SQUARE);
  self->cancellation =
      choose(terms > self->cancellation * square, terms / square, self->cancellation);
  for (int lane = 0; work->job->residual_norms && lane < work->count; lane++) {
    const skf_member *member = &work->wide[lane];
    work->job->residual_norms[member->index * member->targets + target] =
        sqrt(member->ridge) * sqrt(residual[lane]);
  }
}

/* For `count` right-hand sides, which share two more reads of A, or one if the chunk holds it. */
INLINE void solve_wide_targets(wide_work *self, int target, int count, int parts) {
  lanes_work *work = &self->lanes;
  int64_t rows = rows_of(work, ACROSS);
  vector squares[SKF_WIDE_TARGETS];
  for (int slot = 0; slot < count; slot++)
    start_target(self, target + slot, self->y[slot], self->steps[slot], parts);
  for (int64_t first = 0; first < rows; first += work->height) {
    int height = height_from(work, ACROSS, first, rows);
    if (rows > work->height || !target) read_chunk(work, ACROSS, first, height);
    for (int j = 0; !target && j < work->n; j++)
      self->row_squares[j] += squares_of(work->chunk + j * work->pitch, height * parts);
    for (int slot = 0; slot < count; slot++)
      subtract_fit(work, self->y[slot], height, self->steps[slot], parts);
  }
  for (int slot = 0; slot < count; slot++) {
    divide_adjoint(work, self->steps[slot]);
    divide(work, self->steps[slot], work->n);
    squares[slot] = (vector){0};
  }
  for (int64_t first = 0; first < rows; first += work->height) {
    int height = height_from(work, ACROSS, first, rows);
    if (rows > work->height) read_chunk(work, ACROSS, first, height);
    for (int slot = 0; slot < count; slot++)
      squares[slot] += write_image(self, slot, target + slot, first, height, parts);
  }
  for (int slot = 0; slot < count; slot++)
    finish_target(self, slot, target + slot, squares[slot], parts);
}

/* Every lane's X and residuals are written, and then replaced in those that are not kept. */
INLINE void answer_wide(const skf_bundle_site *site, wide_work *self, const int64_t *used_rows,
                        int parts) {
  lanes_work *work = &self->lanes;
  const skf_batch_job *job = work->job;
  int k = (int)job->b.cols;
  double limit = fmin(safe_condition(job->a.dtype), WIDE_CONDITION);
  measure_columns(work, parts);
  self->kept &= columns_within(work, 0, work->n, WIDE_SQUARE);
  estimates found;
  estimate(work, &found);
  self->kept &= found.squared_bounds < limit * limit;
  for (int j = 0; j < work->n; j++) self->row_squares[j] = (vector){0};
  for (int target = 0; target < k; target += SKF_WIDE_TARGETS)
    solve_wide_targets(self, target, (int)skf_min(k - target, SKF_WIDE_TARGETS), parts);
  self->kept &= self->cancellation < limit * limit;
  for (int lane = 0; lane < work->count; lane++) {
    const skf_member *member = &work->wide[lane];
    if (!self->kept[lane] || work->stray >> lane & 1) {
      skf_cpu_solve_carefully(site, member);
      continue;
    }
    skf_write_verdict(job, member->index, SKF_OK, used_rows[lane],
                      careful_larger(found.conditions[lane], sqrt(self->cancellation[lane])), true);
    skf_fill_nan((skf_team){0, 1}, member->standard_errors, member->unknowns, k,
                 skf_real_dtype(job->a.dtype));
  }
}
