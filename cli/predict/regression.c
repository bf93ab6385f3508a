/* Predictions from a saved regression. */
#include <inttypes.h>

#include "fit/feed.h"
#include "io/columns.h"
#include "predict/predict.h"
#include "report.h"

/* Of one column. Further ones are left blank all the same, but not named. */
enum { MOST_UNSEEN_LEVELS = 1000, MOST_NAMED_LEVELS = 5 };

typedef struct {
  skf_regression *fit;
  const skf_regression_summary *summary;
  bool weighted; /* the table's last slot has the weights of the new observations */
  buffer columns;
  int64_t undetermined;
} state;

static bool load(prediction *p, const skf_model_file *file, failure *why) {
  static const char *const names[] = {"prediction", "lower", "upper"};
  state *s = p->state;
  TRY(accept_status(p->ctx, skf_regression_from_file(p->ctx, file, &s->fit), why));
  s->summary = skf_regression_summarise(s->fit);
  if (p->options->gradient) return REFUSE(why, "--gradient needs a surrogate, not a regression");
  if (p->options->interval && !s->summary->has_inference)
    return REFUSE(why, "the model has no standard errors, so it gives no intervals");
  for (int i = 0; i < (p->options->interval ? 3 : 1); i++)
    for (int64_t k = 0; k < s->summary->target_count; k++)
      TRY(name_output(p, names[i], s->summary->targets[k].name, s->summary->target_count > 1, why));
  return true;
}

static bool choose_predictor(table *t, const skf_column *known, failure *why) {
  if (known->type != SKF_CATEGORIES)
    return table_choose_named(t, known->name, known->type == SKF_DATES ? USE_DATE : USE_NUMBER,
                              why);
  int64_t index, number;
  TRY(table_find_unused(t, known->name, &index, why));
  TRY(table_choose_levels(t, index, known->level_count + MOST_UNSEEN_LEVELS, why));
  level_set *levels = t->columns[index].levels;
  levels->declared = levels->lenient = true;
  for (int64_t i = 0; i < known->level_count; i++)
    TRY(levels_add(levels, span_of(known->levels[i]), span_of(known->levels[i]), &number, why));
  levels->known = levels->count;
  return true;
}

static bool choose_columns(prediction *p, failure *why) {
  state *s = p->state;
  p->table->text_advice = "; the model needs numbers here";
  for (int64_t i = 0; i < s->summary->predictor_count; i++)
    TRY(choose_predictor(p->table, &s->summary->predictors[i], why));
  const char *weights = s->summary->weights;
  if (!weights || p->options->interval != INTERVAL_PREDICTION) return true;
  s->weighted = table_has(p->table, weights);
  if (s->weighted) return table_choose_named(p->table, weights, USE_WEIGHT, why);
  print_message("there is no column \"%s\", so the intervals are for a weight of 1", weights);
  return true;
}

static bool predict(prediction *p, const double *inputs, int64_t rows, double *outputs,
                    failure *why) {
  state *s = p->state;
  const skf_regression_summary *summary = s->summary;
  skf_table part;
  TRY(describe_rows(p->table, inputs, rows, &s->columns, &part, why));
  /* The table may spell the names in another letter case. */
  skf_column *columns = (skf_column *)s->columns.data;
  part.column_count = summary->predictor_count + s->weighted;
  for (int64_t i = 0; i < summary->predictor_count; i++)
    columns[i].name = summary->predictors[i].name;
  if (s->weighted) columns[summary->predictor_count].name = summary->weights;

  skf_matrix views[3];
  bool intervals = p->options->interval != INTERVAL_NONE;
  for (int i = 0; i < (intervals ? 3 : 1); i++) {
    double *first = outputs + i * summary->target_count;
    views[i] = skf_view(first, rows, summary->target_count, SKF_ROW_MAJOR, SKF_FLOAT64);
    views[i].ld = (int64_t)json_array_size(p->outputs);
  }
  skf_prediction_outputs wanted = {.size = sizeof wanted,
                                   .values = &views[0],
                                   .lower = intervals ? &views[1] : NULL,
                                   .upper = intervals ? &views[2] : NULL,
                                   .confidence = p->options->confidence,
                                   .interval = p->options->interval == INTERVAL_CONFIDENCE
                                                   ? SKF_INTERVAL_CONFIDENCE
                                                   : SKF_INTERVAL_PREDICTION};
  skf_prediction_report report = {.size = sizeof report};
  TRY(accept_status(p->ctx, skf_regression_predict(p->ctx, s->fit, &part, &wanted, &report), why));
  s->undetermined += report.undetermined;
  return true;
}

/* The model's levels were entered first, so all later ones are unseen. */
static void report_unseen(const column *c, json_t *all) {
  const char **names = c->levels->names + c->levels->known;
  int64_t count = c->levels->count - c->levels->known;
  if (!count) return;
  json_t *list = json_array();
  char text[MOST_NAMED_LEVELS * (sizeof(excerpt) + 4)] = "", *end = text;
  for (int64_t i = 0; i < count; i++) {
    json_array_append_new(list, json_string(names[i]));
    if (i < MOST_NAMED_LEVELS)
      end += sprintf(end, "%s\"%s\"", i ? ", " : "", excerpt_of(span_of(names[i])).text);
  }
  json_object_set_new(all, c->name, list);
  print_message("warning: the fit never saw the level%s %s%s of \"%s\", so those rows are blank",
                plural(count), text, count > MOST_NAMED_LEVELS ? " and more" : "",
                excerpt_of(span_of(c->name)).text);
}

static void finish(prediction *p) {
  const state *s = p->state;
  json_t *unseen = json_object();
  for (const column *c = p->table->columns; c < p->table->columns + p->table->column_count; c++)
    if (c->levels) report_unseen(c, unseen);
  json_object_set_new(p->report, "unseen_levels", unseen);
  if (s->undetermined)
    print_message("warning: the fit has dependent terms, and does not determine %" PRId64
                  " row%s, left blank; fit again without those terms, or with --ridge",
                  s->undetermined, plural(s->undetermined));
}

static void free_state(prediction *p) {
  state *s = p->state;
  skf_regression_destroy(s->fit);
  buffer_free(&s->columns);
}

const predictor regression_predictor = {.kind = "regression",
                                        .state_size = sizeof(state),
                                        .load = load,
                                        .choose_columns = choose_columns,
                                        .predict = predict,
                                        .finish = finish,
                                        .free = free_state};
