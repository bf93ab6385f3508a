#include "surrogate/space.h"

#include <math.h>

#include "io/array_file.h"
#include "io/number.h"

const char *parse_repeated(const char *text, void *value) {
  text_list *list = value;
  if (list->count == MOST_REPEATS) return "at most 16,384 values";
  list->texts[list->count++] = text;
  return NULL;
}

const char *parse_degree_choice(const char *text, void *value) {
  degree_choice *degree = value;
  *degree = (degree_choice){.given = true, .automatic = strcmp(text, "auto") == 0};
  return degree->automatic || !parse_count(text, &degree->value) ? NULL : "a whole number or auto";
}

const char *parse_index_set(const char *text, void *value) {
  return choose_word(text, "total, hyperbolic or tensor", value);
}

static bool read_law(const char *text, skf_input *to, failure *why) {
  span word = {text, text + strcspn(text, ":")};
  const char *at = word.end, *end = text + strlen(text);
  if (span_is(word, "log-normal")) word = span_of("lognormal");
  while (!span_is(word, skf_law_name(to->law)))
    if (++to->law > SKF_LAW_PERIODIC)
      return REFUSE(why, "the law must be uniform, arcsine, normal, lognormal, gamma, beta or "
                         "periodic");
  int count = 0;
  while (at && *at == ':' && count < 4)
    at = parse_number(at + 1, end, '.', &to->parameters[count++]);
  bool finite = isfinite(to->parameters[0]);
  if (at == end && finite && (count == 2 || (count == 4 && to->law == SKF_LAW_BETA))) return true;
  static const char *const forms[] = {"LOW:HIGH", "LOW:HIGH",    "MEAN:SD",
                                      "MEAN:SD",  "SHAPE:SCALE", "ALPHA:BETA[:LOW:HIGH]",
                                      "LOW:HIGH"};
  return REFUSE(why, "write this law as %s:%s", skf_law_name(to->law), forms[to->law]);
}

static bool read_inputs(const text_list *given, described_space *d, failure *why) {
  if (!given->count) return REFUSE(why, "name each input, as in --input a=uniform:0:1");
  double name_bytes = 0;
  for (int64_t j = 0; j < given->count; j++) name_bytes += (double)strlen(given->texts[j]) + 1;
  TRY(buffer_zeros(&d->names, name_bytes, why));
  TRY(buffer_zeros(&d->inputs, (double)given->count * sizeof(skf_input), why));
  skf_input *inputs = (skf_input *)d->inputs.data;
  char *name = d->names.data;
  for (int64_t j = 0; j < given->count; j++) {
    const char *text = given->texts[j], *law = strrchr(text, '=');
    size_t length = law ? (size_t)(law - text) : strlen(text);
    snprintf(name, length + 1, "%s", text);
    inputs[j].name = name;
    if (!length || !is_utf8(name) || (!law && strchr(text, ':')))
      return REFUSE(why, "--input takes NAME=LAW, as in a=uniform:0:1, not \"%s\"", text);
    name += length + 1;
    if (!law)
      inputs[j].parameters[0] = inputs[j].parameters[1] = NAN;
    else if (!read_law(law + 1, &inputs[j], why))
      return REFUSE(why, "--input %s: %s", text, why->message);
  }
  d->space.inputs = inputs;
  d->space.input_count = given->count;
  return true;
}

static bool copy_indices(const array *file, described_space *d, failure *why) {
  int64_t inputs = d->space.input_count;
  if (file->dimensions > 2 || file->shape[1] != inputs)
    return REFUSE(why, "%s has shape %s, but needs a column for each input", file->name,
                  shape_text(file).text);
  TRY(buffer_zeros(&d->indices, (double)array_size(file) * sizeof(int32_t), why));
  for (int64_t at = 0; at < array_size(file); at++) {
    int64_t offset = at / inputs * array_stride(file, 0) + at % inputs * array_stride(file, 1);
    double complex index = array_entry(file, offset);
    if (index != floor(creal(index)) || cabs(index) > INT32_MAX)
      return REFUSE(why, "%s: entry %s is not an index", file->name, index_text(file, offset).text);
    ((int32_t *)d->indices.data)[at] = (int32_t)creal(index);
  }
  d->space.index_set = SKF_INDICES_CUSTOM;
  d->space.indices = (const int32_t *)d->indices.data;
  d->space.terms = file->shape[0];
  return true;
}

bool describe_space(const settings *s, described_space *d, failure *why) {
  const space_options *given = s->own;
  d->space = (skf_space){.size = sizeof d->space,
                         .kind = given->features ? SKF_BASIS_FEATURES : SKF_BASIS_PRODUCT,
                         .index_set = given->index_set,
                         .degree = given->degree.value,
                         .terms = given->features,
                         .length_scale = given->length_scale,
                         .seed = s->seed};
  TRY(read_inputs(&given->inputs, d, why));
  if (given->degree.given + (given->indices != NULL) + (given->features > 0) != 1)
    return REFUSE(why, "give --degree, or else one of --indices and --features");
  if (given->index_set && !given->degree.given) return REFUSE(why, "--index-set needs --degree");
  if (given->length_scale > 0 && !given->features)
    return REFUSE(why, "--length-scale needs --features");
  if (given->indices) {
    array file = {0};
    bool copied =
        read_array(given->indices, &(table_options){0}, &file, why) && copy_indices(&file, d, why);
    array_free(&file);
    TRY(copied);
  }
  if (!given->pool) return true;
  TRY((open_points(&d->pool, given->pool, s, &d->space, why) &&
       table_read_all(&d->pool.table, &d->pool.rows, why)) ||
      FAILED_IN(why, d->pool.in.name));
  d->pool_view = slots_view(&d->pool, 0, d->space.input_count);
  d->given_pool = &d->pool_view;
  return true;
}

void described_space_free(described_space *d) {
  buffer_free(&d->inputs);
  buffer_free(&d->names);
  buffer_free(&d->indices);
  loaded_table_free(&d->pool);
}

bool take_ranges(described_space *d, skf_matrix points, failure *why) {
  for (int64_t j = 0; j < d->space.input_count; j++) {
    double *ends = ((skf_input *)d->inputs.data)[j].parameters;
    const char *name = d->space.inputs[j].name;
    if (!isnan(ends[0])) continue;
    const skf_matrix sets[] = {points, d->pool_view};
    for (const skf_matrix *set = sets; set < sets + 2; set++)
      for (int64_t row = 0; row < set->rows; row++) {
        double x = ((const double *)set->data)[row * set->ld + j];
        ends[0] = fmin(ends[0], x);
        ends[1] = fmax(ends[1], x);
      }
    if (isnan(ends[0])) return REFUSE(why, "%s needs a law, as in %s=uniform:0:1", name, name);
    if (ends[0] == ends[1]) return REFUSE(why, "the input %s never varies", name);
    print_message("taking %s to be uniform:%.9g:%.9g", name, ends[0], ends[1]);
  }
  return true;
}

bool choose_inputs(table *t, const skf_space *space, failure *why) {
  for (int64_t j = 0; j < space->input_count; j++)
    TRY(table_choose_named(t, space->inputs[j].name, USE_NUMBER, why));
  return true;
}

bool open_points(loaded_table *t, const char *path, const settings *s, const skf_space *space,
                 failure *why) {
  return input_open(&t->in, path, why) && table_open(&t->table, &t->in, &s->table, why) &&
         choose_inputs(&t->table, space, why);
}

bool has_unused(const table *t, const char *name) {
  int64_t index;
  return table_has(t, name) && table_find_unused(t, name, &index, &(failure){0});
}

skf_matrix slots_view(const loaded_table *t, int64_t first, int64_t count) {
  const double *values = (const double *)t->rows.values.data;
  skf_matrix view = skf_view(values ? values + first : NULL, table_row_count(&t->table, &t->rows),
                             count, SKF_ROW_MAJOR, SKF_FLOAT64);
  view.ld = t->table.slots;
  return view;
}

void loaded_table_free(loaded_table *t) {
  if (!t->in.name) return;
  buffer_free(&t->rows.values);
  table_close(&t->table);
  input_close(&t->in);
}
