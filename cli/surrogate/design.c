/* sketchfit design */
#include <inttypes.h>
#include <math.h>

#include "io/csv_output.h"
#include "io/output.h"
#include "report.h"
#include "surrogate/commands.h"
#include "surrogate/space.h"

typedef struct {
  space_options space;
  const char *output, *extend;
  int64_t count;
  skf_sampling sampling;
  double failure;
} design_options;

/* The columns are the inputs, the weight, and any others of the design that is being extended. */
typedef struct {
  described_space space;
  loaded_table old;
  bool old_weights;
  skf_matrix existing, existing_weights;
  buffer names, values;
  int64_t rows, cols;
  char delimiter;
} design;

static bool read_old_design(design *d, const settings *s, const char *path, failure *why) {
  table *t = &d->old.table;
  int64_t inputs = d->space.space.input_count;
  TRY(open_points(&d->old, path, s, &d->space.space, why));
  d->old_weights = has_unused(t, "weight");
  if (d->old_weights) TRY(table_choose_named(t, "weight", USE_WEIGHT, why));
  for (int64_t index = t->has_row_labels; index < t->column_count; index++) {
    const column *other = &t->columns[index];
    if (other->use) continue;
    if (other->numeric)
      table_choose(t, index, USE_NUMBER);
    else
      print_message("the column %s is not numbers, and is not carried over", other->name);
  }
  TRY(table_read_all(t, &d->old.rows, why));
  d->existing = slots_view(&d->old, 0, inputs);
  d->existing_weights = slots_view(&d->old, inputs, 1);
  return true;
}

static bool lay_out(design *d, failure *why) {
  const table *old = &d->old.table;
  int64_t inputs = d->space.space.input_count, first_other = inputs + d->old_weights;
  int64_t others = old->slots ? old->slots - first_other : 0;
  d->cols = inputs + 1 + others;
  TRY(buffer_zeros(&d->names, (double)d->cols * sizeof(char *), why));
  TRY(buffer_zeros(&d->values, (double)d->rows * (double)d->cols * sizeof(double), why));
  const char **names = (const char **)d->names.data;
  for (int64_t j = 0; j < inputs; j++) {
    names[j] = d->space.space.inputs[j].name;
    if (span_is(span_of(names[j]), "weight"))
      return REFUSE(why, "the design has a column named weight, so give that input another name");
  }
  names[inputs] = "weight";
  for (const column *c = old->columns; others && c < old->columns + old->column_count; c++)
    if (c->use && c->slot >= first_other) names[inputs + 1 + c->slot - first_other] = c->name;
  const double *known = (const double *)d->old.rows.values.data;
  for (int64_t row = 0; others && row < d->rows; row++)
    for (int64_t k = 0; k < others; k++)
      ((double *)d->values.data)[row * d->cols + inputs + 1 + k] =
          row < d->existing.rows ? known[row * old->slots + first_other + k] : NAN;
  return true;
}

static void write_design(FILE *file, const void *content) {
  const design *d = content;
  write_csv_header(file, (const char *const *)d->names.data, d->cols, d->delimiter);
  write_csv_rows(file, (const double *)d->values.data, d->rows, d->cols, d->delimiter);
}

/* Users often have the mean and deviation of the input itself, so show what theirs were taken for.
 */
static void explain_lognormal_inputs(const skf_space *space) {
  for (const skf_input *entry = space->inputs; entry < space->inputs + space->input_count;
       entry++) {
    if (entry->law != SKF_LAW_LOGNORMAL) continue;
    double variance = pow(entry->parameters[1], 2), mean = exp(entry->parameters[0] + variance / 2);
    print_message("the law of %s describes its logarithm, so it has mean %.5g and deviation %.3g",
                  entry->name, mean, mean * sqrt(expm1(variance)));
  }
}

static bool print_design(const design *d, const settings *s, int64_t terms, int64_t draws,
                         failure *why) {
  const design_options *given = s->own;
  explain_lognormal_inputs(&d->space.space);
  if (d->rows < draws)
    print_message("%" PRId64 " draws gave %" PRId64 " distinct points", draws, d->rows);
  if (d->rows < terms)
    print_message("%" PRId64 " points are fewer than the %" PRId64
                  " terms, so the fit will need --sparse or gradients",
                  d->rows, terms);
  if (!given->output) return true;
  json_t *facts =
      json_pack("{ss sI sI sI ss}", "status", "ok", "terms", (json_int_t)terms, "count",
                (json_int_t)d->rows, "new_points", (json_int_t)(d->rows - d->existing.rows),
                "sampling", skf_sampling_name(given->sampling));
  bool printed = !s->json || print_json(facts, NULL, 0, why);
  if (!s->json) print_facts(facts);
  json_decref(facts);
  return printed;
}

static bool make_design(skf_context *ctx, const settings *s, design *d, failure *why) {
  const design_options *given = s->own;
  const skf_space *space = &d->space.space;
  if (given->space.degree.automatic)
    return REFUSE(why, "a design needs a degree: give the highest that the fit may choose");
  if (!given->output && s->json) return REFUSE(why, "design --json needs -o FILE for the points");
  if (given->output) TRY(check_csv_output(given->output, &d->delimiter, why));
  const char *read[] = {given->extend, given->space.pool, given->space.indices};
  for (int i = 0; i < 3; i++)
    if (read[i]) TRY(check_not_input(given->output, read[i], why));
  TRY(describe_space(s, &d->space, why));
  if (given->extend)
    TRY(read_old_design(d, s, given->extend, why) || FAILED_IN(why, d->old.in.name));
  TRY(take_ranges(&d->space, d->existing, why));
  skf_points_options options = {.size = sizeof options,
                                .seed = s->seed,
                                .sampling = given->sampling,
                                .failure = given->failure,
                                .pool = d->space.given_pool,
                                .existing = given->extend ? &d->existing : NULL,
                                .existing_weights = d->old_weights ? &d->existing_weights : NULL};
  int64_t terms, draws = given->count, inputs = space->input_count;
  TRY(accept_status(ctx, skf_space_terms(ctx, space, &terms), why));
  if (!draws) TRY(accept_status(ctx, skf_plan_points(ctx, space, &options, &draws), why));
  d->rows = draws;
  TRY(lay_out(d, why));
  skf_matrix points = skf_view(d->values.data, draws, inputs, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_matrix weights =
      skf_view((double *)d->values.data + inputs, draws, 1, SKF_ROW_MAJOR, SKF_FLOAT64);
  points.ld = weights.ld = d->cols;
  TRY(accept_status(ctx, skf_choose_points(ctx, space, &options, &points, &weights, &d->rows),
                    why));
  if (given->output)
    TRY(write_file(given->output, write_design, d, why));
  else
    write_design(stdout, d);
  return print_design(d, s, terms, draws, why);
}

static bool run_design(skf_context *ctx, const settings *s, failure *why) {
  design d = {.delimiter = ','};
  bool succeeded = make_design(ctx, s, &d, why);
  described_space_free(&d.space);
  loaded_table_free(&d.old);
  buffer_free(&d.names);
  buffer_free(&d.values);
  return succeeded;
}

static const char *parse_sampling(const char *text, void *value) {
  return choose_word(text, "christoffel, arcsine or inputs", value);
}

#define AT(member) offsetof(design_options, member)

static const option_entry options[] = {
    SPACE_OPTION_ENTRIES,
    {0, 0, "count", "M", parse_size, AT(count), "of points in all (default: the planner's)"},
    {0, 0, "failure", "P", parse_probability, AT(failure),
     "the chance that the planner's count is too few (0.05)"},
    {0, 0, "sampling", "RULE", parse_sampling, AT(sampling),
     "christoffel (default), arcsine or inputs"},
    {0, 0, "extend", "TABLE", parse_text, AT(extend),
     "add to this design, keeping its rows and results"},
    {0, 'o', "output", "FILE", parse_text, AT(output),
     "write .csv or .tsv, perhaps with .gz (default: standard output)"},
    {0}};

const command design_command = {
    .id = COMMAND_READER,
    .name = "design",
    .usage = "design --input NAME=LAW ... --degree D [-o POINTS.csv] [OPTIONS]",
    .summary = "Choose where to run an expensive simulator",
    .details =
        "Writes a column for each input, and the column weight. Add a column for each output,\n"
        "and give the table to `sketchfit surrogate` with the same inputs.\n"
        "\n" LAWS_HELP "\n"
        "Examples:\n"
        "  sketchfit design --input a=uniform:1:2 --input b=normal:0:0.5 --degree 4 -o points.csv\n"
        "  sketchfit design --input a=uniform:1:2 --degree 8 --extend runs.csv -o more.csv\n",
    .options = options,
    .own_size = sizeof(design_options),
    .run = run_design};
