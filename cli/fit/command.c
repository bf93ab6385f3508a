/* sketchfit fit */
#include <inttypes.h>
#include <stdlib.h>

#include "fit/diagnostics.h"
#include "fit/request.h"
#include "fit/summary.h"
#include "fit/twins.h"
#include "io/output.h"
#include "plot/figure.h"
#include "predict/predict.h"
#include "report.h"

typedef struct {
  input in;
  table table;
  request request;
  feed feed;
  skf_regression *regression;
  skf_lstsq_report solve;
} fit;

static bool open_table(const settings *s, fit *f, failure *why) {
  const fit_options *own = s->own;
  bool rereads = own->errors || own->plot || s->check || s->count;
  TRY((rereads ? input_open_rereadable : input_open)(&f->in, s->operands[0], why));
  TRY(table_open(&f->table, &f->in, &s->table, why));
  f->table.caller_drops_missing = true;
  f->table.text_advice = "; a target or weight must hold numbers, and labels need --categorical";
  TRY(make_request(s, &f->table, &f->request, why));
  return !own->plot || f->request.options.target_count <= MOST_PLOTTED_TARGETS ||
         REFUSE(why, "--plot takes at most %d targets", MOST_PLOTTED_TARGETS);
}

/* Replaces the library's advice on a table of so many rows. */
static bool advise_on_totals(int64_t rows, failure *why) {
  static const char last_row[] = "row ";
  *strrchr(why->message, ';') = '\0';
  char remedy[64] = "remove them";
  if (span_starts(span_of(why->message), last_row))
    snprintf(remedy, sizeof remedy, "use --skip-last %" PRId64 " and remove any subtotals",
             rows + 1 - (int64_t)strtoll(why->message + strlen(last_row), NULL, 10));
  else if (span_starts(span_of(why->message), "the first row"))
    snprintf(remedy, sizeof remedy, "use --header=2 and remove any subtotals");
  return REFUSE(why, "%s; %s, or use --keep-totals if it is all data", why->message, remedy);
}

/* The library does not know the options' names. */
static bool name_the_options(const fit *f, failure *why) {
  if (span_ends(span_of(why->message), "keep_totals if they are data"))
    return advise_on_totals(f->feed.rows_read, why);
  if (strstr(why->message, "limit on levels"))
    set_failure(why, why->exit_status, "%s (--exclude, --max-levels)", why->message);
  return false;
}

static bool check_levels(const fit_options *own, const skf_regression_summary *summary,
                         failure *why) {
  for (int64_t i = 0; !own->keep_spellings && i < summary->predictor_count; i++)
    TRY(check_for_twins(&summary->predictors[i], why));
  return true;
}

static bool regress(skf_context *ctx, const settings *s, fit *f, failure *why) {
  const fit_options *own = s->own;
  f->feed = (feed){.table = &f->table, .why = why};
  f->solve.size = sizeof f->solve;
  skf_status status =
      skf_regress_blocks(ctx, feed_block, &f->feed, &f->request.options, &f->regression, &f->solve);
  if (f->regression) return check_levels(own, skf_regression_summarise(f->regression), why);
  if (status == SKF_CALLBACK_FAILED) return false;
  return accept_status(ctx, status, why) || name_the_options(f, why);
}

static bool save(skf_context *ctx, const fit *f, const char *path, failure *why) {
  skf_model_file *file;
  bool succeeded = accept_status(ctx, skf_regression_to_file(ctx, f->regression, &file), why) &&
                   write_model(ctx, file, path, why);
  skf_model_file_destroy(file);
  return succeeded;
}

static bool fit_table(skf_context *ctx, const settings *s, fit *f, failure *why) {
  const fit_options *own = s->own;
  if (!own->targets) return REFUSE(why, "fit needs --target NAME, the column to predict");
  if (own->save) TRY(check_model_output(own->save, why));
  if (own->plot) TRY(check_plot_output(own->plot, why));
  TRY(check_not_input(own->save, s->operands[0], why));
  TRY((open_table(s, f, why) && regress(ctx, s, f, why)) || FAILED_IN(why, f->in.name));
  /* An answer that cannot be trusted is shown, but replaces no file. */
  if (skf_has_answer(f->solve.status)) {
    if (own->save) TRY(save(ctx, f, own->save, why));
    if (own->plot) TRY(plot_regression(ctx, f->regression, &f->feed, own->plot, why));
  }
  TRY(print_summary(s, skf_regression_summarise(f->regression), &f->solve, why));
  return accept_status(ctx, f->solve.status, why);
}

static bool run_fit(skf_context *ctx, const settings *s, failure *why) {
  fit f = {0};
  bool succeeded = fit_table(ctx, s, &f, why);
  skf_regression_destroy(f.regression);
  feed_free(&f.feed);
  request_free(&f.request);
  table_close(&f.table);
  input_close(&f.in);
  return succeeded;
}

static const char *parse_robust(const char *text, void *value) {
  skf_error_kind *kind = value;
  for (*kind = SKF_ERRORS_HC0; *kind <= SKF_ERRORS_HC3; ++*kind)
    if (span_is(span_of(text ? text : "hc1"), skf_error_kind_name(*kind))) return NULL;
  return "hc0, hc1, hc2 or hc3";
}

static const char *parse_most_levels(const char *text, void *value) {
  bool sound = !parse_size(text, value) && *(int64_t *)value <= SKF_REGRESSION_MOST_TERMS;
  return sound ? NULL : "a whole number from 1 to 4000";
}

#define AT(member) offsetof(fit_options, member)

static const option_entry options[] = {
    {0, 0, "target", "NAME", parse_text, AT(targets), "the column to predict, or several: y,z"},
    {0, 0, "columns", "A,B", parse_text, AT(columns), "the predictors (default: all others)"},
    {0, 0, "exclude", "A,B", parse_text, AT(excluded), "columns that are not predictors"},
    {0, 0, "categorical", "A,B", parse_text, AT(categorical),
     "columns of labels that look like numbers or dates"},
    {0, 0, "numeric", "A,B", parse_text, AT(numeric),
     "columns of numbers that look like codes: 007"},
    {0, 0, "keep-spellings", NULL, parse_flag, AT(keep_spellings),
     "accept levels such as Male and male as different"},
    {0, 0, "keep-totals", NULL, parse_flag, AT(keep_totals),
     "accept rows that are the sums of others as data"},
    {0, 0, "max-levels", "N", parse_most_levels, AT(most_levels), "of a categorical column (1000)"},
    {0, 0, "degree", "D", parse_degree, AT(degree), "add powers of each numeric column up to D"},
    {0, 0, "interactions", "A:B", parse_text, AT(interactions),
     "add products, as in a:b,a:b:c; or all, for every pair"},
    {0, 0, "no-intercept", NULL, parse_flag, AT(no_intercept), "fit through the origin"},
    {0, 0, "weights", "NAME", parse_text, AT(weights), "a column w: minimise the sum of w r^2"},
    {0, 0, "robust", "[=KIND]", parse_robust, AT(errors),
     "errors that allow uneven noise: hc0, hc1 (default), hc2 or hc3"},
    {0, 0, "confidence", "P", parse_probability, AT(confidence), "of the intervals (0.95)"},
    {0, 0, "save", "MODEL", parse_text, AT(save), "write the model as JSON, for predict"},
    {0, 0, "plot", "FILE", parse_text, AT(plot), "draw residuals, quantiles and leverage, as SVG"},
    {0}};

const command fit_command = {
    .id = COMMAND_FIT,
    .name = "fit",
    .usage = "fit TABLE --target NAME [OPTIONS]",
    .summary = "Regress one column of a table on the others",
    .details =
        "The table is delimited text, plain or .gz; - is standard input. It is read a block at a\n"
        "time, so it may be larger than memory. A column of text is coded against its first level\n"
        "in byte order, and ISO dates become days. A row with a missing value (empty, NA, NaN or\n"
        "null) in a column that is used is dropped and counted. Without a header the columns are\n"
        "named 0, 1, 2 and so on.\n"
        "\n"
        "Ridge, sketch and sample give no standard errors. One read already gives the exact\n"
        "answer, so sketch and sample draw rows only with --count.\n"
        "\n"
        "Examples:\n"
        "  sketchfit fit diamonds.csv --target price\n"
        "  sketchfit fit houses.csv.gz --target price --exclude id --categorical zip --robust\n"
        "  sketchfit fit trial.csv --target y --columns dose,sex --interactions dose:sex\n"
        "  sketchfit fit curve.txt --target y --degree 5 --save curve.json --plot curve.svg\n",
    .operand_count = 1,
    .options = options,
    .own_size = sizeof(fit_options),
    .run = run_fit};
