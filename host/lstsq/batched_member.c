/* The host's access to one member of a batch, whichever memory it lies in. */
#include "core/matrix.h"
#include "lstsq/batched.h"

skf_batch_job skf_job_range(const skf_batch_job *job, int64_t first, int64_t count) {
  skf_batch_job part = *job;
  part.first += first;
  part.count = count;
  if (part.ridges) part.ridges += first;
  if (part.statuses) part.statuses += first;
  if (part.ranks) part.ranks += first;
  if (part.minimum_norms) part.minimum_norms += first;
  if (part.conditions) part.conditions += first;
  if (part.residual_norms) part.residual_norms += first * job->b.cols;
  return part;
}

skf_status skf_copy_bytes(skf_context *ctx, const void *from, skf_memory from_memory, void *to,
                          skf_memory to_memory, int64_t bytes) {
  if (from == to) return SKF_OK;
  skf_matrix source = skf_view(from, bytes / 4, 1, SKF_COLUMN_MAJOR, SKF_FLOAT32), target = source;
  source.memory = from_memory;
  target.memory = to_memory;
  target.data = to;
  return skf_copy(ctx, source, target);
}

/* Makes member `at` of a batch its member 0. */
static skf_status narrow_batch(skf_context *ctx, int64_t at, skf_matrix *view, void **pointer,
                               skf_batch *batch) {
  if (batch->views) {
    SKF_TRY(skf_copy_bytes(ctx, batch->views + at, batch->memory, view, SKF_HOST, sizeof *view));
    batch->views = view;
  } else if (batch->pointers) {
    SKF_TRY(skf_copy_bytes(ctx, batch->pointers + at, batch->memory, pointer, SKF_HOST,
                           sizeof *pointer));
    batch->pointers = pointer;
  } else if (batch->data) {
    batch->data = (char *)batch->data + at * batch->member_stride * skf_entry_bytes(batch->dtype);
  }
  return SKF_OK;
}

skf_status skf_locate_member(skf_context *ctx, const skf_batch_job *job, int64_t index,
                             skf_located *located) {
  skf_batch_job *own = &located->job;
  skf_memory memory = job->a.memory;
  int64_t at = job->first + index;
  *own = skf_job_range(job, index, 1);
  own->first = 0;
  skf_batch *batches[] = {&own->a, &own->b, &own->weights, &own->x, &own->standard_errors, &own->r};
  for (size_t i = 0; i < sizeof batches / sizeof batches[0]; i++)
    SKF_TRY(narrow_batch(ctx, at, &located->views[i], &located->pointers[i], batches[i]));
  if (job->lists.starts) {
    SKF_TRY(skf_copy_bytes(ctx, job->lists.starts + at, memory, located->starts, SKF_HOST,
                           sizeof located->starts));
  } else {
    located->starts[0] = at * job->lists.longest;
    located->starts[1] = (at + 1) * job->lists.longest;
  }
  own->lists.starts = located->starts;
  if (own->ridges) {
    SKF_TRY(skf_copy_bytes(ctx, own->ridges, memory, &located->ridge, SKF_HOST, sizeof(double)));
    own->ridges = &located->ridge;
  }
  located->status = skf_find_member(own, 0, &located->member);
  return SKF_OK;
}

bool skf_view_slice(const skf_batch *batch, skf_slice slice, int64_t rows, int64_t cols,
                    skf_matrix *view) {
  *view = skf_view(slice.data, rows, cols, SKF_COLUMN_MAJOR, batch->dtype);
  view->memory = batch->memory;
  if (!slice.data) return true;
  if (rows <= 1 || slice.row_step == 1) {
    if (cols > 1) view->ld = slice.col_step;
    if (view->ld >= rows) return true;
  }
  view->layout = SKF_ROW_MAJOR;
  view->ld = slice.row_step;
  return (cols <= 1 || slice.col_step == 1) && view->ld >= cols;
}

bool skf_view_rows(const skf_batch_job *job, const skf_member *member, skf_rows *rows) {
  *rows = (skf_rows){0};
  return !member->indices && !member->list_weights &&
         skf_view_slice(&job->a, member->a, member->rows, member->unknowns, &rows->a) &&
         skf_view_slice(&job->b, member->b, member->rows, member->targets, &rows->b) &&
         (!member->weights.data ||
          skf_view_slice(&job->weights, member->weights, member->rows, 1, &rows->weights));
}

skf_status skf_gather_rows(skf_context *ctx, const skf_batch_job *job, const skf_member *member,
                           int64_t first, int64_t count, skf_memory memory, skf_rows *rows) {
  skf_memory home = job->a.memory;
  skf_dtype dtype = job->a.dtype;
  *rows = (skf_rows){.first_row = first};
  skf_matrix model = skf_view(NULL, count, member->unknowns,
                              member->a.col_step == 1 ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR, dtype);
  SKF_TRY(skf_scratch_like(ctx, home, model, &rows->a));
  SKF_TRY(skf_scratch_matrix(ctx, home, count, member->targets, dtype, &rows->b));
  if (member->indices || member->weights.data || member->list_weights)
    SKF_TRY(skf_scratch_matrix(ctx, home, count, 1, skf_real_dtype(dtype), &rows->weights));
  SKF_TRY(SKF_RUN(home == SKF_HOST ? &ctx->cpu : &ctx->cuda, gather, member, rows));
  if (rows->weights.data) SKF_TRY(skf_in_memory(ctx, memory, rows->weights, &rows->weights));
  SKF_TRY(skf_in_memory(ctx, memory, rows->a, &rows->a));
  return skf_in_memory(ctx, memory, rows->b, &rows->b);
}

int64_t skf_rows_at_once(const skf_context *ctx, const skf_batch_job *job,
                         const skf_member *member) {
  int64_t bytes = (member->unknowns + member->targets + 1) * skf_entry_bytes(job->a.dtype);
  return skf_max(ctx->tuning.budget / 8 / bytes, 1);
}

skf_status skf_store_slice(skf_context *ctx, skf_matrix host, const skf_batch *batch,
                           skf_slice slice) {
  skf_matrix view;
  if (!slice.data) return SKF_OK;
  if (skf_view_slice(batch, slice, host.rows, host.cols, &view)) return skf_store(ctx, host, view);
  for (int64_t col = 0; col < host.cols; col++) {
    skf_view_slice(batch, slice, host.rows, 1, &view);
    SKF_TRY(skf_store(ctx, skf_col_range(host, col, 1), view));
    slice.data = (char *)slice.data + slice.col_step * skf_entry_bytes(batch->dtype);
  }
  return SKF_OK;
}
