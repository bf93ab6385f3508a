/* Feeds libFuzzer's inputs to the readers. The first byte picks one, and the rest is the file.
 * A reader may refuse, if it says why. What it accepts must then be safe to use. */
#include <math.h>
#include <sketchfit/sketchfit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "image/files.h"
#include "io/array_file.h"
#include "io/sparse.h"
#include "run/file.h"

enum { MOST_TOUCHED = 1 << 12 };

static void require(bool holds) {
  if (!holds) abort();
}

static void refused_clearly(const failure *why) { require(why->exit_status && why->message[0]); }

static void try_array(const char *path, bool sparse) {
  array a = {0};
  failure why = {0};
  if (sparse) keep_sparse(&a, 1 << 20);
  if (!read_array(path, &(table_options){0}, &a, &why)) {
    refused_clearly(&why);
  } else if (!a.sparse.offsets.data) {
    require(array_size(&a) > 0);
    volatile double last = creal(array_entry(&a, array_size(&a) - 1));
    (void)last;
    if (array_size(&a) <= MOST_TOUCHED) array_convert(&a, SKF_COMPLEX128, &why);
  }
  array_free(&a);
}

static void save(const char *path, const uint8_t *data, size_t bytes) {
  FILE *file = fopen(path, "wb");
  require(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

/* BART's pair of files: the first NUL ends the header, and the rest is the data. */
static void try_pair(const uint8_t *data, size_t bytes) {
  char folder[] = "/tmp/sketchfit-fuzz-XXXXXX", header[64], values[64];
  require(mkdtemp(folder));
  snprintf(header, sizeof header, "%s/k.hdr", folder);
  snprintf(values, sizeof values, "%s/k.cfl", folder);
  size_t length = strnlen((const char *)data, bytes), start = length + (length < bytes);
  save(header, data, length);
  save(values, data + start, bytes - start);
  picture p = {0};
  failure why = {0};
  if (read_picture(values, &(table_options){0}, &p, &why)) {
    skf_matrix view = picture_view(&p);
    require((size_t)(view.rows * view.cols) * skf_dtype_size(view.dtype) == bytes - start);
    largest_magnitude(&p.values);
  } else {
    refused_clearly(&why);
  }
  array_free(&p.values);
  require(remove(header) == 0 && remove(values) == 0 && remove(folder) == 0);
}

static bool read_as_fit_does(table *t, parsed *rows, failure *why) {
  TRY(table_guess_uses(t, why));
  for (int64_t i = 0; i < t->column_count; i++) {
    if (t->columns[i].likely_use == USE_LEVEL)
      TRY(table_choose_levels(t, i, 8, why));
    else
      table_choose(t, i, t->columns[i].likely_use ? t->columns[i].likely_use : USE_NUMBER);
  }
  t->caller_drops_missing = true;
  return table_read_all(t, rows, why);
}

static void try_table(const char *path, const char *encoding) {
  input in = {0};
  table t = {0};
  parsed rows = {0};
  failure why = {0};
  if (!input_open(&in, path, &why) ||
      !table_open(&t, &in, &(table_options){.encoding = encoding}, &why) ||
      !read_as_fit_does(&t, &rows, &why))
    refused_clearly(&why);
  buffer_free(&rows.values);
  table_close(&t);
  input_close(&in);
}

static void try_jobs(const char *path) {
  job_file file = {0};
  failure why = {0};
  bool read = read_job_file(path, &file, &why);
  if (!read) refused_clearly(&why);
  for (size_t job = 0; read && job < json_array_size(file.jobs); job++) {
    for (size_t group = 0; group < group_count(&file, job); group++) {
      const char *scores;
      scope where = group_scope(&file, job, group);
      require(text_of(where, "a") && scheme_of(where));
      scoring_of(where, &scores);
    }
  }
  json_decref(file.root);
}

static skf_matrix new_row(int64_t cols, skf_dtype dtype) {
  return (skf_matrix){calloc(cols + 1, skf_dtype_size(dtype)), 1, cols, .dtype = dtype};
}

static void use_regression(skf_context *ctx, const skf_regression *fit) {
  const skf_regression_summary *summary = skf_regression_summarise(fit);
  skf_column *columns = calloc(summary->predictor_count + 1, sizeof *columns);
  const double zero = 0;
  for (int64_t i = 0; i < summary->predictor_count; i++) {
    columns[i] = summary->predictors[i];
    columns[i].values = &zero;
  }
  skf_matrix values = new_row(summary->target_count, SKF_FLOAT64);
  skf_matrix lower = new_row(summary->target_count, SKF_FLOAT64);
  skf_prediction_outputs outputs = {.size = sizeof outputs, .values = &values};
  if (summary->has_inference) outputs.lower = &lower;
  skf_table row = {columns, summary->predictor_count, 1};
  skf_regression_predict(ctx, fit, &row, &outputs, NULL);
  free(values.data);
  free(lower.data);
  free(columns);
}

static void use_surrogate(skf_context *ctx, const skf_surrogate *surrogate) {
  skf_surrogate_summary summary = {.size = sizeof summary};
  require(skf_surrogate_describe(ctx, surrogate, &summary) == SKF_OK);
  skf_dtype dtype = summary.coefficients.dtype;
  skf_matrix point = new_row(summary.space.input_count, SKF_FLOAT64);
  skf_matrix values = new_row(summary.output_count, dtype);
  skf_matrix gradients = new_row(summary.output_count * point.cols, dtype);
  skf_surrogate_predict(ctx, surrogate, &point, 1, &values, &gradients);
  free(point.data);
  free(values.data);
  free(gradients.data);
}

static bool accepted(const skf_context *ctx, skf_status status) {
  require(status == SKF_OK || skf_message(ctx)[0]);
  return status == SKF_OK;
}

static void try_model(skf_context *ctx, const char *path) {
  skf_model_file *file = NULL;
  skf_regression *fit = NULL;
  skf_surrogate *surrogate = NULL;
  if (!accepted(ctx, skf_model_file_read(ctx, path, &file))) return;
  if (accepted(ctx, skf_regression_from_file(ctx, file, &fit))) use_regression(ctx, fit);
  if (accepted(ctx, skf_surrogate_from_file(ctx, file, &surrogate))) use_surrogate(ctx, surrogate);
  skf_regression_destroy(fit);
  skf_surrogate_destroy(surrogate);
  skf_model_file_destroy(file);
}

/* Mends the checksum first, or no change would get past it. */
static void try_accumulator(skf_context *ctx, const uint8_t *data, size_t bytes) {
  uint64_t sum = UINT64_C(0xcbf29ce484222325);
  if (bytes < sizeof sum) return;
  for (size_t i = 0; i < bytes - sizeof sum; i++) sum = (sum ^ data[i]) * UINT64_C(0x100000001b3);
  char *mended = memcpy(malloc(bytes), data, bytes);
  memcpy(mended + bytes - sizeof sum, &sum, sizeof sum);
  skf_accumulator *loaded;
  skf_accumulator_info info = {.size = sizeof info};
  if (accepted(ctx, skf_accumulator_from_bytes(ctx, mended, bytes, &loaded)) &&
      accepted(ctx, skf_accumulator_describe(ctx, loaded, &info)) &&
      info.cols + info.targets < 64) {
    skf_matrix x = new_row((info.cols + info.intercept) * info.targets, info.dtype);
    x.rows = info.cols + info.intercept;
    x.cols = info.targets;
    skf_accumulator_solve(ctx, loaded, NULL, &x, NULL);
    free(x.data);
  }
  skf_accumulator_destroy(loaded);
  free(mended);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
  if (bytes == 0) return 0;
  char path[32];
  int descriptor = memfd_create("input", 0);
  require(write(descriptor, data + 1, bytes - 1) == (ssize_t)bytes - 1);
  snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  skf_context *ctx;
  skf_context_options options = {.size = sizeof options, .device = SKF_DEVICE_CPU};
  require(skf_context_create(&options, &ctx) == SKF_OK);
  switch (data[0]) {
  case 'a': try_array(path, false); break;
  case 's': try_array(path, true); break;
  case 'b': try_pair(data + 1, bytes - 1); break;
  case 't': try_table(path, NULL); break;
  case 'u': try_table(path, "UTF-16"); break;
  case 'j': try_jobs(path); break;
  case 'm': try_model(ctx, path); break;
  case 'c': try_accumulator(ctx, data + 1, bytes - 1); break;
  default: break;
  }
  skf_context_destroy(ctx);
  close(descriptor);
  return 0;
}
