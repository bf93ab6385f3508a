/* Turns a caller's arguments into a job. */
#include <inttypes.h>

#include "core/arguments.h"
#include "lstsq/batched.h"

enum { AXES = 3, MOST_ARRAYS = 20 };

/* Members, rows and columns, by rising stride. Axes of length 1 have a stride of 0. */
typedef struct {
  int64_t length[AXES], stride[AXES];
} axes;

static axes axes_of(const skf_batch *batch, int64_t count) {
  axes sorted = {{batch->pointers ? 1 : count, batch->rows, batch->cols},
                 {batch->member_stride, batch->row_stride, batch->col_stride}};
  for (int i = 0; i < AXES; i++) {
    int64_t length = sorted.length[i], stride = length > 1 ? sorted.stride[i] : 0;
    int place = i;
    for (; place > 0 && sorted.stride[place - 1] > stride; place--) {
      sorted.length[place] = sorted.length[place - 1];
      sorted.stride[place] = sorted.stride[place - 1];
    }
    sorted.length[place] = length;
    sorted.stride[place] = stride;
  }
  return sorted;
}

static skf_status check_strides(skf_context *ctx, const char *name, const skf_batch *batch,
                                int64_t count, bool output) {
  if (batch->member_stride < 0 || batch->row_stride < (batch->rows > 1) ||
      batch->col_stride < (batch->cols > 1))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s has strides %" PRId64 ", %" PRId64 " and %" PRId64
                    " between members, rows and columns: check its layout and leading dimension",
                    name, batch->member_stride, batch->row_stride, batch->col_stride);
  axes sorted = axes_of(batch, count);
  double span = 1;
  for (int i = 0; i < AXES; i++) {
    if (output && sorted.length[i] > 1 && (double)sorted.stride[i] < span)
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s has strides that make its entries overlap",
                      name);
    span += (double)(sorted.length[i] - 1) * (double)sorted.stride[i];
  }
  if (span <= 0x1p56) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is larger than any memory", name);
}

static skf_status read_batch(skf_context *ctx, const char *name, const skf_batch *given,
                             int64_t count, bool output, skf_batch *batch) {
  if (!given) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is NULL", name);
  *batch = *given;
  if ((unsigned)batch->dtype > SKF_COMPLEX64 || (unsigned)batch->memory > SKF_PINNED)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s has an unknown dtype or memory", name);
  if (batch->memory == SKF_PINNED) batch->memory = SKF_HOST;
  if (batch->rows <= 0 || batch->cols <= 0 || batch->cols > INT32_MAX ||
      (double)batch->rows * (double)batch->cols > 0x1p56)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is %s: its members are %" PRId64 " x %" PRId64,
                    name, batch->rows <= 0 || batch->cols <= 0 ? "empty" : "too large", batch->rows,
                    batch->cols);
  if (!count) return SKF_OK;
  if (!!batch->data + !!batch->pointers + !!batch->views != 1)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s needs exactly one of data, pointers and views",
                    name);
  if ((uintptr_t)batch->data % skf_entry_bytes(skf_real_dtype(batch->dtype)))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is not aligned for %s", name,
                    skf_dtype_name(batch->dtype));
  return batch->views ? SKF_OK : check_strides(ctx, name, batch, count, output);
}

/* Reads a batch that must agree with A. */
static skf_status read_beside(skf_context *ctx, const skf_batch_job *job, const char *name,
                              const skf_batch *given, skf_matrix wanted, bool output,
                              skf_batch *batch) {
  SKF_TRY(read_batch(ctx, name, given, job->count, output, batch));
  if (batch->memory != job->a.memory)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "%s and A are in different memories: a batch lies wholly in one", name);
  skf_matrix shape = {.rows = batch->rows, .cols = batch->cols, .dtype = batch->dtype};
  return skf_check_shape(ctx, name, shape, wanted.rows, wanted.cols, wanted.dtype);
}

static skf_matrix shape_of(int64_t rows, int64_t cols, skf_dtype dtype) {
  return (skf_matrix){.rows = rows, .cols = cols, .dtype = dtype};
}

static skf_status read_batches(skf_context *ctx, const skf_batch *a, const skf_batch *b,
                               const skf_batched_options *options, const skf_batch *x,
                               skf_batch_job *job) {
  SKF_TRY(read_batch(ctx, "A", a, job->count, false, &job->a));
  int64_t m = a->rows, n = a->cols, k = b ? b->cols : 0;
  skf_dtype dtype = a->dtype, real = skf_real_dtype(dtype);
  SKF_TRY(read_beside(ctx, job, "B", b, shape_of(m, k, dtype), false, &job->b));
  SKF_TRY(read_beside(ctx, job, "X", x, shape_of(n, k, dtype), true, &job->x));
  if (options->weights)
    SKF_TRY(read_beside(ctx, job, "weights", options->weights, shape_of(m, 1, real), false,
                        &job->weights));
  if (options->standard_errors)
    SKF_TRY(read_beside(ctx, job, "standard_errors", options->standard_errors, shape_of(n, k, real),
                        true, &job->standard_errors));
  if (options->r)
    SKF_TRY(read_beside(ctx, job, "R", options->r, shape_of(n, n, dtype), true, &job->r));
  return SKF_OK;
}

static skf_status check_lists(skf_context *ctx, const skf_row_lists *lists, int64_t count) {
  if (lists->longest < 0 || lists->total < 0 || lists->total > INT64_C(1) << 56)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "lists.longest is %" PRId64 " and lists.total %" PRId64 ": both are counts",
                    lists->longest, lists->total);
  if (!lists->longest && lists->total)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "lists.longest is 0: set it to the most rows in a member");
  if (lists->starts || !count || lists->longest <= lists->total / count) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                  "lists.total is %" PRId64 ", too few for %" PRId64 " members of %" PRId64 " rows",
                  lists->total, count, lists->longest);
}

/* The memory that a call is sure to use, as matrices. */
typedef struct {
  skf_memory memory;
  int count;
  const char *names[MOST_ARRAYS];
  skf_matrix views[MOST_ARRAYS];
} footprint;

static void add_array(footprint *used, const char *name, const void *data, int64_t count,
                      int64_t entry_bytes) {
  skf_matrix view =
      entry_bytes % 8 ? skf_view(data, count, 1, SKF_COLUMN_MAJOR, SKF_FLOAT32)
                      : skf_view(data, count * (entry_bytes / 8), 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  view.memory = used->memory;
  used->names[used->count] = name;
  used->views[used->count++] = view;
}

/* Of a batch with gaps along several axes, only the runs along one of them are taken. */
static void add_batch(footprint *used, const char *name, const skf_batch *batch, int64_t count) {
  if (batch->views) return add_array(used, name, batch->views, count, sizeof *batch->views);
  if (batch->pointers) return add_array(used, name, batch->pointers, count, sizeof(void *));
  axes sorted = axes_of(batch, count);
  skf_matrix view = {batch->data, 1, 1, 1, SKF_COLUMN_MAJOR, batch->dtype, used->memory, 0};
  for (int i = 0; i < AXES; i++)
    if (sorted.stride[i] == view.rows && view.cols == 1) {
      view.ld = view.rows *= sorted.length[i];
    } else if (sorted.stride[i] > view.rows) {
      view.ld = sorted.stride[i];
      view.cols = sorted.length[i];
    }
  used->names[used->count] = name;
  used->views[used->count++] = view;
}

static skf_status check_memory(skf_context *ctx, const skf_batch_job *job) {
  footprint used = {.memory = job->a.memory};
  int64_t count = job->count;
  add_batch(&used, "A", &job->a, count);
  add_batch(&used, "B", &job->b, count);
  add_batch(&used, "weights", &job->weights, count);
  add_array(&used, "lists.indices", job->lists.indices, job->lists.total, sizeof(int64_t));
  add_array(&used, "lists.weights", job->lists.weights, job->lists.total,
            skf_entry_bytes(skf_real_dtype(job->a.dtype)));
  add_array(&used, "lists.starts", job->lists.starts, count + 1, sizeof(int64_t));
  add_array(&used, "ridges", job->ridges, count, sizeof(double));
  int inputs = used.count;
  add_batch(&used, "X", &job->x, count);
  add_batch(&used, "standard_errors", &job->standard_errors, count);
  add_batch(&used, "R", &job->r, count);
  add_array(&used, "statuses", job->statuses, count, sizeof(int32_t));
  add_array(&used, "ranks", job->ranks, count, sizeof(int32_t));
  add_array(&used, "minimum_norms", job->minimum_norms, count, sizeof(int32_t));
  add_array(&used, "conditions", job->conditions, count, sizeof(double));
  add_array(&used, "residual_norms", job->residual_norms, count * job->b.cols, sizeof(double));
  for (int i = 0; i < used.count; i++) {
    skf_matrix view = used.views[i];
    if (!view.data) continue;
    if ((uintptr_t)view.data % skf_entry_bytes(skf_real_dtype(view.dtype)))
      return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s is not aligned", used.names[i]);
    for (int other = 0; i >= inputs && other < i; other++)
      if (skf_views_overlap(view, used.views[other]))
        return skf_fail(ctx, SKF_INVALID_ARGUMENT, "%s overlaps %s", used.names[i],
                        used.names[other]);
    SKF_TRY(skf_check_reachable(ctx, used.names[i], view));
  }
  return SKF_OK;
}

static skf_status choose_engine(skf_context *ctx, skf_batch_job *job, skf_engine **engine) {
  double rows = (double)job->count * (double)skf_job_rows(job), parts = skf_parts(job->a.dtype);
  double n = (double)job->a.cols, k = (double)job->b.cols;
  double flops = 2 * parts * parts * rows * n * (2 * k + (skf_job_shares_factor(job) ? 0 : n));
  double entries = rows * (k + (skf_batch_shared(&job->a) ? 0 : n));
  SKF_TRY(skf_choose_engine(ctx, job->a.memory == SKF_DEVICE, flops,
                            entries * (double)skf_entry_bytes(job->a.dtype), engine));
  job->most_rows = SKF_BATCH_MOST_ROWS;
  job->most_width = SKF_RUN(*engine, batch_width, job->a.dtype);
  /* The kernels take a host member whole, through two buffers on each side of the bus. */
  if (job->a.memory != (*engine)->ops->memory) {
    int64_t width = skf_min(job->a.cols + job->b.cols, job->most_width) + 1;
    int64_t affordable = ctx->tuning.budget / 4 / (width * skf_entry_bytes(job->a.dtype));
    job->most_rows = skf_min(job->most_rows, skf_max(affordable, 1024));
  }
  return SKF_OK;
}

skf_status skf_read_batch_job(skf_context *ctx, int64_t count, const skf_batch *a,
                              const skf_batch *b, const skf_batched_options *options,
                              const skf_batch *x, skf_batch_job *job, skf_engine **engine) {
  if (count < 0 || (double)count * (double)(b ? b->cols : 1) > 0x1p48)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "a batch cannot have %" PRId64 " members", count);
  if (!(options->ridge >= 0) || isinf(options->ridge))
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "ridge is %g, but must be finite and not negative",
                    options->ridge);
  *job = (skf_batch_job){.count = count,
                         .listed = options->lists != NULL,
                         .ridge = options->ridge,
                         .ridges = options->ridges,
                         .statuses = options->statuses,
                         .ranks = options->ranks,
                         .minimum_norms = options->minimum_norms,
                         .conditions = options->conditions,
                         .residual_norms = options->residual_norms};
  SKF_TRY(read_batches(ctx, a, b, options, x, job));
  if (options->lists) {
    job->lists = *options->lists;
    SKF_TRY(check_lists(ctx, &job->lists, count));
    job->lists.longest = skf_min(job->lists.longest, job->lists.total);
  }
  SKF_TRY(choose_engine(ctx, job, engine));
  return count ? check_memory(ctx, job) : SKF_OK;
}
