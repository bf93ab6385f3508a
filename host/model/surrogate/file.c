/* A surrogate as the body of a model file. Its terms are listed in full, so that reading it does
 * not depend on the order of an index set or on a random series. */
#include "model/file.h"

#include <string.h>

#include "model/surrogate/surrogate.h"

static const char kind[] = "surrogate";
static const char *const coefficient_keys[] = {"coefficients", "imaginary_coefficients"};

/* As skf_json_appended, for an object. */
static json_t *extended(json_t *object, const char *key, json_t *entry) {
  if (!json_object_set_new(object, key, entry)) return object;
  json_decref(object);
  return NULL;
}

static json_t *write_inputs(const skf_space *space) {
  json_t *list = json_array();
  for (const skf_input *input = space->inputs; input < space->inputs + space->input_count; input++)
    list = skf_json_appended(
        list,
        json_pack("{ss ss so}", "name", input->name, "law", skf_law_name(input->law), "parameters",
                  skf_json_doubles(input->parameters, skf_parameter_count(input->law))));
  return list;
}

/* A product is the pairs (input, index) of its factors, one after another. */
static json_t *write_term(const skf_space *space, int64_t term) {
  int64_t inputs = space->input_count;
  if (space->waves) return skf_json_doubles(space->waves + term * (1 + inputs), 1 + inputs);
  json_t *pairs = json_array();
  for (int64_t j = 0; j < inputs; j++) {
    int32_t index = space->indices[term * inputs + j];
    if (index)
      pairs = skf_json_appended(skf_json_appended(pairs, json_integer(j)), json_integer(index));
  }
  return pairs;
}

static json_t *write_statistics(const skf_output_summary *of, int64_t inputs) {
  return json_pack("{ss so so so so so}", "name", of->name, "mean", skf_json_doubles(of->mean, 2),
                   "variance", skf_json_double(of->variance), "loo_error",
                   skf_json_double(of->loo_error), "sobol_first",
                   skf_json_doubles(of->sobol_first, inputs), "sobol_total",
                   skf_json_doubles(of->sobol_total, inputs));
}

static json_t *write_body(const skf_surrogate *self) {
  const skf_surrogate_summary *summary = &self->summary;
  const skf_space *space = &summary->space;
  json_t *terms = json_array(), *outputs = json_array();
  for (int64_t term = 0; term < space->terms; term++)
    terms = skf_json_appended(terms, write_term(space, term));
  for (int64_t output = 0; output < summary->output_count; output++) {
    json_t *entry = write_statistics(&self->outputs[output], space->input_count);
    for (int part = 0; part < (self->parts == 2 ? 2 : 1); part++) {
      const double *column = skf_address(self->columns, 0, output * self->parts + part);
      entry = extended(entry, coefficient_keys[part], skf_json_doubles(column, space->terms));
    }
    outputs = skf_json_appended(outputs, entry);
  }
  return json_pack("{so so so so sI sI sI sI sI so so sb}", "inputs", write_inputs(space),
                   space->waves ? "waves" : "products", terms, "outputs", outputs, "whole",
                   write_statistics(&summary->whole, space->input_count), "degree",
                   (json_int_t)summary->degree, "terms", (json_int_t)summary->terms, "rank",
                   (json_int_t)summary->rank, "rows_used", (json_int_t)summary->rows_used,
                   "rows_dropped", (json_int_t)summary->rows_dropped, "stability",
                   skf_json_double(summary->stability), "distortion",
                   skf_json_double(summary->distortion), "rank_deficient",
                   summary->status == SKF_RANK_DEFICIENT);
}

static skf_status check_name(skf_context *ctx, const char *name) {
  json_t *text = json_string(name);
  json_decref(text);
  return text ? SKF_OK : skf_fail(ctx, SKF_INVALID_ARGUMENT, "the name %s is not UTF-8", name);
}

skf_status skf_surrogate_to_file(skf_context *ctx, const skf_surrogate *self,
                                 skf_model_file **file) {
  if (file) *file = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!self || !file) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the surrogate or file is NULL");
  const skf_space *space = &self->summary.space;
  if (space->kind == SKF_BASIS_FUNCTION)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "a surrogate whose basis is the caller's function cannot be saved");
  for (int64_t j = 0; j < space->input_count; j++) SKF_TRY(check_name(ctx, space->inputs[j].name));
  for (int64_t output = 0; output < self->summary.output_count; output++)
    SKF_TRY(check_name(ctx, self->outputs[output].name));
  return skf_new_model_file(ctx, kind, write_body(self), file);
}

static skf_status read_inputs(skf_context *ctx, const json_t *body, skf_space *space) {
  json_t *list;
  skf_input *inputs;
  SKF_TRY(skf_read_json_array(ctx, body, "inputs", 1, SKF_MOST_BASIS_INPUTS, &list));
  space->input_count = (int64_t)json_array_size(list);
  SKF_TRY(SKF_TAKE(ctx, space->input_count, &inputs));
  space->inputs = inputs;
  for (int64_t j = 0; j < space->input_count; j++) {
    const json_t *entry = json_array_get(list, j);
    skf_input *input = &inputs[j];
    const char *law;
    *input = (skf_input){0};
    SKF_TRY(skf_read_json_text(ctx, entry, "name", &input->name));
    SKF_TRY(skf_read_json_text(ctx, entry, "law", &law));
    while (strcmp(law, skf_law_name(input->law)) != 0)
      if (++input->law > SKF_LAW_PERIODIC) return skf_damaged_model(ctx, "law");
    SKF_TRY(skf_read_json_doubles(ctx, entry, "parameters", skf_parameter_count(input->law), false,
                                  input->parameters));
  }
  return SKF_OK;
}

static bool read_product(const json_t *pairs, int64_t inputs, int32_t *indices) {
  memset(indices, 0, inputs * sizeof *indices);
  for (size_t at = 0; at < json_array_size(pairs); at += 2) {
    const json_t *input = json_array_get(pairs, at);
    json_int_t j = json_is_integer(input) ? json_integer_value(input) : -1;
    json_int_t index = json_integer_value(json_array_get(pairs, at + 1));
    if (j < 0 || j >= inputs || indices[j] || index < 1 || index > INT32_MAX) return false;
    indices[j] = (int32_t)index;
  }
  return json_is_array(pairs);
}

static bool read_wave(const json_t *numbers, int64_t width, double *wave) {
  for (int64_t at = 0; at < width; at++) {
    if (!json_is_number(json_array_get(numbers, at))) return false;
    wave[at] = json_number_value(json_array_get(numbers, at));
  }
  return (int64_t)json_array_size(numbers) == width;
}

static skf_status read_terms(skf_context *ctx, const json_t *body, skf_terms *terms) {
  const int64_t most_entries = 1 << 26; /* far more than can be fitted */
  skf_space space = {.size = sizeof space, .index_set = SKF_INDICES_CUSTOM};
  SKF_TRY(read_inputs(ctx, body, &space));
  bool features = json_object_get(body, "waves") != NULL;
  const char *key = features ? "waves" : "products";
  int64_t width = space.input_count + features;
  json_t *list;
  int32_t *indices;
  double *waves;
  SKF_TRY(skf_read_json_array(ctx, body, key, 1, most_entries / skf_max(width, 1), &list));
  space.terms = (int64_t)json_array_size(list);
  SKF_TRY(SKF_TAKE(ctx, features ? 0 : space.terms * width, &indices));
  SKF_TRY(SKF_TAKE(ctx, features ? space.terms * width : 0, &waves));
  for (int64_t term = 0; term < space.terms; term++) {
    const json_t *entry = json_array_get(list, term);
    if (!(features ? read_wave(entry, width, waves + term * width)
                   : read_product(entry, width, indices + term * width)))
      return skf_damaged_model(ctx, key);
  }
  space.kind = features ? SKF_BASIS_FEATURES : SKF_BASIS_PRODUCT;
  space.indices = indices;
  space.waves = waves;
  return skf_open_terms(ctx, &space, terms);
}

static skf_status read_statistics(skf_context *ctx, const json_t *entry, int64_t inputs,
                                  skf_output_summary *to) {
  SKF_TRY(skf_read_json_doubles(ctx, entry, "mean", 2, true, to->mean));
  SKF_TRY(skf_read_json_double(ctx, entry, "variance", &to->variance));
  SKF_TRY(skf_read_json_double(ctx, entry, "loo_error", &to->loo_error));
  if (isnan(to->loo_error)) to->loo_error = INFINITY;
  SKF_TRY(
      skf_read_json_doubles(ctx, entry, "sobol_first", inputs, true, (double *)to->sobol_first));
  return skf_read_json_doubles(ctx, entry, "sobol_total", inputs, true, (double *)to->sobol_total);
}

static skf_status read_summary(skf_context *ctx, const json_t *body,
                               skf_surrogate_summary *summary) {
  SKF_TRY(skf_read_json_integer(ctx, body, "degree", -1, SKF_MOST_BASIS_DEGREE, &summary->degree));
  SKF_TRY(skf_read_json_integer(ctx, body, "terms", 1, SKF_MOST_BASIS_TERMS, &summary->terms));
  SKF_TRY(skf_read_json_integer(ctx, body, "rank", 0, summary->terms, &summary->rank));
  SKF_TRY(skf_read_json_integer(ctx, body, "rows_used", 0, INT64_MAX, &summary->rows_used));
  SKF_TRY(skf_read_json_integer(ctx, body, "rows_dropped", 0, INT64_MAX, &summary->rows_dropped));
  SKF_TRY(skf_read_json_double(ctx, body, "stability", &summary->stability));
  SKF_TRY(skf_read_json_double(ctx, body, "distortion", &summary->distortion));
  const json_t *deficient = json_object_get(body, "rank_deficient");
  if (!json_is_boolean(deficient)) return skf_damaged_model(ctx, "rank_deficient");
  summary->status = json_is_true(deficient) ? SKF_RANK_DEFICIENT : SKF_OK;
  summary->device = SKF_DEVICE_CPU;
  return read_statistics(ctx, json_object_get(body, "whole"), summary->space.input_count,
                         &summary->whole);
}

static skf_status read_body(skf_context *ctx, const skf_model_file *file,
                            skf_surrogate **surrogate) {
  json_t *body, *list;
  skf_terms terms;
  const char **names;
  SKF_TRY(skf_model_body(ctx, file, kind, &body));
  SKF_TRY(read_terms(ctx, body, &terms));
  SKF_TRY(skf_read_json_array(ctx, body, "outputs", 1, INT32_MAX, &list));
  int64_t outputs = (int64_t)json_array_size(list);
  int parts = json_object_get(json_array_get(list, 0), coefficient_keys[1]) ? 2 : 1;
  SKF_TRY(SKF_TAKE(ctx, outputs, &names));
  /* Lengths are checked first, so that a small file cannot ask for much memory. */
  for (int64_t output = 0; output < outputs; output++) {
    const json_t *entry = json_array_get(list, output);
    SKF_TRY(skf_read_json_text(ctx, entry, "name", &names[output]));
    SKF_TRY(skf_read_json_doubles(ctx, entry, coefficient_keys[0], terms.count, false, NULL));
    SKF_TRY(skf_read_json_doubles(ctx, entry, "sobol_first", terms.inputs, true, NULL));
    if (parts == 1 && json_object_get(entry, coefficient_keys[1]))
      return skf_damaged_model(ctx, coefficient_keys[1]);
  }
  SKF_TRY(skf_new_surrogate(ctx, &terms, outputs, parts, names, surrogate));
  skf_surrogate *self = *surrogate;
  for (int64_t output = 0; output < outputs; output++) {
    const json_t *entry = json_array_get(list, output);
    SKF_TRY(read_statistics(ctx, entry, terms.inputs, &self->outputs[output]));
    for (int part = 0; part < parts; part++)
      SKF_TRY(skf_read_json_doubles(ctx, entry, coefficient_keys[part], terms.count, false,
                                    skf_address(self->columns, 0, output * parts + part)));
  }
  skf_publish_coefficients(self);
  return read_summary(ctx, body, &self->summary);
}

skf_status skf_surrogate_from_file(skf_context *ctx, const skf_model_file *file,
                                   skf_surrogate **surrogate) {
  if (surrogate) *surrogate = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (!file || !surrogate)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the file or the place for the result is NULL");
  return skf_deliver_surrogate(ctx, read_body(ctx, file, surrogate), surrogate);
}
