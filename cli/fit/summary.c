#include "fit/summary.h"

#include <inttypes.h>
#include <math.h>

#include "report.h"

enum { WIDEST_ALIGNED_TERM = 48, MOST_NAMED_TERMS = 12 };

static json_t *by_term(const skf_regression_summary *s, const double *values) {
  json_t *object = json_object();
  for (int64_t i = 0; i < s->term_count; i++)
    json_object_set_new(object, s->terms[i], json_number(values[i]));
  return object;
}

static json_t *intervals_by_term(const skf_regression_summary *s, const skf_target_summary *t) {
  json_t *object = json_object();
  for (int64_t i = 0; i < s->term_count; i++)
    json_object_set_new(
        object, s->terms[i],
        isnan(t->lower[i]) ? json_null()
                           : json_pack("[oo]", json_number(t->lower[i]), json_number(t->upper[i])));
  return object;
}

static json_t *json_of_target(const skf_regression_summary *s, const skf_target_summary *t) {
  return json_pack("{so so so so so so so so so so so}", "coefficients",
                   by_term(s, t->coefficients), "standard_errors", by_term(s, t->standard_errors),
                   "t_values", by_term(s, t->t_values), "p_values", by_term(s, t->p_values),
                   "confidence_intervals", intervals_by_term(s, t), "r_squared",
                   json_number(t->r_squared), "adjusted_r_squared",
                   json_number(t->adjusted_r_squared), "f_value", json_number(t->f_value),
                   "f_p_value", json_number(t->f_p_value), "residual_sd",
                   json_number(t->residual_sd), "residual_norm", json_number(t->residual_norm));
}

/* With several targets, each key of a target holds an object by their names. */
static void add_targets(json_t *report, const skf_regression_summary *s) {
  json_t *names = json_array(), *all = json_object(), *value;
  const char *key;
  for (const skf_target_summary *t = s->targets; t < s->targets + s->target_count; t++) {
    json_array_append_new(names, json_string(t->name));
    json_t *facts = json_of_target(s, t);
    json_object_foreach(facts, key, value) {
      if (t == s->targets) json_object_set_new(all, key, json_object());
      if (s->target_count == 1)
        json_object_set(all, key, value);
      else
        json_object_set(json_object_get(all, key), t->name, value);
    }
    json_decref(facts);
  }
  json_object_set_new(report, "targets", names);
  json_object_update_new(report, all);
}

static void add_design(json_t *report, const skf_regression_summary *s) {
  json_t *dependent = json_array(), *levels = json_object();
  for (int64_t i = 0; i < s->term_count; i++)
    if (!s->determined[i]) json_array_append_new(dependent, json_string(s->terms[i]));
  for (const skf_column *c = s->predictors; c < s->predictors + s->predictor_count; c++) {
    if (c->type != SKF_CATEGORIES) continue;
    json_t *names = json_array();
    for (int64_t i = 0; i < c->level_count; i++)
      json_array_append_new(names, json_string(c->levels[i]));
    json_object_set_new(levels, c->name, names);
  }
  json_object_set_new(report, "dependent", dependent);
  json_object_set_new(report, "levels", levels);
  json_object_set_new(report, "model_df", json_integer(s->model_df));
  json_object_set_new(report, "confidence", json_real(s->confidence));
}

static json_t *shared_facts(const skf_regression_summary *s, const skf_lstsq_report *solve,
                            bool checked) {
  json_t *report =
      json_pack("{ss sI sI ss?}", "status", skf_status_name(solve->status), "rows_used",
                (json_int_t)s->rows_used, "rows_dropped", (json_int_t)s->rows_dropped, "errors",
                s->has_inference ? skf_error_kind_name(s->errors) : NULL);
  json_object_update_new(report, json_of_solve(solve, checked));
  json_object_del(report, "rows");
  json_object_del(report, "residual_norm");
  return report;
}

/* Below the range of doubles it is not 0, only tiny. */
static excerpt p_text(double p) { return p < 1e-300 ? (excerpt){"<1e-300"} : number_text(p, 3); }

static void print_terms(const skf_regression_summary *s, const skf_target_summary *t) {
  int width = (int)sizeof "term" - 1;
  for (int64_t i = 0; i < s->term_count; i++) {
    int needed = print_safely(NULL, s->terms[i]);
    if (needed > width && needed <= WIDEST_ALIGNED_TERM) width = needed;
  }
  char lower[32], upper[32];
  snprintf(lower, sizeof lower, "lower %g%%", 100 * s->confidence);
  snprintf(upper, sizeof upper, "upper %g%%", 100 * s->confidence);
  printf("%-*s %17s", width, "term", "coefficient");
  if (s->has_inference)
    printf(" %12s %9s %9s %12s %12s", s->errors ? "robust error" : "std. error", "t", "p", lower,
           upper);
  putchar('\n');
  for (int64_t i = 0; i < s->term_count; i++) {
    int used = print_safely(stdout, s->terms[i]);
    printf("%*s %17s", used < width ? width - used : 0, "",
           number_text(t->coefficients[i], 10).text);
    if (!s->determined[i])
      fputs("  not determined", stdout);
    else if (s->has_inference)
      printf(" %12s %9s %9s %12s %12s", number_text(t->standard_errors[i], 6).text,
             number_text(t->t_values[i], 4).text, p_text(t->p_values[i]).text,
             number_text(t->lower[i], 6).text, number_text(t->upper[i], 6).text);
    putchar('\n');
  }
}

static void print_target(const skf_regression_summary *s, const skf_target_summary *t) {
  if (s->target_count > 1) {
    fputs("Target: ", stdout);
    print_safely(stdout, t->name);
    putchar('\n');
  }
  print_terms(s, t);
  printf("\n%-22s%s\n", "r squared", number_text(t->r_squared, 8).text);
  printf("%-22s%s\n", "adjusted r squared", number_text(t->adjusted_r_squared, 8).text);
  if (isfinite(t->f_value))
    printf("%-22s%.6g on %" PRId64 " and %" PRId64 " degrees of freedom, p %s\n", "F", t->f_value,
           s->model_df, s->residual_df, p_text(t->f_p_value).text);
  printf("%-22s%s\n", "residual sd", number_text(t->residual_sd, 8).text);
  printf("%-22s%s\n\n", "residual norm", number_text(t->residual_norm, 8).text);
}

static void print_dependent_terms(const skf_regression_summary *s) {
  int64_t count = 0;
  for (int64_t i = 0; i < s->term_count; i++) {
    if (s->determined[i] || ++count > MOST_NAMED_TERMS) continue;
    fputs(count == 1 ? "Dependent or empty terms: " : ", ", stdout);
    print_safely(stdout, s->terms[i]);
  }
  if (count > MOST_NAMED_TERMS) printf(" and %" PRId64 " more", count - MOST_NAMED_TERMS);
  if (count)
    puts(".\nThe data cannot determine their coefficients; those shown are one choice of many.");
}

static void print_notes(const skf_regression_summary *s) {
  for (const skf_column *c = s->predictors; c < s->predictors + s->predictor_count; c++) {
    if (c->type == SKF_NUMBERS) continue;
    print_safely(stdout, c->name);
    if (c->type == SKF_DATES) {
      puts(" is in days from 1970-01-01.");
      continue;
    }
    fputs(c->level_count > 1 ? " is measured against its level " : " has only the level ", stdout);
    print_safely(stdout, c->levels[0]);
    puts(c->level_count > 1 ? "." : ", so it gives no term.");
  }
  print_dependent_terms(s);
  if (!s->has_inference)
    printf("There are no standard errors or p-values, because %s.\n",
           s->ridge > 0      ? "ridge biases the coefficients"
           : !s->residual_df ? "no residual degrees of freedom are left"
                             : "sketch and sample do not promise the least-squares coefficients");
}

bool print_summary(const settings *s, const skf_regression_summary *summary,
                   const skf_lstsq_report *solve, failure *why) {
  json_t *report = shared_facts(summary, solve, s->check);
  print_warning(report);
  bool succeeded = true;
  if (s->json) {
    add_targets(report, summary);
    add_design(report, summary);
    succeeded = print_json(report, NULL, 0, why);
  } else {
    for (int64_t k = 0; k < summary->target_count; k++) print_target(summary, &summary->targets[k]);
    print_facts(report);
    print_notes(summary);
  }
  json_decref(report);
  return succeeded;
}
