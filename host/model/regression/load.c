/* Rebuilds a regression from a model file, and trusts nothing in it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/file.h"
#include "model/regression/regression.h"
#include "model/regression/saved.h"

enum { MOST = SKF_REGRESSION_MOST_TERMS };

typedef struct {
  skf_context *ctx;
  json_t *body, *predictors, *targets;
  skf_regression *fit;
  skf_pool pool; /* for what is needed only here */
} loading;

static skf_status read_word(skf_context *ctx, const json_t *object, const char *key,
                            const char *const *words, int count, int *choice) {
  const char *word;
  SKF_TRY(skf_read_json_text(ctx, object, key, &word));
  for (*choice = 0; *choice < count; ++*choice)
    if (strcmp(word, words[*choice]) == 0) return SKF_OK;
  return skf_damaged_model(ctx, key);
}

/* The texts are borrowed from the file. */
static skf_status read_texts(loading *self, const json_t *list, const char *key,
                             const char ***texts) {
  if (!json_is_array(list) || json_array_size(list) > MOST)
    return skf_damaged_model(self->ctx, key);
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, (int64_t)json_array_size(list), *texts));
  for (size_t i = 0; i < json_array_size(list); i++) {
    (*texts)[i] = json_string_value(json_array_get(list, i));
    if (!(*texts)[i]) return skf_damaged_model(self->ctx, key);
  }
  return SKF_OK;
}

static skf_status read_interactions(loading *self, skf_regression_options *options) {
  json_t *lists;
  skf_interaction *interactions;
  SKF_TRY(skf_read_json_array(self->ctx, self->body, "interactions", 0, MOST, &lists));
  options->interaction_count = (int64_t)json_array_size(lists);
  SKF_TRY(SKF_TAKE(self->ctx, &self->pool, options->interaction_count, interactions));
  for (int64_t i = 0; i < options->interaction_count; i++) {
    const char **names;
    const json_t *list = json_array_get(lists, i);
    SKF_TRY(read_texts(self, list, "interactions", &names));
    interactions[i] = (skf_interaction){names, (int64_t)json_array_size(list)};
  }
  options->interactions = interactions;
  return SKF_OK;
}

/* The columns and options that the fit was given. */
static skf_status read_request(loading *self, skf_table *table, skf_regression_options *options) {
  const char *const types[] = {skf_column_type_name(SKF_NUMBERS),
                               skf_column_type_name(SKF_CATEGORIES),
                               skf_column_type_name(SKF_DATES)};
  skf_context *ctx = self->ctx;
  int64_t predictors = (int64_t)json_array_size(self->predictors);
  skf_column *columns;
  const char **targets;
  options->target_count = (int64_t)json_array_size(self->targets);
  SKF_TRY(SKF_TAKE(ctx, &self->pool, predictors + options->target_count + 1, columns));
  SKF_TRY(SKF_TAKE(ctx, &self->pool, options->target_count, targets));
  options->targets = targets;
  table->columns = columns;
  for (int64_t i = 0; i < predictors; i++, columns++) {
    const json_t *predictor = json_array_get(self->predictors, i);
    int type;
    SKF_TRY(skf_read_json_text(ctx, predictor, "name", &columns->name));
    SKF_TRY(read_word(ctx, predictor, "type", types, 3, &type));
    columns->type = type;
  }
  for (int64_t k = 0; k < options->target_count; k++, columns++) {
    SKF_TRY(skf_read_json_text(ctx, json_array_get(self->targets, k), "name", &targets[k]));
    columns->name = targets[k];
  }
  if (!json_is_null(json_object_get(self->body, "weights"))) {
    SKF_TRY(skf_read_json_text(ctx, self->body, "weights", &options->weights));
    columns++->name = options->weights;
  }
  table->column_count = columns - table->columns;
  const json_t *intercept = json_object_get(self->body, "intercept");
  if (!json_is_boolean(intercept)) return skf_damaged_model(ctx, "intercept");
  options->no_intercept = json_is_false(intercept);
  SKF_TRY(skf_read_json_integer(ctx, self->body, "degree", 1, SKF_REGRESSION_MOST_DEGREE,
                                &options->degree));
  return read_interactions(self, options);
}

static skf_status read_levels(loading *self, const json_t *list, skf_column *column) {
  const char **given, **levels;
  SKF_TRY(read_texts(self, list, "levels", &given));
  column->level_count = (int64_t)json_array_size(list);
  if ((column->type == SKF_CATEGORIES) != (column->level_count > 0))
    return skf_damaged_model(self->ctx, "levels");
  SKF_TRY(SKF_TAKE(self->ctx, &self->fit->pool, column->level_count, levels));
  for (int64_t i = 0; i < column->level_count; i++) {
    if (i && strcmp(given[i - 1], given[i]) >= 0) return skf_damaged_model(self->ctx, "levels");
    SKF_TRY(skf_pool_text(self->ctx, &self->fit->pool, "a level", given[i], &levels[i]));
  }
  column->levels = levels;
  return SKF_OK;
}

static skf_status read_terms(loading *self) {
  skf_context *ctx = self->ctx;
  skf_terms *terms = &self->fit->terms;
  skf_table table = {0};
  skf_regression_options options = {0};
  SKF_TRY(read_request(self, &table, &options));
  skf_status status = skf_choose_terms(ctx, &self->fit->pool, &table, &options, terms);
  SKF_TRY(status == SKF_INVALID_ARGUMENT ? skf_damaged_model(ctx, "predictors") : status);
  for (int64_t i = 0; i < terms->predictor_count; i++)
    SKF_TRY(read_levels(self, json_object_get(json_array_get(self->predictors, i), "levels"),
                        &terms->columns[i]));
  terms->coded = true;
  SKF_TRY(skf_lay_out_terms(ctx, terms));

  /* The lengths are checked first, so that a short file cannot ask for much memory. */
  json_t *names, *flags;
  SKF_TRY(skf_read_json_array(ctx, self->body, "terms", terms->count, terms->count, &names));
  SKF_TRY(skf_read_json_array(ctx, self->body, "determined", terms->count, terms->count, &flags));
  for (int64_t k = 0; k < terms->target_count; k++)
    SKF_TRY(skf_read_json_doubles(ctx, json_array_get(self->targets, k), "coefficients",
                                  terms->count, false, NULL));
  SKF_TRY(skf_open_regression(ctx, self->fit));
  for (int64_t i = 0; i < terms->count; i++) {
    const char *name = json_string_value(json_array_get(names, i));
    if (!name || strcmp(name, self->fit->summary.terms[i]) != 0)
      return skf_damaged_model(ctx, "terms");
    if (!json_is_boolean(json_array_get(flags, i))) return skf_damaged_model(ctx, "determined");
    self->fit->determined[i] = json_is_true(json_array_get(flags, i));
  }
  return SKF_OK;
}

static skf_status read_facts(loading *self, skf_regression_summary *s) {
  skf_context *ctx = self->ctx;
  const json_t *body = self->body;
  const char *methods[SKF_METHOD_SAMPLE + 1], *kinds[SKF_ERRORS_HC3 + 1];
  for (int i = 0; i <= SKF_METHOD_SAMPLE; i++) methods[i] = skf_method_name(i);
  for (int i = 0; i <= SKF_ERRORS_HC3; i++) kinds[i] = skf_error_kind_name(i);
  int method, errors;
  SKF_TRY(read_word(ctx, body, "method", methods, SKF_METHOD_SAMPLE + 1, &method));
  SKF_TRY(read_word(ctx, body, "errors", kinds, SKF_ERRORS_HC3 + 1, &errors));
  s->method = method;
  s->errors = errors;
  SKF_TRY(skf_read_json_double(ctx, body, "ridge", &s->ridge));
  if (!(s->ridge >= 0)) return skf_damaged_model(ctx, "ridge");
  SKF_TRY(skf_read_json_double(ctx, body, "confidence", &s->confidence));
  if (!(s->confidence > 0 && s->confidence < 1)) return skf_damaged_model(ctx, "confidence");
  SKF_TRY(skf_read_json_integer(ctx, body, "rows_used", 1, INT64_MAX, &s->rows_used));
  SKF_TRY(skf_read_json_integer(ctx, body, "rows_dropped", 0, INT64_MAX, &s->rows_dropped));
  SKF_TRY(skf_read_json_integer(ctx, body, "rank", 1, s->term_count, &s->rank));
  return skf_read_json_integer(ctx, body, "residual_df", 0, s->rows_used - s->rank,
                               &s->residual_df);
}

static skf_status read_targets(loading *self) {
  skf_context *ctx = self->ctx;
  skf_regression *fit = self->fit;
  for (int64_t k = 0; k < fit->terms.target_count; k++) {
    const json_t *given = json_array_get(self->targets, k);
    skf_target_summary *target = &fit->targets[k];
    SKF_TRY(skf_read_json_doubles(ctx, given, "coefficients", fit->terms.count, false,
                                  skf_doubles(fit->coefficients, k)));
    SKF_TRY(skf_read_json_double(ctx, given, "residual_norm", &target->residual_norm));
    if (target->residual_norm < 0) return skf_damaged_model(ctx, "residual_norm");
    SKF_TRY(skf_read_json_double(ctx, given, "r_squared", &target->r_squared));
    SKF_TRY(skf_read_json_double(ctx, given, "adjusted_r_squared", &target->adjusted_r_squared));
    SKF_TRY(skf_read_json_double(ctx, given, "f_value", &target->f_value));
  }
  return SKF_OK;
}

/* Its columns follow from the length of the list. */
static skf_status read_matrix(loading *self, const char *key, int64_t rows, int64_t least_cols,
                              int64_t most_cols, skf_matrix *m) {
  json_t *list;
  SKF_TRY(
      skf_read_json_array(self->ctx, self->body, key, rows * least_cols, rows * most_cols, &list));
  SKF_TRY(
      skf_pool_matrix(self->ctx, &self->fit->pool, rows, (int64_t)json_array_size(list) / rows, m));
  return skf_read_json_doubles(self->ctx, self->body, key, rows * m->cols, true, m->data);
}

static skf_status read_design(loading *self) {
  skf_context *ctx = self->ctx;
  skf_regression *fit = self->fit;
  const skf_regression_summary *s = &fit->summary;
  int64_t n = s->term_count;
  SKF_TRY(skf_read_json_doubles(ctx, self->body, "lengths", n, false, fit->lengths));
  SKF_TRY(read_matrix(self, "root", n, s->rank, n, &fit->root));
  int64_t rank = fit->root.cols, robust = s->errors && s->residual_df ? rank * s->target_count : 0;
  SKF_TRY(read_matrix(self, "sandwiches", rank, robust, robust, &fit->sandwiches));
  SKF_TRY(read_matrix(self, "null", n, 0, n - rank, &fit->null));
  SKF_TRY(skf_read_json_double(ctx, self->body, "null_slack", &fit->null_slack));
  if (!(fit->null_slack >= 0)) return skf_damaged_model(ctx, "null_slack");
  SKF_TRY(skf_read_json_double(ctx, self->body, "norm", &fit->norm));
  return fit->norm >= 0 ? SKF_OK : skf_damaged_model(ctx, "norm");
}

static skf_status load(loading *self, const skf_model_file *file) {
  skf_context *ctx = self->ctx;
  SKF_TRY(skf_model_body(ctx, file, SKF_REGRESSION_KIND, &self->body));
  self->fit = calloc(1, sizeof *self->fit);
  if (!self->fit) return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of memory for the regression");
  SKF_TRY(skf_read_json_array(ctx, self->body, "predictors", 0, MOST, &self->predictors));
  SKF_TRY(skf_read_json_array(ctx, self->body, "targets", 1, MOST, &self->targets));
  SKF_TRY(read_terms(self));
  SKF_TRY(read_facts(self, &self->fit->summary));
  SKF_TRY(read_targets(self));
  SKF_TRY(read_design(self));
  return skf_complete_summary(ctx, self->fit);
}

skf_status skf_regression_from_file(skf_context *ctx, const skf_model_file *file,
                                    skf_regression **fit) {
  if (fit) *fit = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!fit) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the result is NULL");
  loading self = {.ctx = ctx};
  skf_status status = skf_call_end(ctx, load(&self, file), false);
  skf_pool_empty(&self.pool);
  if (status == SKF_OK)
    *fit = self.fit;
  else
    skf_regression_destroy(self.fit);
  return status;
}

skf_status skf_regression_load(skf_context *ctx, const char *path, skf_regression **fit) {
  skf_model_file *file;
  if (fit) *fit = NULL;
  SKF_TRY(skf_model_file_read(ctx, path, &file));
  skf_status status = skf_regression_from_file(ctx, file, fit);
  skf_model_file_destroy(file);
  return status;
}
