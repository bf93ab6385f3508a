/* A design that all members share is factored once, and its reflections replayed on each B. */

/* Factors the design that `member` shares with all the others. */
static void factor_design(const skf_bundle_site *site, const skf_member *member,
                          skf_design *design) {
  lanes_work work;
  skf_bundle_site own = *site;
  own.vectors = design->triangle;
  open_lanes(&own, member, 1, &work);
  start_triangles(&work);
  fold_rows(&work, 0, NULL, 0, design);
  design->used_rows = work.used_rows[0];
  for (vector *entry = work.triangle; entry < work.squares; entry++) *entry = splat((*entry)[0]);
  for (int i = 0; i < work.n; i++)
    for (int j = work.n * work.parts; j < work.width * work.parts; j++)
      triangle_row(&work, i, work.parts)[j] = (vector){0};
  for (int j = 0; j < work.width; j++) work.squares[j] = (vector){0};
  estimates found;
  measure_columns(&work, work.parts);
  estimate(&work, &found);
  design->squared_bound = found.squared_bounds[0];
  design->condition = found.conditions[0];
  if (skf_batch_present(&site->job->standard_errors)) design->deviations = deviations_of(&work);
}

INLINE number splat_number(const double *entries, int64_t index, int parts) {
  return (number){splat(entries[index * parts]), splat(entries[index * parts + parts - 1])};
}

/* Subtracts `factor` times `applied` from entry i of the column, and adds that entry's term of the
 * inner product with `next`. */
INLINE number replay_entry(vector *column, int i, const double *applied, number factor,
                           const double *next, number sum, int parts) {
  number entry =
      minus_times(number_at(column, i, parts), factor, splat_number(applied, i, parts), parts);
  set_number(column, i, entry, parts);
  return plus_times(sum, conjugate_of(splat_number(next, i, parts)), entry, parts);
}

/* Applies one chunk's recorded reflections to `length` rows of column `target` of [A B]. Each sweep
 * applies one, and takes the inner product that the next needs. */
INLINE void replay(lanes_work *work, const double *reflectors, const double *steps, int length,
                   int target, int parts) {
  enum { CHAINS = 4 };
  vector *column = work->chunk;
  number factor = {0};
  for (int pivot = 0;; pivot++, steps += 3) {
    const double *applied = reflectors + skf_max(pivot - 1, 0) * length * parts;
    const double *next = reflectors + skf_min(pivot, work->n - 1) * length * parts;
    number sums[CHAINS] = {0};
    const char *coming = take_bytes(work, length / CHAINS * SKF_LINE);
    int i = 0;
    for (; i + CHAINS <= length; i += CHAINS, coming += SKF_LINE) {
      __builtin_prefetch(coming, 0, 2);
      UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] =
          replay_entry(column, i + c, applied, factor, next, sums[c], parts);
    }
    for (; i < length; i++)
      sums[0] = replay_entry(column, i, applied, factor, next, sums[0], parts);
    if (pivot == work->n) break;
    number dot = sum_of(sum_of(sums[0], sums[1]), sum_of(sums[2], sums[3]));
    vector *row = triangle_row(work, pivot, parts);
    number top = number_at(row, target, parts);
    factor =
        reflect_top((reflection){splat(steps[0]), splat(steps[1]), splat(steps[2])}, dot, &top);
    set_number(row, target, top, parts);
  }
  work->squares[target] += squares_of(column, length * parts);
}

/* In place of folding: reads only B, one right-hand side at a time. */
static void apply_design(lanes_work *work, const skf_design *design, const skf_bundle *next) {
  int n = work->n;
  int64_t rows = work->members[0]->rows, step = chunk_rows(work, 0);
  const vector *shared = design->triangle;
  for (vector *entry = work->triangle; entry < work->lengths; entry++) *entry = *shared++;
  for (int lane = 0; lane < LANES; lane++) work->used_rows[lane] = design->used_rows;
  expect_members(work, next->members, next->count, 0, step);
  for (int target = n; target < work->width; target++) {
    for (int64_t first = 0; first < rows; first += step) {
      int length = (int)skf_min(rows - first, step);
      for (int done = 0; done < length; done += work->height) {
        int height = (int)skf_min(length - done, work->height);
        const vector *roots = read_roots(work, ACROSS, first + done, height);
        read_operand(work, (reading){OPERAND_B, ACROSS, first + done, height, 1, roots,
                                     work->chunk + done * work->parts, target - n});
      }
      const double *reflectors = design->reflectors + first * n * work->parts;
      const double *steps = design->coefficients + first / step * n * 3;
      WITH_CONSTANT_PARTS(work, replay(work, reflectors, steps, length, target, parts));
    }
  }
}
