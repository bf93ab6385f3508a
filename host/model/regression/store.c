/* A regression as the body of a model file. What skf_complete_summary derives is left out. */
#include "model/file.h"
#include "model/regression/regression.h"
#include "model/regression/saved.h"

static json_t *list_of_texts(const char *const *texts, int64_t count) {
  json_t *list = json_array();
  for (int64_t i = 0; i < count; i++) list = skf_json_appended(list, json_string(texts[i]));
  return list;
}

static json_t *list_of_entries(skf_matrix m) { return skf_json_doubles(m.data, m.rows * m.cols); }

static json_t *list_of_predictors(const skf_terms *terms) {
  json_t *list = json_array();
  for (const skf_column *c = terms->columns; c < terms->columns + terms->predictor_count; c++)
    list = skf_json_appended(list, json_pack("{ss ss so}", "name", c->name, "type",
                                             skf_column_type_name(c->type), "levels",
                                             list_of_texts(c->levels, c->level_count)));
  return list;
}

static json_t *list_of_interactions(const skf_terms *terms) {
  json_t *list = json_array();
  for (int64_t e = terms->intercept + terms->predictor_count; e < terms->effect_count; e++) {
    const skf_effect *effect = &terms->effects[e];
    const char *names[SKF_REGRESSION_MOST_FACTORS];
    for (int i = 0; i < effect->count; i++) names[i] = terms->columns[effect->factors[i]].name;
    list = skf_json_appended(list, list_of_texts(names, effect->count));
  }
  return list;
}

static json_t *list_of_targets(const skf_regression *fit) {
  json_t *list = json_array();
  for (const skf_target_summary *t = fit->targets; t < fit->targets + fit->terms.target_count; t++)
    list = skf_json_appended(list,
                             json_pack("{ss so so so so so}", "name", t->name, "coefficients",
                                       skf_json_doubles(t->coefficients, fit->terms.count),
                                       "residual_norm", skf_json_double(t->residual_norm),
                                       "r_squared", skf_json_double(t->r_squared),
                                       "adjusted_r_squared", skf_json_double(t->adjusted_r_squared),
                                       "f_value", skf_json_double(t->f_value)));
  return list;
}

static json_t *list_of_flags(const int32_t *flags, int64_t count) {
  json_t *list = json_array();
  for (int64_t i = 0; i < count; i++) list = skf_json_appended(list, json_boolean(flags[i]));
  return list;
}

static json_t *body_of(const skf_regression *fit) {
  const skf_regression_summary *s = &fit->summary;
  const struct {
    const char *key;
    json_t *value;
  } members[] = {
      {"terms", list_of_texts(s->terms, s->term_count)},
      {"targets", list_of_targets(fit)},
      {"predictors", list_of_predictors(&fit->terms)},
      {"interactions", list_of_interactions(&fit->terms)},
      {"intercept", json_boolean(s->intercept)},
      {"degree", json_integer(fit->terms.degree)},
      {"weights", s->weights ? json_string(s->weights) : json_null()},
      {"ridge", json_real(s->ridge)},
      {"method", json_string(skf_method_name(s->method))},
      {"errors", json_string(skf_error_kind_name(s->errors))},
      {"confidence", json_real(s->confidence)},
      {"rows_used", json_integer(s->rows_used)},
      {"rows_dropped", json_integer(s->rows_dropped)},
      {"rank", json_integer(s->rank)},
      {"residual_df", json_integer(s->residual_df)},
      {"determined", list_of_flags(s->determined, s->term_count)},
      {"lengths", skf_json_doubles(fit->lengths, s->term_count)},
      {"root", list_of_entries(fit->root)},
      {"sandwiches", list_of_entries(fit->sandwiches)},
      {"null", list_of_entries(fit->null)},
      {"null_slack", json_real(fit->null_slack)},
      {"norm", json_real(fit->norm)},
  };
  json_t *body = json_object();
  bool whole = true;
  for (size_t i = 0; i < sizeof members / sizeof *members; i++)
    whole &= json_object_set_new(body, members[i].key, members[i].value) == 0;
  if (!whole) json_decref(body);
  return whole ? body : NULL;
}

skf_status skf_regression_to_file(skf_context *ctx, const skf_regression *fit,
                                  skf_model_file **file) {
  if (file) *file = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!fit || !file) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the regression or file is NULL");
  return skf_new_model_file(ctx, SKF_REGRESSION_KIND, body_of(fit), file);
}

skf_status skf_regression_save(skf_context *ctx, const skf_regression *fit, const char *path) {
  skf_model_file *file;
  SKF_TRY(skf_regression_to_file(ctx, fit, &file));
  skf_status status = skf_model_file_write(ctx, file, path);
  skf_model_file_destroy(file);
  return status;
}
