/* From members to a chunk. Rows past a member's end are zeros, which change no bit of its answer.
 */

typedef enum { OPERAND_A, OPERAND_B, OPERAND_WEIGHTS, OPERAND_LIST_WEIGHTS } operand;

INLINE skf_slice slice_of(const skf_member *member, operand which) {
  if (which == OPERAND_LIST_WEIGHTS) return (skf_slice){(void *)member->list_weights, 1, 1};
  return which == OPERAND_A ? member->a : which == OPERAND_B ? member->b : member->weights;
}

/* Some rows of one operand, and where they go. */
typedef struct {
  operand which;
  int lane;      /* or ACROSS */
  int64_t first; /* row */
  int height, cols;
  const vector *roots; /* what each entry of a column is multiplied by */
  vector *to;
  int first_col;
} reading;

INLINE skf_slice slice_for(const skf_member *member, const reading *read, skf_dtype dtype) {
  skf_slice slice = slice_of(member, read->which);
  if (read->first_col)
    slice.data = (char *)slice.data + read->first_col * slice.col_step * skf_entry_bytes(dtype);
  return slice;
}

INLINE const char *entry_of(skf_slice slice, int64_t row, int64_t col, skf_dtype dtype) {
  return (const char *)slice.data +
         (row * slice.row_step + col * slice.col_step) * skf_entry_bytes(dtype);
}

/* When the lanes' entries lie side by side: rows of a column, or members that vary fastest. */
INLINE void read_adjacent(const lanes_work *work, reading read, skf_dtype dtype) {
  const int64_t pitch = work->pitch;
  bool along = read.lane != ACROSS;
  const skf_member *member = work->members[along ? read.lane : 0];
  skf_slice slice = slice_for(member, &read, dtype);
  int parts = (int)skf_parts(dtype);
  int64_t step = (along ? LANES : slice.row_step) * skf_entry_bytes(dtype);
  int64_t left = member->rows - read.first;
  int whole = along ? (int)skf_min(left / LANES, read.height) : read.height;
  for (int col = 0; col < read.cols; col++) {
    const char *from = entry_of(slice, read.first, col, dtype);
    vector *to = read.to + col * pitch;
    for (int i = 0; i < whole; i++) {
      /* Across, the same entry of the members that follow. */
      __builtin_prefetch(from + i * step + 2 * SKF_LINE, 0, 2);
      load_column_step(from + i * step, LANES, NULL, &read.roots[i], to + i * parts, LANES, dtype);
    }
    if (whole < read.height)
      load_column_step(from + whole * step, left % LANES, NULL, &read.roots[whole],
                       to + whole * parts, LANES, dtype);
  }
}

/* When all members share the operand. */
INLINE void read_shared(const lanes_work *work, reading read, skf_dtype dtype) {
  const int64_t pitch = work->pitch;
  skf_slice slice = slice_for(work->members[0], &read, dtype);
  int parts = (int)skf_parts(dtype);
  for (int col = 0; col < read.cols; col++) {
    const char *from = entry_of(slice, read.first, col, dtype);
    vector *to = read.to + col * pitch;
    for (int i = 0; i < read.height; i++, from += slice.row_step * skf_entry_bytes(dtype))
      for (int part = 0; part < parts; part++)
        *to++ = splat(skf_read_real(from, part, dtype)) * read.roots[i];
  }
}

INLINE void transpose(vector square[LANES]) {
  transpose_round(square, 1);
  transpose_round(square, 2);
  transpose_round(square, 4);
}

/* When each member's columns are runs. */
INLINE void read_columns_across(const lanes_work *work, reading read, bool regular,
                                skf_dtype dtype) {
  const int64_t pitch = work->pitch;
  int parts = (int)skf_parts(dtype), reals = read.height * parts;
  bool single = skf_is_single(dtype);
  for (int col = 0; col < read.cols; col++) {
    const char *from[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) from[lane] =
        entry_of(slice_for(work->members[lane], &read, dtype), read.first, col, dtype);
    vector *to = read.to + col * pitch, square[LANES];
    int done = 0;
    for (; regular && done + LANES <= reals; done += LANES) {
      UNROLLED for (int lane = 0; lane < LANES; lane++) square[lane] =
          held(fetch(from[lane] + done * (single ? 4 : 8), LANES, single));
      transpose(square);
      UNROLLED for (int i = 0; i < LANES; i++)
          put(square[i], NULL, &read.roots[(done + i) / parts], to + done + i);
    }
    for (; done < reals; done += LANES) {
      UNROLLED for (int lane = 0; lane < LANES; lane++) {
        int64_t left = (work->members[lane]->rows - read.first) * parts - done;
        square[lane] = held(fetch(from[lane] + done * (single ? 4 : 8), left, single));
      }
      transpose(square);
      UNROLLED for (int i = 0; i < LANES; i++) if (done + i < reals)
          put(square[i], NULL, &read.roots[(done + i) / parts], to + done + i);
    }
  }
}

/* Stands in for a row that is missing. */
static const double no_row[2 * SKF_CPU_BATCH_WIDTH];

/* The usual case of find_rows. False if a row is out of range. */
INLINE bool find_whole_rows(const skf_member *member, const reading *read, int i, skf_dtype dtype,
                            const char *rows[LANES]) {
  skf_slice slice = slice_for(member, read, dtype);
  int64_t first = read->first + i * LANES, step = slice.row_step * skf_entry_bytes(dtype);
  for (int lane = 0; lane < LANES; lane++) {
    int64_t row =
        read->which == OPERAND_LIST_WEIGHTS ? first + lane : skf_source_row(member, first + lane);
    if (row < 0) return false;
    rows[lane] = (const char *)slice.data + row * step;
  }
  /* Listed rows are too many instructions apart for the processor to overlap enough misses. */
  const int64_t ahead = 32, bytes = read->cols * skf_entry_bytes(dtype);
  if (!member->indices || read->which > OPERAND_B || (slice.col_step != 1 && read->cols > 1))
    return true;
  for (int64_t at = first + ahead; at < skf_min(first + ahead + LANES, member->rows); at++) {
    const char *row = (const char *)slice.data + skf_max(skf_source_row(member, at), 0) * step;
    for (int64_t done = 0; done < bytes; done += SKF_LINE) __builtin_prefetch(row + done, 0, 2);
    __builtin_prefetch(row + bytes - 1, 0, 2);
  }
  return true;
}

/* The start of each lane's row in entry i of the chunk. */
SEPARATE void find_rows(lanes_work *work, const reading *read, int i, skf_dtype dtype,
                        const char *rows[LANES]) {
  bool along = read->lane != ACROSS;
  if (along && read->first + (i + 1) * LANES <= work->members[read->lane]->rows &&
      find_whole_rows(work->members[read->lane], read, i, dtype, rows))
    return;
  for (int lane = 0; lane < LANES; lane++) {
    int owner = along ? read->lane : lane;
    const skf_member *member = work->members[owner];
    int64_t row = read->first + (along ? i * LANES + lane : i);
    rows[lane] = (const char *)no_row;
    if (row >= member->rows) continue;
    if (read->which != OPERAND_LIST_WEIGHTS) row = skf_source_row(member, row);
    if (row < 0)
      work->stray |= 1U << owner;
    else
      rows[lane] = entry_of(slice_for(member, read, dtype), row, 0, dtype);
  }
}

/* When rows are runs. With `regular`, each lane's are evenly spaced and none is missing. */
INLINE void read_rows(lanes_work *work, reading read, bool regular, skf_dtype dtype) {
  const int64_t pitch = work->pitch;
  int parts = (int)skf_parts(dtype), reals = read.cols * parts;
  bool single = skf_is_single(dtype), along = read.lane != ACROSS;
  const skf_member *member = work->members[along ? read.lane : 0];
  int64_t step =
      slice_for(member, &read, dtype).row_step * skf_entry_bytes(dtype) * (along ? LANES : 1);
  int64_t whole = !regular ? 0 : along ? (member->rows - read.first) / LANES : read.height;
  const char *rows[LANES];
  int64_t offset = 0;
  for (int i = 0; i < read.height; i++, offset += step) {
    if (i == 0 || i >= whole) {
      find_rows(work, &read, i, dtype, rows);
      offset = 0;
    }
    for (int done = 0; done < reals; done += LANES) {
      vector square[LANES], *to = read.to + done / parts * pitch + i * parts;
      UNROLLED for (int lane = 0; lane < LANES; lane++) square[lane] =
          held(fetch(rows[lane] + offset + done * (single ? 4 : 8), reals - done, single));
      transpose(square);
      UNROLLED for (int j = 0; j < LANES; j++) if (done + j < reals)
          put(square[j], NULL, &read.roots[i], to + j / parts * pitch + j % parts);
    }
  }
}

/* Any strides at all. */
INLINE void read_entries(lanes_work *work, reading read, skf_dtype dtype) {
  int parts = (int)skf_parts(dtype);
  int64_t steps[LANES];
  for (int lane = 0; lane < LANES; lane++) {
    const skf_member *member = work->members[read.lane == ACROSS ? lane : read.lane];
    steps[lane] = slice_of(member, read.which).col_step * skf_entry_bytes(dtype);
  }
  for (int i = 0; i < read.height; i++) {
    const char *rows[LANES];
    find_rows(work, &read, i, dtype, rows);
    for (int col = 0; col < read.cols; col++)
      for (int part = 0; part < parts; part++) {
        vector value = {0};
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
          int64_t offset = rows[lane] == (const char *)no_row ? 0 : col * steps[lane];
          value[lane] = skf_read_real(rows[lane] + offset, part, dtype);
        }
        read.to[col * work->pitch + i * parts + part] = value * read.roots[i];
      }
  }
}

typedef enum { ADJACENT, SHARED, COLUMN_RUNS, ROW_RUNS, SCATTERED } arrangement;

INLINE void read_typed(lanes_work *work, reading read, arrangement found, bool regular,
                       skf_dtype dtype) {
  switch (found) {
  case ADJACENT: read_adjacent(work, read, dtype); break;
  case SHARED: read_shared(work, read, dtype); break;
  case COLUMN_RUNS: read_columns_across(work, read, regular, dtype); break;
  case ROW_RUNS: read_rows(work, read, regular, dtype); break;
  default: read_entries(work, read, dtype);
  }
}

/* Sets *regular if there are no indices, and all lanes have the same length and steps. */
INLINE arrangement arrangement_of(const lanes_work *work, const reading *read, skf_dtype dtype,
                                  bool *regular) {
  bool along = read->lane != ACROSS;
  const skf_member *member = work->members[along ? read->lane : 0];
  skf_slice slice = slice_of(member, read->which);
  *regular = !member->indices || read->which == OPERAND_LIST_WEIGHTS;
  bool column_runs = *regular && slice.row_step == 1, row_runs = slice.col_step == 1;
  bool adjacent = true, shared = !along;
  for (int lane = 1; !along && lane < LANES; lane++) {
    skf_slice other = slice_of(work->members[lane], read->which);
    int64_t distance = (intptr_t)other.data - (intptr_t)slice.data;
    column_runs &= other.row_step == 1;
    row_runs &= other.col_step == 1;
    *regular &= work->members[lane]->rows == member->rows && other.row_step == slice.row_step &&
                other.col_step == slice.col_step;
    adjacent &= distance == lane * skf_entry_bytes(dtype);
    shared &= distance == 0;
  }
  if (along ? column_runs : *regular && adjacent) return ADJACENT;
  if (*regular && shared) return SHARED;
  if (column_runs) return COLUMN_RUNS;
  return row_runs && read->cols > 1 ? ROW_RUNS : SCATTERED;
}

SEPARATE void read_operand(lanes_work *work, reading read) {
  if (!read.cols) return;
  skf_dtype dtype = work->job->a.dtype;
  if (read.which >= OPERAND_WEIGHTS) dtype = skf_real_dtype(dtype);
  bool regular;
  arrangement found = arrangement_of(work, &read, dtype, &regular);
  switch (dtype) {
  case SKF_FLOAT64: read_typed(work, read, found, regular, SKF_FLOAT64); break;
  case SKF_FLOAT32: read_typed(work, read, found, regular, SKF_FLOAT32); break;
  case SKF_COMPLEX128: read_typed(work, read, found, regular, SKF_COMPLEX128); break;
  default: read_typed(work, read, found, regular, SKF_COMPLEX64);
  }
}

/* The roots of the weights, or `ones`. A bad weight gives NaN or infinity. */
SEPARATE const vector *read_roots(lanes_work *work, int lane, int64_t first, int height) {
  const vector *roots = work->ones;
  for (operand which = OPERAND_WEIGHTS; which <= OPERAND_LIST_WEIGHTS; which++) {
    if (which == OPERAND_WEIGHTS ? !skf_batch_present(&work->job->weights)
                                 : !work->job->lists.weights)
      continue;
    vector *weights = work->roots + work->height;
    read_operand(work, (reading){which, lane, first, height, 1, work->ones, weights, 0});
    for (int i = 0; i < height; i++) work->roots[i] = root_of(weights[i]) * roots[i];
    roots = work->roots;
  }
  return roots;
}

/* The most rows in the bundle, or those of one lane. */
INLINE int64_t rows_of(const lanes_work *work, int lane) {
  int64_t rows = work->members[lane == ACROSS ? 0 : lane]->rows;
  for (int other = 1; lane == ACROSS && other < work->count; other++)
    rows = skf_max(rows, work->members[other]->rows);
  return rows;
}

INLINE int64_t chunk_rows(const lanes_work *work, int lane) {
  return lane == ACROSS ? work->height : work->height * LANES;
}

/* The height of the chunk that starts at row `first` of `rows`. */
INLINE int height_from(const lanes_work *work, int lane, int64_t first, int64_t rows) {
  return (int)skf_min(lane == ACROSS ? rows - first : skf_ceil_div(rows - first, LANES),
                      work->height);
}

/* The columns of a listed member's transpose lie anywhere, so each in turn becomes the first. A row
 * that is out of range is noticed in B. */
static void read_listed_transposes(lanes_work *work, reading read) {
  read.cols = 1;
  for (int j = 0; j < work->n; j++, read.to += work->pitch) {
    for (int lane = 0; lane < work->count; lane++) {
      const skf_member *member = &work->wide[lane];
      int64_t row = skf_max(skf_source_row(member, j), 0);
      work->transposes[lane].a.data = (void *)entry_of(member->a, row, 0, work->job->a.dtype);
    }
    read_operand(work, read);
  }
}

/* Weights only say which columns count. The others must still be finite. */
static const vector *read_transposes(lanes_work *work, int lane, int64_t first, int height) {
  reading read = {OPERAND_A, lane, first, height, work->n, work->ones, work->chunk, 0};
  if (work->wide->indices)
    read_listed_transposes(work, read);
  else
    read_operand(work, read);
  for (int j = 0; work->masked && j < work->n; j++) {
    vector live = lane_value(work->live + j, lane);
    for (int i = 0; i < height * work->parts; i++) work->chunk[j * work->pitch + i] *= live;
  }
  return work->ones;
}

/* Reads weighted rows of [A B], and returns their roots. */
SEPARATE const vector *read_chunk(lanes_work *work, int lane, int64_t first, int height) {
  if (work->wide) return read_transposes(work, lane, first, height);
  const vector *roots = read_roots(work, lane, first, height);
  read_operand(work, (reading){OPERAND_A, lane, first, height, work->n, roots, work->chunk, 0});
  read_operand(work, (reading){OPERAND_B, lane, first, height, work->width - work->n, roots,
                               work->chunk + work->n * work->pitch, 0});
  return roots;
}
