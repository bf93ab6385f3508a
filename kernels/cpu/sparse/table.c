/* The table, the check of the indices, and the division of rows among threads. */
#include "cpu/sparse/sparse.h"

int64_t skf_stretch_start(const skf_csr *a, int64_t part, int64_t parts) {
  int64_t work = a->entries + a->rows, wanted = work / parts * part + work % parts * part / parts;
  int64_t low = 0, high = a->rows;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (skf_row_start(a, middle) + middle >= wanted)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

typedef struct {
  skf_csr a;
  int64_t parts;
  skf_structure *found; /* by each part */
} examination;

/* skf_examine_entry for 32-bit columns, in a form that compilers vectorise. It changes nothing and
 * returns false if some column is out of range. */
static bool examine_narrow_entries(const skf_csr *a, int64_t first, int64_t end,
                                   skf_structure *found) {
  const int32_t *columns = a->columns;
  int32_t lowest = a->base, highest = (int32_t)skf_min(a->cols - 1 + a->base, INT32_MAX);
  int32_t outside = 0, descents = 0;
  for (int64_t at = first; at < end; at++) {
    outside |= (columns[at] < lowest) | (columns[at] > highest);
    descents += columns[at] <= columns[at - 1];
  }
  if (!outside) found->disorder += descents;
  return !outside;
}

/* The stretches are in step, so that typically the second loop finds its columns in the cache. */
SKF_SPECIALISED void examine_stretch(skf_csr a, int64_t part, int64_t parts, skf_structure *total) {
  skf_structure found = *total;
  int64_t entries = skf_ceil_div(a.entries, parts), offsets = skf_ceil_div(a.rows + 1, parts);
  int64_t first = part * entries, end = skf_min(first + entries, a.entries);
  bool done =
      a.index_type == SKF_INDEX32 && first > 0 && examine_narrow_entries(&a, first, end, &found);
  for (int64_t at = first; at < end && !done; at++) skf_examine_entry(&a, at, &found);
  for (int64_t at = part * offsets; at < skf_min((part + 1) * offsets, a.rows + 1); at++)
    skf_examine_offset(&a, at, &found);
  *total = found;
}

static void examine_part(void *user, int64_t part, int thread) {
  const examination *job = user;
  skf_structure *found = &job->found[thread];
  if (job->a.index_type == SKF_INDEX32)
    examine_stretch(skf_typed(job->a, SKF_INDEX32, job->a.dtype), part, job->parts, found);
  else
    examine_stretch(skf_typed(job->a, SKF_INDEX64, job->a.dtype), part, job->parts, found);
}

static skf_status examine(skf_device_state *state, const skf_csr *a, skf_structure *found) {
  const int64_t part_size = 1 << 16;
  int64_t threads = skf_threads_for(4 * (a->entries + a->rows));
  examination job = {.a = *a, .parts = 1 + (a->entries + a->rows) / part_size};
  skf_mark mark = skf_cpu_mark(state);
  SKF_TRY(skf_cpu_scratch(state, threads * sizeof *found, &job.found));
  *found = skf_blank_structure();
  for (int64_t thread = 0; thread < threads; thread++) job.found[thread] = *found;
  skf_run_tasks(examine_part, &job, job.parts, threads);
  for (const skf_structure *part = job.found; part < job.found + threads; part++) {
    found->bad_offset = skf_min(found->bad_offset, part->bad_offset);
    found->bad_entry = skf_min(found->bad_entry, part->bad_entry);
    found->disorder += part->disorder;
    found->longest = skf_max(found->longest, part->longest);
    found->pairs += part->pairs;
  }
  skf_cpu_rewind(state, mark);
  return SKF_OK;
}

const skf_sparse_ops skf_cpu_sparse_ops = {.examine = examine,
                                           .multiply = skf_cpu_sparse_multiply,
                                           .scatter = skf_cpu_sparse_scatter,
                                           .round_trip = skf_cpu_sparse_round_trip,
                                           .expand = skf_cpu_sparse_expand,
                                           .gram = skf_cpu_sparse_gram,
                                           .inspect = skf_cpu_sparse_survey,
                                           .row_squares = skf_cpu_sparse_row_squares,
                                           .sparse_sketch = skf_cpu_sparse_signs,
                                           .add_picks = skf_cpu_sparse_picks};
