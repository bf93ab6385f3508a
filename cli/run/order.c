#include "run/order.h"

#include <inttypes.h>
#include <stdlib.h>

#include "report.h"
#include "solve/problem.h"

/* `weights` and `scores` may be NULL. */
typedef struct {
  stored_file *a, *b, *weights, *scores;
} group_files;

static bool read_column(store *data, const char *name, int64_t length, const char *what,
                        stored_file **file, failure *why) {
  if (!name) return true;
  TRY(store_read(data, name, file, why));
  const array *vector = &(*file)->read;
  if (vector->element.kind == 'c') return REFUSE(why, "%s: %ss must be real", vector->name, what);
  if (vector->shape[0] == length && vector->shape[1] == 1) return true;
  return REFUSE(why, "%s is %s, but must be a column of %" PRId64 " %ss", vector->name,
                shape_text(vector).text, length, what);
}

static bool read_files(store *data, scope where, group_files *files, failure *why) {
  *files = (group_files){0};
  TRY(store_read(data, text_of(where, "a"), &files->a, why));
  TRY(store_read(data, text_of(where, "b"), &files->b, why));
  const array *a = &files->a->read, *b = &files->b->read;
  int64_t rows = a->shape[0], block_rows = whole_of(value_of(where, "block_rows"), 1);
  if (b->shape[0] != rows)
    return REFUSE(why, "the shapes do not match: %s is %s and %s is %s", a->name,
                  shape_text(a).text, b->name, shape_text(b).text);
  if (rows % block_rows)
    return REFUSE(why,
                  "block_rows is %" PRId64 ", which does not divide the %" PRId64 " rows of %s",
                  block_rows, rows, a->name);
  const char *scores;
  scoring_of(where, &scores);
  return read_column(data, text_of(where, "weights"), rows, "weight", &files->weights, why) &&
         read_column(data, scores, rows / block_rows, "score", &files->scores, why);
}

static skf_dtype common_dtype(const group_files *files, size_t count) {
  dtype_needs needs = {0};
  for (const group_files *own = files; own < files + count; own++)
    note_elements(&needs, own->a->read.element, own->b->read.element,
                  own->weights ? own->weights->read.element : (element){0});
  return dtype_for(needs);
}

static bool add_part(const group_files *files, skf_dtype dtype, order *made, failure *why) {
  skf_dtype real = fits_single_precision(element_of(dtype)) ? SKF_FLOAT32 : SKF_FLOAT64;
  skf_job_data part = {0};
  TRY(store_view(files->a, dtype, &part.a, why) && store_view(files->b, dtype, &part.b, why));
  if (files->weights) TRY(store_view(files->weights, real, &part.weights, why));
  return buffer_append(&made->parts, &part, sizeof part, why);
}

static bool split_levels(skf_context *ctx, const skf_group *whole, const json_t *levels,
                         skf_group *groups, failure *why) {
  int64_t count = (int64_t)json_array_size(levels);
  buffer numbers = {0};
  TRY(buffer_zeros(&numbers, 2.0 * (double)count * sizeof(int64_t), why));
  int64_t *sizes = (int64_t *)numbers.data, *draws = sizes + count;
  for (int64_t level = 0; level < count; level++) {
    sizes[level] = whole_of(json_array_get(json_array_get(levels, level), 0), 0);
    draws[level] = whole_of(json_array_get(json_array_get(levels, level), 1), 0);
  }
  skf_status status = skf_split_levels(ctx, whole, count, sizes, draws, groups);
  buffer_free(&numbers);
  return accept_status(ctx, status, why);
}

/* Fixed rows and levels make several of the library's groups out of one of the file's. */
static bool add_groups(skf_context *ctx, scope where, const group_files *files, int64_t first_row,
                       order *made, failure *why) {
  const json_t *fixed = json_object_get(where.group, "fixed");
  const json_t *levels = json_object_get(where.group, "levels");
  skf_group whole = {.rule = scheme_of(where)->rule,
                     .allow_zeros = json_is_true(value_of(where, "allow_zeros")),
                     .first_row = first_row,
                     .block_rows = whole_of(value_of(where, "block_rows"), 1)};
  whole.outcomes = files->a->read.shape[0] / whole.block_rows;
  whole.count = levels ? whole_of(json_object_get(where.group, "count"), 0)
                       : whole_of(value_of(where, "count"), whole.outcomes);
  if (files->scores) TRY(store_view(files->scores, SKF_FLOAT64, &whole.scores, why));

  const char *path;
  skf_scoring scoring = scoring_of(where, &path);
  size_t count = levels ? json_array_size(levels) : fixed ? 2 : 1;
  for (size_t i = 0; i < count; i++)
    TRY(buffer_append(&made->groups, &whole, sizeof whole, why) &&
        buffer_append(&made->scorings, &scoring, sizeof scoring, why));
  skf_group *added = (skf_group *)(made->groups.data + made->groups.size) - count;
  if (levels) return split_levels(ctx, &whole, levels, added, why);
  return !fixed || accept_status(ctx, skf_split_fixed(ctx, &whole, whole_of(fixed, 0), added), why);
}

static bool failed_in_group(scope where, size_t group, failure *why) {
  char name[32];
  snprintf(name, sizeof name, "groups[%zu]", group);
  return where.group != where.job && FAILED_IN(why, name);
}

static bool add_design(skf_context *ctx, const job_file *file, size_t index, store *data,
                       group_files *files, order *made, failure *why) {
  size_t count = group_count(file, index);
  for (size_t group = 0; group < count; group++) {
    scope where = group_scope(file, index, group);
    if (!read_files(data, where, &files[group], why)) return failed_in_group(where, group, why);
  }
  skf_dtype dtype = common_dtype(files, count);
  int64_t rows = 0;
  for (size_t group = 0; group < count; group++) {
    scope where = group_scope(file, index, group);
    if (!add_part(&files[group], dtype, made, why) ||
        !add_groups(ctx, where, &files[group], rows, made, why))
      return failed_in_group(where, group, why);
    rows += files[group].a->read.shape[0];
  }
  made->job.data = (const skf_job_data *)made->parts.data;
  made->job.parts = (int64_t)count;
  made->job.design.groups = (const skf_group *)made->groups.data;
  made->job.design.count = (int64_t)(made->groups.size / sizeof(skf_group));
  made->job.scoring = (const skf_scoring *)made->scorings.data;
  return true;
}

static bool add_outputs(const store *data, scope where, int dimensions, order *made, failure *why) {
  skf_job *job = &made->job;
  skf_matrix *views[FIGURE_COUNT] = {&job->x, &job->mean, &job->deviations, &job->lower,
                                     &job->upper};
  skf_dtype dtype = job->data->a.dtype;
  const int64_t shape[] = {job->replicates, job->data->a.cols, job->data->b.cols};
  for (int figure = 0; figure < (job->replicates > 1 ? FIGURE_COUNT : 1); figure++) {
    TRY(array_create(&made->figures[figure], element_of(dtype), dimensions, shape + 1, why));
    *views[figure] = array_view(&made->figures[figure]);
  }
  if (!text_of(where, "each")) return true;
  TRY(resolve_path(data, text_of(where, "each"), &made->each_path, why));
  TRY(check_array_output(made->each_path, dimensions + 1, why));
  TRY(array_create(&made->each, element_of(dtype), dimensions + 1, shape, why));
  TRY(buffer_zeros(&made->statuses, (double)job->replicates * sizeof *job->statuses, why));
  job->each = skf_view(made->each.data, shape[0], shape[1] * shape[2], SKF_ROW_MAJOR, dtype);
  job->statuses = (int32_t *)made->statuses.data;
  return true;
}

bool prepare_order(skf_context *ctx, const settings *s, const job_file *file, size_t index,
                   store *data, order *made, failure *why) {
  scope where = job_scope(file, index);
  const json_t *seed = value_of(where, "seed"), *confidence = value_of(where, "confidence");
  made->name = text_of(where, "name");
  made->job = (skf_job){.size = sizeof(skf_job),
                        .ridge = json_number_value(value_of(where, "ridge")),
                        .seed = seed ? (uint64_t)whole_of(seed, 0) : s->seed,
                        .replicates = whole_of(value_of(where, "replicates"), 1),
                        .confidence = confidence ? json_number_value(confidence) : 0.95,
                        .spread = scheme_of(group_scope(file, index, 0))->spread,
                        .score_target = json_is_true(value_of(where, "score_target")),
                        .skip_residual = json_is_false(value_of(where, "residual")),
                        .distortion = json_is_true(value_of(where, "distortion")),
                        .check = s->check};
  buffer memory = {0};
  TRY(buffer_zeros(&memory, (double)group_count(file, index) * sizeof(group_files), why));
  group_files *files = (group_files *)memory.data;
  bool succeeded = add_design(ctx, file, index, data, files, made, why) &&
                   add_outputs(data, where, files->b->read.dimensions, made, why);
  buffer_free(&memory);
  return succeeded;
}

void order_free(order *made) {
  buffer_free(&made->parts);
  buffer_free(&made->groups);
  buffer_free(&made->scorings);
  buffer_free(&made->statuses);
  for (int figure = 0; figure < FIGURE_COUNT; figure++) array_free(&made->figures[figure]);
  array_free(&made->each);
  free(made->each_path);
}
