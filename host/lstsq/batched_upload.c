/* A batch in host memory, solved on the GPU a parcel of members at a time. The threads pack one
 * parcel into pinned memory while the last one crosses the bus. A shared matrix crosses once.
 *
 * A parcel is a run of bytes with the same layout on both sides: inputs, then outputs. */
#include <string.h>

#include "core/matrix.h"
#include "lstsq/batched.h"

enum { INPUTS = 3, ALIGNMENT = 256, STAGING_BYTES = 64 << 10 };

typedef struct {
  skf_context *ctx;
  const skf_batch_job *job;
  skf_batch shared[INPUTS]; /* of A, B and the weights: the device's copy, if there is one */
  bool listed;              /* lists cross as they are, and index the shared copies */
  bool ragged;              /* members differ in size, so gathered ones need views */
  bool present[INPUTS];     /* on the device */
  int64_t capacity;         /* of a parcel, in bytes */
  void *staging;
} route;

typedef struct {
  char *host, *device;
  int64_t input_bytes, bytes;
  skf_batch_job members; /* the caller's job, for those in this parcel */
  skf_batch_job job;     /* what the device is given */
  int64_t *starts;       /* in host memory: of each member's rows, then its entries of A */
} parcel;

static void *on_host(const parcel *box, const void *on_device) {
  return box->host + ((const char *)on_device - box->device);
}

/* Room in the parcel, by its address on the device. */
static void *take(parcel *box, int64_t bytes) {
  void *taken = box->device + box->bytes;
  box->bytes += skf_round_up(bytes, ALIGNMENT);
  return taken;
}

/* A member that the device cannot take crosses as a harmless one of the least size. */
static int find_packed(const route *way, const skf_batch_job *job, int64_t index,
                       skf_member *member, int64_t *rows, int64_t *unknowns) {
  int status = skf_find_member(job, index, member);
  bool least = status != SKF_OK && way->ragged;
  *rows = least ? 0 : way->ragged ? member->rows : skf_job_rows(job);
  *unknowns = job->a.views ? (least ? 1 : member->unknowns) : job->a.cols;
  return status;
}

static bool is_gathered(const route *way, int input) {
  return way->present[input] && !way->shared[input].data;
}

static int64_t most_unknowns(const skf_batch_job *job) {
  return skf_min(job->a.cols, job->most_width - job->b.cols);
}

/* At least what a member adds to a parcel. */
static int64_t member_bytes(const route *way, int64_t rows, int64_t unknowns) {
  const int64_t fixed = 64 + INPUTS * sizeof(skf_matrix);
  const skf_batch_job *job = way->job;
  int64_t k = job->b.cols, n = most_unknowns(job);
  int64_t width = is_gathered(way, 0) * unknowns + is_gathered(way, 1) * k + is_gathered(way, 2);
  int64_t outputs = 2 * n * k + (skf_batch_present(&job->r) ? n * n : 0);
  return fixed + 8 * k + (rows * width + outputs) * skf_entry_bytes(job->a.dtype) +
         way->listed * rows * 16;
}

static int64_t most_members(const route *way) {
  return way->capacity / member_bytes(way, way->ragged ? 0 : skf_job_rows(way->job), 0) + 1;
}

/* Takes as many members from `first` on as fit, and sums their sizes. */
static void choose_members(const route *way, int64_t first, parcel *box) {
  int64_t count = 0, bytes = 0;
  box->starts[0] = box->starts[1] = 0;
  for (; first + count < way->job->count; count++) {
    skf_member member;
    int64_t rows = skf_job_rows(way->job), unknowns = way->job->a.cols;
    if (way->ragged) find_packed(way, way->job, first + count, &member, &rows, &unknowns);
    bytes += member_bytes(way, rows, unknowns);
    if (bytes > way->capacity) break;
    box->starts[2 * count + 2] = box->starts[2 * count] + rows;
    box->starts[2 * count + 3] = box->starts[2 * count + 1] + rows * unknowns;
  }
  box->members = skf_job_range(way->job, first, count);
}

static skf_batch dense_batch(parcel *box, skf_matrix model, int64_t entries) {
  model.memory = SKF_DEVICE;
  model.data = take(box, entries * skf_entry_bytes(model.dtype));
  return skf_batch_strided(model, model.rows * model.cols);
}

static skf_batch output_batch(parcel *box, const skf_batch *given, int64_t rows, int64_t cols) {
  if (!skf_batch_present(given)) return *given;
  return dense_batch(box, skf_view(NULL, rows, cols, SKF_COLUMN_MAJOR, given->dtype),
                     box->members.count * rows * cols);
}

/* `packed` is where each gathered input starts; in a ragged parcel the job sees it through views.
 */
static void lay_out(const route *way, parcel *box, skf_batch packed[INPUTS]) {
  const skf_batch_job *given = &box->members;
  skf_batch_job *job = &box->job;
  skf_dtype dtype = given->a.dtype, real = skf_real_dtype(dtype);
  int64_t count = given->count, rows = box->starts[2 * count], k = given->b.cols;
  int64_t m = skf_min(skf_job_rows(given), given->most_rows), n = most_unknowns(given);
  skf_layout layout = given->a.col_stride == 1 ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR;
  const skf_matrix models[INPUTS] = {skf_view(NULL, m, n, layout, dtype),
                                     skf_view(NULL, m, k, SKF_COLUMN_MAJOR, dtype),
                                     skf_view(NULL, m, 1, SKF_COLUMN_MAJOR, real)};
  const int64_t entries[INPUTS] = {box->starts[2 * count + 1], rows * k, rows};
  skf_batch *inputs[INPUTS] = {&job->a, &job->b, &job->weights};
  box->bytes = 0;
  *job = (skf_batch_job){.count = count,
                         .most_rows = given->most_rows,
                         .most_width = given->most_width,
                         .listed = way->listed,
                         .ridge = given->ridge};
  for (int i = 0; i < INPUTS; i++) {
    *inputs[i] = way->shared[i];
    if (!is_gathered(way, i)) continue;
    *inputs[i] = packed[i] = dense_batch(box, models[i], entries[i]);
    if (!way->ragged) continue;
    inputs[i]->data = NULL;
    inputs[i]->views = take(box, count * (int64_t)sizeof(skf_matrix));
  }
  if (way->listed)
    job->lists = (skf_row_lists){
        .indices = take(box, rows * 8),
        .weights = given->lists.weights ? take(box, rows * skf_entry_bytes(real)) : NULL,
        .starts = way->ragged ? take(box, (count + 1) * 8) : NULL,
        .longest = m,
        .total = rows};
  if (given->ridges) job->ridges = take(box, count * 8);
  box->input_bytes = box->bytes;
  job->x = output_batch(box, &given->x, n, k);
  job->standard_errors = output_batch(box, &given->standard_errors, n, k);
  job->r = output_batch(box, &given->r, n, n);
  job->statuses = take(box, count * 4);
  job->ranks = take(box, count * 4);
  job->minimum_norms = take(box, count * 4);
  if (given->conditions) job->conditions = take(box, count * 8);
  if (given->residual_norms) job->residual_norms = take(box, count * k * 8);
}

static void pack_list(const parcel *box, const skf_member *member, int64_t rows, bool sound) {
  const skf_row_lists *lists = &box->job.lists;
  int64_t start = box->starts[2 * member->index];
  int64_t bytes = skf_entry_bytes(skf_real_dtype(box->job.a.dtype));
  if (lists->starts) ((int64_t *)on_host(box, lists->starts))[member->index + 1] = start + rows;
  if (!sound) {
    memset(on_host(box, lists->indices + start), 0xff, rows * sizeof(int64_t));
    return;
  }
  memcpy(on_host(box, lists->indices + start), member->indices, rows * sizeof(int64_t));
  if (lists->weights)
    memcpy((char *)on_host(box, lists->weights) + start * bytes, member->list_weights,
           rows * bytes);
}

static void pack_member(const route *way, const parcel *box, const skf_batch packed[INPUTS],
                        int64_t index) {
  skf_member member;
  int64_t rows, unknowns, start = box->starts[2 * index];
  bool sound = find_packed(way, &box->members, index, &member, &rows, &unknowns) == SKF_OK;
  if (way->listed) return pack_list(box, &member, rows, sound);
  const skf_batch *inputs[INPUTS] = {&box->job.a, &box->job.b, &box->job.weights};
  const int64_t cols[INPUTS] = {unknowns, member.targets, 1};
  const int64_t offsets[INPUTS] = {box->starts[2 * index + 1], start * member.targets, start};
  skf_rows to = {.a = {.rows = rows, .dtype = box->job.a.dtype}};
  skf_matrix *parts[INPUTS] = {&to.a, &to.b, &to.weights};
  for (int i = 0; i < INPUTS; i++) {
    if (!is_gathered(way, i)) continue;
    int64_t bytes = skf_entry_bytes(packed[i].dtype);
    bool by_rows = way->ragged ? i == 0 && member.a.col_step == 1 : packed[i].row_stride > 1;
    *parts[i] = skf_view((char *)packed[i].data + offsets[i] * bytes, rows, cols[i],
                         by_rows ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR, packed[i].dtype);
    if (way->ragged) *(skf_matrix *)on_host(box, inputs[i]->views + index) = *parts[i];
    parts[i]->data = on_host(box, parts[i]->data);
    if (!sound) memset(parts[i]->data, 0, rows * cols[i] * bytes);
  }
  if (sound) SKF_RUN(&way->ctx->cpu, gather, &member, &to);
}

static void pack(const route *way, int64_t first, parcel *box) {
  skf_batch packed[INPUTS] = {0};
  choose_members(way, first, box);
  lay_out(way, box, packed);
  if (box->job.lists.starts) *(int64_t *)on_host(box, box->job.lists.starts) = 0;
  if (box->job.ridges)
    memcpy(on_host(box, box->job.ridges), box->members.ridges, box->job.count * sizeof(double));
#pragma omp parallel for schedule(guided)
  for (int64_t index = 0; index < box->job.count; index++) pack_member(way, box, packed, index);
}

static void unpack_matrix(const parcel *box, const skf_batch *batch, int64_t index, int64_t rows,
                          int64_t cols, skf_slice to) {
  skf_slice from;
  int64_t bytes = skf_entry_bytes(batch->dtype);
  if (!to.data || !skf_find_slice(batch, index, rows, cols, &from)) return;
  const char *entries = on_host(box, from.data);
  for (int64_t col = 0; col < cols; col++)
    for (int64_t row = 0; row < rows; row++)
      memcpy((char *)to.data + (row * to.row_step + col * to.col_step) * bytes,
             entries + (row + col * from.col_step) * bytes, bytes);
}

/* Finds a member, and fails it or marks it as large unless the device can take it. */
static bool mark_member(const skf_batch_job *job, int64_t index, skf_member *member) {
  int status = job->statuses[index] = skf_find_member(job, index, member);
  if (status > SKF_OK) skf_fail_member((skf_team){0, 1}, job, member, status);
  return status == SKF_OK;
}

static void unpack_member(const parcel *box, int64_t index) {
  const skf_batch_job *job = &box->job, *given = &box->members;
  skf_member member;
  if (!mark_member(given, index, &member)) return;
  int64_t n = member.unknowns, k = member.targets;
  unpack_matrix(box, &job->x, index, n, k, member.x);
  unpack_matrix(box, &job->standard_errors, index, n, k, member.standard_errors);
  unpack_matrix(box, &job->r, index, n, n, member.r);
  skf_write_verdict(given, index, *(int32_t *)on_host(box, job->statuses + index),
                    *(int32_t *)on_host(box, job->ranks + index),
                    job->conditions ? *(double *)on_host(box, job->conditions + index) : 0,
                    *(int32_t *)on_host(box, job->minimum_norms + index));
  if (job->residual_norms)
    memcpy(given->residual_norms + index * k, on_host(box, job->residual_norms + index * k),
           k * sizeof(double));
}

static skf_status start_upload(const route *way, const parcel *box) {
  skf_matrix from = skf_view(box->host, box->input_bytes / 8, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix to = from;
  to.data = box->device;
  to.memory = SKF_DEVICE;
  return SKF_RUN(&way->ctx->cuda, upload_start, &from, &to, 1, way->staging, STAGING_BYTES);
}

static skf_status solve_and_unpack(const route *way, const parcel *box) {
  int64_t start = box->input_bytes;
  SKF_TRY(SKF_RUN(&way->ctx->cuda, solve_batch, &box->job));
  SKF_TRY(skf_copy_bytes(way->ctx, box->device + start, SKF_DEVICE, box->host + start, SKF_HOST,
                         box->bytes - start));
#pragma omp parallel for schedule(guided)
  for (int64_t index = 0; index < box->job.count; index++) unpack_member(box, index);
  return SKF_OK;
}

/* Copies the inputs that all members share, where that saves gathering them. */
static skf_status upload_shared(route *way) {
  const skf_batch_job *job = way->job;
  const skf_batch *inputs[INPUTS] = {&job->a, &job->b, &job->weights};
  skf_matrix views[INPUTS];
  bool shared[INPUTS], all = true;
  for (int i = 0; i < INPUTS; i++) {
    const skf_batch *input = inputs[i];
    skf_slice slice = {input->data, input->row_stride, input->col_stride};
    int64_t bytes = input->rows * input->cols * skf_entry_bytes(input->dtype);
    way->present[i] = skf_batch_present(input);
    shared[i] = skf_batch_shared(input) && bytes <= way->ctx->tuning.budget / 6 &&
                skf_view_slice(input, slice, input->rows, input->cols, &views[i]);
    all &= shared[i];
  }
  way->listed = all && job->lists.indices;
  if (job->listed && !way->listed) way->present[2] |= job->lists.indices || job->lists.weights;
  for (int i = 0; i < INPUTS && (way->listed || !(job->listed || way->ragged)); i++) {
    if (!shared[i] || !way->present[i]) continue;
    SKF_TRY(skf_clone(way->ctx, SKF_DEVICE, views[i], &views[i]));
    way->shared[i] = skf_batch_strided(views[i], 0);
  }
  return SKF_OK;
}

static skf_status open_parcels(route *way, parcel boxes[2]) {
  const int64_t slack = 24 * ALIGNMENT; /* for rounding up each array */
  skf_context *ctx = way->ctx;
  const skf_batch_job *job = way->job;
  int64_t largest =
      member_bytes(way, skf_min(skf_job_rows(job), job->most_rows), most_unknowns(job));
  double all = (double)largest * (double)job->count;
  way->capacity = skf_max((int64_t)fmin(all, (double)ctx->tuning.budget / 10), largest);
  SKF_TRY(skf_scratch(ctx, SKF_PINNED, STAGING_BYTES, &way->staging));
  for (int i = 0; i < (all > (double)way->capacity ? 2 : 1); i++) {
    SKF_TRY(skf_scratch(ctx, SKF_PINNED, way->capacity + slack, (void **)&boxes[i].host));
    SKF_TRY(skf_scratch(ctx, SKF_DEVICE, way->capacity + slack, (void **)&boxes[i].device));
    SKF_TRY(skf_scratch(ctx, SKF_HOST, 2 * (most_members(way) + 1) * sizeof(int64_t),
                        (void **)&boxes[i].starts));
  }
  return SKF_OK;
}

/* Whether no member is small enough for the device. */
static bool all_large(const skf_batch_job *job) {
  return job->b.cols + (job->a.views ? 1 : job->a.cols) > job->most_width ||
         (skf_job_uniform(job) && skf_job_rows(job) > job->most_rows);
}

skf_status skf_solve_uploaded(skf_context *ctx, const skf_batch_job *job) {
  if (all_large(job)) {
    skf_member member;
    for (int64_t index = 0; index < job->count; index++) mark_member(job, index, &member);
    return SKF_OK;
  }
  skf_mark mark = skf_scratch_mark(ctx);
  route way = {.ctx = ctx, .job = job, .ragged = !skf_job_uniform(job)};
  parcel boxes[2] = {0};
  SKF_TRY(upload_shared(&way));
  SKF_TRY(open_parcels(&way, boxes));
  pack(&way, 0, &boxes[0]);
  SKF_TRY(start_upload(&way, &boxes[0]));
  for (int64_t done = 0, turn = 0; done < job->count; turn++) {
    parcel *box = &boxes[turn % 2], *next = &boxes[1 - turn % 2];
    done += box->job.count;
    if (done < job->count) pack(&way, done, next);
    SKF_TRY(ctx->cuda.ops->upload_finish(ctx->cuda.state));
    if (done < job->count) SKF_TRY(start_upload(&way, next));
    SKF_TRY(solve_and_unpack(&way, box));
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
