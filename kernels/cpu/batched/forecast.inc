/* Lists the memory that a bundle will read next, for the sweeps to prefetch. */

static void expect_stretch(forecast *ahead, const char *start, int64_t bytes) {
  int last = ahead->count - 1;
  if (last >= 0 && start >= ahead->next[last] && start <= ahead->end[last] + SKF_LINE) {
    if (start + bytes > ahead->end[last]) ahead->end[last] = start + bytes;
  } else if (ahead->count < MOST_STRETCHES) {
    ahead->next[ahead->count] = start;
    ahead->end[ahead->count++] = start + bytes;
  }
}

/* Scattered entries are left to the processor, which overlaps their misses by itself. */
static void expect_rows(lanes_work *work, const skf_member *member, operand which, int64_t first,
                        int64_t most) {
  skf_slice slice = slice_of(member, which);
  skf_dtype dtype = which == OPERAND_WEIGHTS ? work->job->weights.dtype : work->job->a.dtype;
  int64_t rows = skf_min(member->rows - first, most), bytes = skf_entry_bytes(dtype);
  int64_t cols = which == OPERAND_A ? member->unknowns : which == OPERAND_B ? member->targets : 1;
  if (!slice.data || member->indices || rows <= 0 || !cols) return;
  int64_t span = (rows - 1) * slice.row_step + (cols - 1) * slice.col_step + 1;
  if (2 * span <= 3 * rows * cols)
    expect_stretch(&work->ahead, entry_of(slice, first, 0, dtype), span * bytes);
  else if (slice.row_step == 1)
    for (int64_t col = 0; col < cols; col++)
      expect_stretch(&work->ahead, entry_of(slice, first, col, dtype), rows * bytes);
}

/* Replaces the forecast by up to `most` rows of each member, from row `first` on. */
SEPARATE void expect_members(lanes_work *work, const skf_member *members, int count, int64_t first,
                             int64_t most) {
  const skf_batch *batches[] = {&work->job->a, &work->job->b, &work->job->weights};
  work->ahead.current = work->ahead.count = 0;
  for (operand which = OPERAND_A; which <= OPERAND_WEIGHTS; which++) {
    if (skf_batch_shared(batches[which]) && !work->job->listed) continue;
    for (int lane = 0; lane < count; lane++) expect_rows(work, &members[lane], which, first, most);
  }
}

/* Where to prefetch the next so many bytes. With nothing left, that is in the chunk. */
INLINE const char *take_bytes(lanes_work *work, int64_t bytes) {
  forecast *ahead = &work->ahead;
  if (ahead->current == ahead->count) return (const char *)work->chunk;
  const char *start = ahead->next[ahead->current];
  if (bytes < ahead->end[ahead->current] - start)
    ahead->next[ahead->current] += bytes;
  else
    ahead->current++;
  return start;
}

/* Prefetches at once what the sweeps did not reach, as with small members that lie apart. */
INLINE void prefetch_rest(forecast *ahead) {
  for (; ahead->current < ahead->count; ahead->current++) {
    const char *line = ahead->next[ahead->current], *end = ahead->end[ahead->current];
    for (; line < end; line += SKF_LINE) __builtin_prefetch(line, 0, 2);
    __builtin_prefetch(end - 1, 0, 2);
  }
}
