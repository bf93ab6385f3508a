/* sketchfit fit */
#include <inttypes.h>
#include <math.h>

#include "fit/design.h"
#include "report.h"

typedef struct {
  input in;
  table table;
  model model;
  parsed rows;
  design design;
  buffer results; /* the coefficients, then their standard errors */
  json_t *report;
} fit;

static bool read_design(const settings *s, fit *f, failure *why) {
  TRY(input_open(&f->in, s->operands[0], why) && table_open(&f->table, &f->in, &s->table, why));
  TRY(choose_model(s, &f->table, &f->model, why));
  f->table.drop_missing = true;
  f->table.text_advice = "; the column holds text, so choose columns of numbers with --columns "
                         "and --target";
  TRY(table_read_all(&f->table, &f->rows, why));
  if (f->rows.values.size) return build_design(&f->model, &f->rows.values, &f->design, why);
  if (!f->rows.dropped) return REFUSE(why, "it has no rows of data");
  return REFUSE(why,
                "no row is left: all %" PRId64 " have a missing value; leave out the empty "
                "columns with --columns",
                f->rows.dropped);
}

static json_t *by_term(const model *m, const double *values) {
  json_t *object = json_object(), *term;
  size_t index;
  json_array_foreach(m->terms, index, term)
      json_object_set_new(object, json_string_value(term), json_number(values[index]));
  return object;
}

static json_t *make_report(const settings *s, const fit *f, const skf_lstsq_report *solve,
                           const double *x, const double *errors) {
  double deviation =
      solve->residual_df > 0 ? solve->residual_norm / sqrt((double)solve->residual_df) : NAN;
  json_t *report = json_pack(
      "{ss so so sI sI so so}", "status", skf_status_name(solve->status), "coefficients",
      by_term(&f->model, x), "standard_errors", by_term(&f->model, errors), "rows_used",
      (json_int_t)f->design.b.rows, "rows_dropped", (json_int_t)f->rows.dropped, "r_squared",
      json_number(r_squared(&f->design, x)), "residual_sd", json_number(deviation));
  json_object_update_new(report, json_of_solve(solve, s->check));
  json_object_del(report, "rows");
  return report;
}

static void print_terms(const model *m, const double *x, const double *errors) {
  int width = (int)sizeof "term" - 1;
  size_t index;
  json_t *term;
  json_array_foreach(m->terms, index, term) {
    int needed = print_safely(NULL, json_string_value(term));
    if (needed > width && needed <= 48) width = needed;
  }
  printf("%-*s %18s %16s\n", width, "term", "coefficient", "standard error");
  json_array_foreach(m->terms, index, term) {
    int used = print_safely(stdout, json_string_value(term));
    printf("%*s %18s %16s\n", used < width ? width - used : 0, "", number_text(x[index], 10).text,
           number_text(errors[index], 6).text);
  }
  putchar('\n');
}

static bool solve_design(skf_context *ctx, const settings *s, fit *f, failure *why) {
  const design *d = &f->design;
  int64_t terms = (int64_t)json_array_size(f->model.terms);
  TRY(buffer_zeros(&f->results, 2.0 * sizeof(double) * terms, why));
  double *results = (double *)f->results.data;
  skf_matrix x = skf_view(results, terms, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_matrix errors = skf_view(results + terms, terms, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  skf_lstsq_options options = solver_options(s);
  options.weights = d->weights.data ? &d->weights : NULL;
  options.intercept = d->intercept;
  options.standard_errors = &errors;
  if (!f->model.predictors) options.ridge = 0; /* the column of ones is the intercept */
  skf_lstsq_report solve = {.size = sizeof solve};
  skf_status status = skf_lstsq(ctx, &d->a, &d->b, &options, &x, &solve);
  if (has_report(status)) {
    f->report = make_report(s, f, &solve, x.data, errors.data);
    if (s->json) {
      TRY(print_json(f->report, NULL, 0, why));
    } else {
      print_terms(&f->model, x.data, errors.data);
      print_facts(f->report);
    }
    print_warning(f->report);
  }
  return accept_status(ctx, status, why);
}

static bool run_fit(skf_context *ctx, const settings *s, failure *why) {
  if (!s->target) return REFUSE(why, "fit needs --target NAME, the column to predict");
  fit f = {0};
  bool succeeded =
      (read_design(s, &f, why) || FAILED_IN(why, f.in.name)) && solve_design(ctx, s, &f, why);
  json_decref(f.report);
  buffer_free(&f.results);
  buffer_free(&f.design.memory);
  buffer_free(&f.rows.values);
  model_free(&f.model);
  table_close(&f.table);
  input_close(&f.in);
  return succeeded;
}

const command fit_command = {
    .id = COMMAND_FIT,
    .name = "fit",
    .usage = "fit TABLE --target NAME [OPTIONS]",
    .summary = "Regress one column of a table on the others",
    .details =
        "The table is delimited UTF-8 text, plain or .gz; - is standard input. The columns that\n"
        "are used must hold numbers. A row with a missing value (empty, NA, NaN or null) in\n"
        "one is dropped and counted. Without a header the columns are named 0, 1, 2 and so on.\n"
        "\n"
        "Examples:\n"
        "  sketchfit fit wine.csv --target quality\n"
        "  sketchfit fit houses.csv.gz --target price --columns area,age --weights w\n"
        "  sketchfit fit curve.txt --target y --degree 5 --json\n",
    .operand_count = 1,
    .run = run_fit};
