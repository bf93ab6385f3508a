/* sketchfit surrogate */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>

#include "io/array_file.h"
#include "io/output.h"
#include "io/sparse.h"
#include "plot/figure.h"
#include "report.h"
#include "surrogate/commands.h"
#include "surrogate/show.h"
#include "surrogate/space.h"

typedef struct {
  bool wanted;
  int64_t terms;
} sparse_choice;

typedef struct {
  space_options space;
  text_list targets, gradients;
  const char *weights, *mass, *save, *plot;
  bool no_weights;
  sparse_choice sparse;
  int64_t most_degree;
} surrogate_options;

/* The table's slots are the inputs, the outputs, the gradients as given, and the weights. */
typedef struct {
  const surrogate_options *given;
  described_space space;
  loaded_table runs;
  buffer output_names, gradient_places, gradients, left_out;
  int64_t outputs;
  const char *weights;
  array mass;
  skf_surrogate *surrogate;
  skf_model_file *file;
} study;

static bool add_output(study *self, int64_t index, failure *why) {
  table *t = &self->runs.table;
  table_choose(t, index, USE_NUMBER);
  self->outputs++;
  return buffer_append(&self->output_names, (const void *)&t->columns[index].name, sizeof(char *),
                       why);
}

/* A name that no column has may be a pattern, such as u*. */
static bool choose_target(study *self, const char *name, failure *why) {
  table *t = &self->runs.table;
  int64_t before = self->outputs, index;
  bool pattern = strpbrk(name, "*?") && !table_has(t, name);
  for (index = t->has_row_labels; pattern && index < t->column_count; index++) {
    const column *c = &t->columns[index];
    if (c->use || span_is(span_of(c->name), "weight") || fnmatch(name, c->name, 0)) continue;
    TRY(add_output(self, index, why));
  }
  if (self->outputs > before) return true;
  return table_find_unused(t, name, &index, why) && add_output(self, index, why);
}

static bool choose_targets(study *self, failure *why) {
  bool succeeded = true;
  for (int64_t i = 0; succeeded && i < self->given->targets.count; i++) {
    name_list list = {0};
    succeeded = split_names("--target", self->given->targets.texts[i], ',', &list, why);
    for (int64_t k = 0; succeeded && k < list.count; k++)
      succeeded = choose_target(self, list.names[k], why);
    name_list_free(&list);
  }
  return succeeded;
}

/* What follows NAME and the sign at the start of the text, or NULL. */
static const char *after_name(const char *text, const char *name, char sign) {
  return span_starts(span_of(text), name) && text[strlen(name)] == sign ? text + strlen(name) + 1
                                                                        : NULL;
}

/* Finds the column that [OUTPUT:]INPUT=COLUMN names, and its place in skf_samples' gradients. */
static const char *place_gradient(const study *self, const char *text, int64_t *position) {
  const skf_space *space = &self->space.space;
  const char *const *outputs = (const char *const *)self->output_names.data;
  for (int64_t output = 0; output < self->outputs; output++) {
    const char *rest = after_name(text, outputs[output], ':');
    if (!rest && self->outputs == 1) rest = text;
    for (int64_t j = 0; rest && j < space->input_count; j++) {
      const char *name = after_name(rest, space->inputs[j].name, '=');
      *position = output * space->input_count + j;
      if (name) return name;
    }
  }
  return NULL;
}

static bool choose_gradients(study *self, failure *why) {
  const text_list *given = &self->given->gradients;
  TRY(buffer_zeros(&self->gradient_places, (double)given->count * sizeof(int64_t), why));
  int64_t *places = (int64_t *)self->gradient_places.data;
  for (int64_t i = 0; i < given->count; i++) {
    const char *name = place_gradient(self, given->texts[i], &places[i]);
    if (!name)
      return REFUSE(why, "--gradient takes %sINPUT=COLUMN, with the names in use, not \"%s\"",
                    self->outputs > 1 ? "OUTPUT:" : "", given->texts[i]);
    for (int64_t earlier = 0; earlier < i; earlier++)
      if (places[earlier] == places[i])
        return REFUSE(why, "--gradient %s gives a derivative twice", given->texts[i]);
    TRY(table_choose_named(&self->runs.table, name, USE_NUMBER, why));
  }
  return true;
}

static bool read_runs(study *self, const settings *s, failure *why) {
  const surrogate_options *given = self->given;
  table *t = &self->runs.table;
  TRY(open_points(&self->runs, s->operands[0], s, &self->space.space, why));
  TRY(choose_targets(self, why) && choose_gradients(self, why));
  self->weights = given->weights;
  if (!given->weights && !given->no_weights && has_unused(t, "weight")) {
    self->weights = "weight";
    print_message("using the column weight as weights; --no-weights ignores it");
  } else if (!given->weights && !given->no_weights && has_unused(t, "weights")) {
    print_message("the column weights is not used; name it with --weights if it should be");
  }
  if (self->weights) TRY(table_choose_named(t, self->weights, USE_WEIGHT, why));
  t->text_advice = "; leave the outputs of a failed run blank";
  return table_read_all(t, &self->runs.rows, why);
}

static bool gather_samples(study *self, skf_samples *samples, failure *why) {
  int64_t inputs = self->space.space.input_count, count = self->given->gradients.count;
  *samples = (skf_samples){.size = sizeof *samples,
                           .points = slots_view(&self->runs, 0, inputs),
                           .values = slots_view(&self->runs, inputs, self->outputs)};
  if (self->weights) samples->weights = slots_view(&self->runs, self->runs.table.slots - 1, 1);
  if (!count) return true;
  skf_matrix from = slots_view(&self->runs, inputs + self->outputs, count);
  int64_t width = inputs * self->outputs;
  TRY(buffer_zeros(&self->gradients, (double)from.rows * (double)width * sizeof(double), why));
  const int64_t *places = (const int64_t *)self->gradient_places.data;
  for (int64_t row = 0; row < from.rows; row++) {
    double *to = (double *)self->gradients.data + row * width;
    for (int64_t at = 0; at < width; at++) to[at] = NAN;
    for (int64_t i = 0; i < count; i++) to[places[i]] = ((double *)from.data)[row * from.ld + i];
  }
  samples->gradients = skf_view(self->gradients.data, from.rows, width, SKF_ROW_MAJOR, SKF_FLOAT64);
  return true;
}

static void report_failed_runs(skf_matrix values, int64_t dropped) {
  enum { MOST_LISTED = 8 };
  char list[MOST_LISTED * 24] = "";
  int listed = 0, length = 0;
  for (int64_t row = 0; row < values.rows && listed < MOST_LISTED; row++) {
    bool failed = false;
    for (int64_t output = 0; output < values.cols; output++)
      failed |= !isfinite(((double *)values.data)[row * values.ld + output]);
    if (failed)
      length +=
          snprintf(list + length, sizeof list - length, "%s%" PRId64, listed++ ? ", " : "", row);
  }
  print_message("left out %" PRId64 " failed run%s, with a blank or infinite output: row%s %s%s, "
                "counting from 0",
                dropped, plural(dropped), plural(dropped), list, dropped > listed ? ", ..." : "");
}

static bool read_mass(study *self, skf_matrix *dense, skf_csr *sparse,
                      skf_surrogate_options *options, failure *why) {
  array *mass = &self->mass;
  keep_sparse(mass, 0);
  TRY(read_array(self->given->mass, &(table_options){0}, mass, why));
  if (mass->dimensions > 2 || mass->element.kind == 'c')
    return REFUSE(why, "%s: the mass matrix must be a real matrix or vector", mass->name);
  TRY(array_convert(mass, SKF_FLOAT64, why));
  if (array_is_sparse(mass)) {
    *sparse = array_csr(mass);
    options->sparse_mass = sparse;
    return true;
  }
  *dense = array_view(mass);
  if (dense->rows == 1) *dense = skf_view(dense->data, dense->cols, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  options->mass = dense;
  return true;
}

static bool check_usage(const surrogate_options *given, const char *table_path, failure *why) {
  if (!given->targets.count) return REFUSE(why, "name the outputs' columns with --target");
  if (given->weights && given->no_weights)
    return REFUSE(why, "--weights and --no-weights contradict each other");
  if (given->most_degree && !given->space.degree.automatic)
    return REFUSE(why, "--most-degree needs --degree auto");
  if (given->save) TRY(check_model_output(given->save, why));
  if (given->plot) TRY(check_plot_output(given->plot, why));
  const char *read[] = {table_path, given->mass, given->space.pool, given->space.indices};
  for (int i = 0; i < 4; i++)
    if (read[i]) TRY(check_not_input(given->save, read[i], why));
  return true;
}

static bool fit_surrogate(skf_context *ctx, const settings *s, study *self, failure *why) {
  const surrogate_options *given = self->given;
  skf_samples samples;
  TRY(check_usage(given, s->operands[0], why) && describe_space(s, &self->space, why));
  TRY(read_runs(self, s, why) || FAILED_IN(why, self->runs.in.name));
  TRY(gather_samples(self, &samples, why) && take_ranges(&self->space, samples.points, why));
  skf_surrogate_options options = {.size = sizeof options,
                                   .auto_degree = given->space.degree.automatic,
                                   .sparse = given->sparse.wanted,
                                   .most_degree = given->most_degree,
                                   .sparsity = given->sparse.terms,
                                   .drop_failed = 1,
                                   .pool = self->space.given_pool,
                                   .output_names = (const char *const *)self->output_names.data};
  skf_matrix dense_mass, left_out = {0};
  skf_csr sparse_mass;
  if (given->mass) TRY(read_mass(self, &dense_mass, &sparse_mass, &options, why));
  if (given->plot) {
    int64_t rows = samples.values.rows;
    TRY(buffer_zeros(&self->left_out, (double)rows * (double)self->outputs * sizeof(double), why));
    left_out = skf_view(self->left_out.data, rows, self->outputs, SKF_ROW_MAJOR, SKF_FLOAT64);
    left_out.ld = self->outputs;
    options.left_out = &left_out;
  }
  skf_status status =
      skf_surrogate_fit(ctx, &self->space.space, &samples, &options, &self->surrogate);
  skf_surrogate_summary summary = {.size = sizeof summary};
  TRY(accept_status(ctx, status, why));
  TRY(accept_status(ctx, skf_surrogate_describe(ctx, self->surrogate, &summary), why));
  if (summary.rows_dropped) report_failed_runs(samples.values, summary.rows_dropped);
  if (given->save)
    TRY(accept_status(ctx, skf_surrogate_to_file(ctx, self->surrogate, &self->file), why) &&
        write_model(ctx, self->file, given->save, why));
  if (given->plot) TRY(plot_surrogate(given->plot, &summary, samples.values, left_out, why));
  return print_surrogate(&summary, self->weights, given->mass != NULL, s->json, why);
}

static bool run_surrogate(skf_context *ctx, const settings *s, failure *why) {
  study self = {.given = s->own};
  bool succeeded = fit_surrogate(ctx, s, &self, why);
  skf_model_file_destroy(self.file);
  skf_surrogate_destroy(self.surrogate);
  array_free(&self.mass);
  buffer *buffers[] = {&self.output_names, &self.gradient_places, &self.gradients, &self.left_out};
  for (int i = 0; i < 4; i++) buffer_free(buffers[i]);
  loaded_table_free(&self.runs);
  described_space_free(&self.space);
  return succeeded;
}

static const char *parse_sparse(const char *text, void *value) {
  sparse_choice *choice = value;
  *choice = (sparse_choice){.wanted = true};
  return text ? parse_size(text, &choice->terms) : NULL;
}

#define AT(member) offsetof(surrogate_options, member)

static const option_entry options[] = {
    {0, 0, "target", "Y,Z", parse_repeated, AT(targets),
     "the outputs' columns; a name may be a pattern, as in 'u*'"},
    SPACE_OPTION_ENTRIES,
    {0, 0, "most-degree", "D", parse_size, AT(most_degree), "the highest that auto may choose"},
    {0, 0, "sparse", "[=S]", parse_sparse, AT(sparse),
     "keep only the terms that matter, or S beside the constant"},
    {0, 0, "weights", "NAME", parse_text, AT(weights),
     "the weights' column (default: weight, if there is one)"},
    {0, 0, "no-weights", NULL, parse_flag, AT(no_weights), "weigh all runs equally"},
    {0, 0, "gradient", "[OUTPUT:]INPUT=COLUMN", parse_repeated, AT(gradients),
     "a column of derivatives, blank where they are not known"},
    {0, 0, "mass", "M", parse_text, AT(mass),
     "the outputs' norm: a dense or sparse matrix, or quadrature weights"},
    {0, 0, "save", "MODEL", parse_text, AT(save), "write the model, for predict"},
    {0, 0, "plot", "FILE", parse_text, AT(plot),
     "draw the indices, and predicted against observed, as .svg"},
    {0}};

const command surrogate_command = {
    .id = COMMAND_READER,
    .name = "surrogate",
    .usage = "surrogate TABLE --target Y --input NAME=LAW ... --degree D|auto [OPTIONS]",
    .summary = "Learn a function from samples, with its error and sensitivities",
    .details =
        "Each row is one run. A run with a blank output has failed, and is left out. An input\n"
        "with no law is taken to be uniform over the range of its column.\n"
        "\n" LAWS_HELP "\n"
        "Examples:\n"
        "  sketchfit surrogate runs.csv --target y --input a=uniform:1:2 --degree auto\n"
        "  sketchfit surrogate runs.csv --target 'u*' --input a --degree 4 --mass M.mtx\n",
    .operand_count = 1,
    .options = options,
    .own_size = sizeof(surrogate_options),
    .run = run_surrogate};
