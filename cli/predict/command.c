/* sketchfit predict */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "io/csv_output.h"
#include "io/output.h"
#include "predict/predict.h"
#include "progress.h"
#include "report.h"
#include "surrogate/commands.h"

static const predictor *const predictors[] = {&regression_predictor, &surrogate_predictor, NULL};

/* Outputs are made and written in pieces of about this many values. */
enum { VALUES_AT_ONCE = 1 << 19 };

typedef struct {
  prediction shared;
  const predictor *kind;
  input in;
  table table;
  parsed rows;
  buffer outputs;
  char delimiter;
  int64_t row_count, blank_rows;
  progress bar;
  failure *why;
} run;

bool name_output(prediction *p, const char *what, const char *name, bool several, failure *why) {
  json_t *text = several ? json_sprintf("%s_%s", what, name) : json_string(what);
  return json_array_append_new(p->outputs, text) == 0 || FAIL(why, "cannot name an output");
}

bool check_model_output(const char *path, failure *why) { return check_writable(path, why); }

static void write_model_text(FILE *file, const void *text) { fputs(text, file); }

bool write_model(skf_context *ctx, skf_model_file *file, const char *path, failure *why) {
  const char *text;
  TRY(accept_status(ctx, skf_model_file_text(ctx, file, &text), why));
  return write_file(path, write_model_text, text, why);
}

/* What cannot start as JSON does is refused unread: it may be the table, and huge. */
static bool read_model_text(input *in, buffer *text, failure *why) {
  const size_t most = (size_t)SKF_MODEL_FILE_MOST_MIB << 20;
  TRY(skip_byte_order_mark(in, why) && input_read(in, 1, text, why));
  if (!text->size || !is_one_of(*text->data, "{[ \t\r\n"))
    return REFUSE(why, "this is not a model that sketchfit saved; the model comes first, and then "
                       "the table");
  if ((size_t)in->mappable_bytes <= most) TRY(input_read(in, most, text, why));
  return input_is_spent(in) ||
         REFUSE(why, "the model file is larger than the limit of %d MiB", SKF_MODEL_FILE_MOST_MIB);
}

static bool start_predictor(run *r, const skf_model_file *file, failure *why) {
  const char *kind = skf_model_file_kind(file);
  for (const predictor *const *known = predictors; *known; known++) {
    if (strcmp(kind, (*known)->kind) != 0) continue;
    r->shared.state = calloc(1, (*known)->state_size);
    if (!r->shared.state) return FAIL(why, "out of memory");
    r->kind = *known;
    return r->kind->load(&r->shared, file, why);
  }
  return REFUSE(why, "this sketchfit knows no model of the kind \"%s\"; use a newer one",
                excerpt_of(span_of(kind)).text);
}

static bool load_model(run *r, const char *path, failure *why) {
  skf_context *ctx = r->shared.ctx;
  input in;
  buffer text = {0};
  skf_model_file *file = NULL;
  bool succeeded = input_open(&in, path, why) && read_model_text(&in, &text, why) &&
                   accept_status(ctx, skf_model_file_parse(ctx, text.data, text.size, &file), why);
  buffer_free(&text);
  succeeded = succeeded && start_predictor(r, file, why);
  skf_model_file_destroy(file);
  input_close(&in);
  return succeeded || FAILED_IN(why, in.name);
}

static bool write_header(run *r, FILE *file) {
  buffer names = {0};
  size_t count = json_array_size(r->shared.outputs);
  TRY(buffer_zeros(&names, (double)count * sizeof(char *), r->why));
  for (size_t i = 0; i < count; i++)
    ((const char **)names.data)[i] = json_string_value(json_array_get(r->shared.outputs, i));
  write_csv_header(file, (const char *const *)names.data, (int64_t)count, r->delimiter);
  buffer_free(&names);
  return true;
}

static bool predict_rows(run *r, FILE *file) {
  int64_t width = (int64_t)json_array_size(r->shared.outputs), most = VALUES_AT_ONCE / width + 1;
  int64_t rows = table_row_count(&r->table, &r->rows);
  for (int64_t first = 0; first < rows; first += most) {
    int64_t count = rows - first < most ? rows - first : most;
    TRY(buffer_reserve(&r->outputs, count * width * sizeof(double), r->why));
    const double *inputs = (const double *)r->rows.values.data + first * r->table.slots;
    double *outputs = (double *)r->outputs.data;
    TRY(r->kind->predict(&r->shared, inputs, count, outputs, r->why));
    for (int64_t i = 0; i < count; i++) r->blank_rows += isnan(outputs[i * width]) != 0;
    write_csv_rows(file, outputs, count, width, r->delimiter);
  }
  r->row_count += rows;
  return true;
}

static bool predict_all(run *r, FILE *file) {
  TRY(write_header(r, file));
  while (!input_is_spent(&r->in) && !ferror(file)) {
    r->rows.values.size = 0;
    TRY(table_read(&r->table, &r->rows, r->why) || FAILED_IN(r->why, r->in.name));
    TRY(predict_rows(r, file));
    if (file != stdout) progress_update(&r->bar, r->row_count, input_fraction(&r->in));
  }
  return true;
}

static void write_predictions(FILE *file, const void *content) {
  predict_all((run *)content, file);
}

static bool open_table(run *r, const settings *s, failure *why) {
  TRY(input_open(&r->in, s->operands[1], why) && table_open(&r->table, &r->in, &s->table, why));
  r->table.keep_empty_rows = true;
  TRY(r->kind->choose_columns(&r->shared, why));
  if (!r->table.slots) table_choose(&r->table, 0, USE_PLACE);
  return true;
}

static bool print_outcome(const run *r, const settings *s, failure *why) {
  json_t *report = json_pack("{ss ss sI sI sO}", "status", "ok", "kind", r->kind->kind, "rows",
                             (json_int_t)r->row_count, "rows_blank", (json_int_t)r->blank_rows,
                             "columns", r->shared.outputs);
  json_object_update(report, r->shared.report);
  bool succeeded = !s->json || print_json(report, NULL, 0, why);
  if (!s->json) print_facts(report);
  json_decref(report);
  return succeeded;
}

static bool predict(run *r, const settings *s, failure *why) {
  const char *output = r->shared.options->output;
  if (!output && s->json) return REFUSE(why, "predict --json needs -o FILE for the predictions");
  if (output) TRY(check_csv_output(output, &r->delimiter, why));
  TRY(check_not_input(output, s->operands[1], why));
  TRY(load_model(r, s->operands[0], why));
  TRY(open_table(r, s, why) || FAILED_IN(why, r->in.name));
  r->bar = progress_start("rows");
  bool written = output ? write_file(output, write_predictions, r, why) : predict_all(r, stdout);
  progress_clear(&r->bar);
  TRY(written);
  if (r->kind->finish) r->kind->finish(&r->shared);
  return !output || print_outcome(r, s, why);
}

static bool run_predict(skf_context *ctx, const settings *s, failure *why) {
  run r = {.shared = {ctx, s->own, &r.table, json_array(), json_object(), NULL},
           .delimiter = ',',
           .why = why};
  bool succeeded = predict(&r, s, why);
  if (r.kind) r.kind->free(&r.shared);
  free(r.shared.state);
  json_decref(r.shared.outputs);
  json_decref(r.shared.report);
  buffer_free(&r.outputs);
  buffer_free(&r.rows.values);
  table_close(&r.table);
  input_close(&r.in);
  return succeeded;
}

static const char *parse_interval(const char *text, void *value) {
  bool of_mean = text && strcmp(text, "confidence") == 0;
  *(interval_choice *)value = of_mean ? INTERVAL_CONFIDENCE : INTERVAL_PREDICTION;
  return !text || of_mean || strcmp(text, "prediction") == 0 ? NULL : "prediction or confidence";
}

#define AT(member) offsetof(predict_options, member)

static const option_entry options[] = {
    {0, 'o', "output", "FILE", parse_text, AT(output),
     "write .csv or .tsv, perhaps with .gz (default: standard output)"},
    {0, 0, "interval", "[=KIND]", parse_interval, AT(interval),
     "regression: add lower and upper; prediction (default) or confidence"},
    {0, 0, "confidence", "P", parse_probability, AT(confidence),
     "of the intervals (default: that of the fit)"},
    {0, 0, "gradient", NULL, parse_flag, AT(gradient), "surrogate: add the derivatives"},
    {0, 0, "extrapolate", NULL, parse_flag, AT(extrapolate),
     "surrogate: accept points outside an input's range"},
    {0}};

const command predict_command = {
    .id = COMMAND_READER,
    .name = "predict",
    .usage = "predict MODEL TABLE [-o OUT.csv] [OPTIONS]",
    .summary = "Apply a saved model to the rows of a table",
    .details =
        "The model comes from --save. Columns are matched by name, and others are ignored. Each\n"
        "row of the table gives one row, with the column prediction, or prediction_NAME for each\n"
        "of several outputs. A row with a missing value or an unseen level is left blank.\n"
        "\n"
        "Examples:\n"
        "  sketchfit predict price.json new.csv -o predicted.csv\n"
        "  sketchfit predict price.json new.csv -o predicted.csv --interval --confidence 0.9\n",
    .operand_count = 2,
    .options = options,
    .own_size = sizeof(predict_options),
    .run = run_predict};
