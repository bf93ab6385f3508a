#include "fit/model.h"

#include <inttypes.h>
#include <string.h>

static bool refuse_name(const table *t, const char *name, failure *why) {
  if (!t->header_line)
    return REFUSE(why,
                  "there is no column \"%s\": no header was found, so the columns are named 0 "
                  "to %" PRId64 "; use --header if the first row has names",
                  name, t->column_count - 1);
  suggestion meant = {.word = name};
  for (int64_t i = 0; i < t->column_count; i++) suggestion_offer(&meant, t->columns[i].name);
  if (meant.best && *meant.best)
    return REFUSE(why, "there is no column \"%s\"; did you mean \"%s\"?", name, meant.best);
  char list[400] = "";
  size_t length = 0;
  int64_t listed = 0;
  for (; listed < t->column_count && length + sizeof(excerpt) + 4 < sizeof list; listed++)
    length += snprintf(list + length, sizeof list - length, "%s\"%s\"", listed ? ", " : "",
                       excerpt_of(span_of(t->columns[listed].name)).text);
  return REFUSE(why, "there is no column \"%s\"; line %" PRId64 " names %s%s", name, t->header_line,
                list, listed < t->column_count ? ", ..." : "");
}

/* An exact match wins; failing that, letter case is ignored. */
static bool find_column(const table *t, span wanted, int64_t *index, failure *why) {
  wanted = trimmed(wanted);
  for (int exact = 1; exact >= 0; exact--) {
    *index = -1;
    for (int64_t i = 0; i < t->column_count; i++) {
      const char *name = t->columns[i].name;
      if (!span_is(wanted, name) || (exact && memcmp(name, wanted.start, span_length(wanted)) != 0))
        continue;
      if (*index >= 0)
        return REFUSE(why,
                      "line %" PRId64 ": columns %" PRId64 " and %" PRId64 " are both named "
                      "\"%s\"; rename one",
                      t->header_line, *index + 1, i + 1, name);
      *index = i;
    }
    if (*index >= 0) return true;
  }
  return refuse_name(t, excerpt_of(wanted).text, why);
}

static bool add_predictor(table *t, int64_t index, model *m, json_t *seen, failure *why) {
  const char *name = t->columns[index].name;
  if (!*name || !is_utf8(name))
    return REFUSE(why,
                  "line %" PRId64 ", column %" PRId64 " has %s; name it, or leave it out with "
                  "--columns",
                  t->header_line, index + 1, *name ? "a name that is not UTF-8 text" : "no name");
  if (++m->predictors * m->degree > MOST_TERMS)
    return REFUSE(why, "the model has more terms than the limit of %d", MOST_TERMS);
  table_choose(t, index, USE_NUMBER);
  for (int power = 1; power <= m->degree; power++) {
    json_t *term = power == 1 ? json_string(name) : json_sprintf("%s^%d", name, power);
    if (json_array_append_new(m->terms, term))
      return FAIL(why, "cannot name a term of \"%s\"", name);
    const char *key = json_string_value(term);
    if (json_object_get(seen, key))
      return REFUSE(why,
                    "two terms would be named \"%s\"; rename a column, or choose each once "
                    "with --columns",
                    key);
    json_object_set_new(seen, key, json_true());
  }
  return true;
}

static bool add_other_columns(table *t, int64_t target, int64_t weight, model *m, json_t *seen,
                              failure *why) {
  if (t->has_row_labels)
    print_message("%s: the first column has no name, so it is taken as row labels", t->in->name);
  for (int64_t i = t->has_row_labels; i < t->column_count; i++)
    if (i != target && i != weight) TRY(add_predictor(t, i, m, seen, why));
  return true;
}

/* The list is itself a row of CSV, so a name with a comma goes in quotes. */
static bool add_listed_columns(const char *list, table *t, int64_t target, int64_t weight, model *m,
                               json_t *seen, failure *why) {
  record names = {0};
  span text = span_of(list);
  bool succeeded = (take_record(&text, ',', &names, why) && !span_length(text)) ||
                   REFUSE(why, "--columns takes names with commas between them, as in a,\"b, c\"");
  for (int64_t i = 0, index = 0; succeeded && i < names.filled; i++) {
    succeeded = find_column(t, record_field(&names, i), &index, why);
    if (succeeded && (index == target || index == weight))
      succeeded = REFUSE(why, "\"%s\" is the %s, so leave it out of --columns",
                         t->columns[index].name, index == target ? "target" : "weight");
    succeeded = succeeded && add_predictor(t, index, m, seen, why);
  }
  record_free(&names);
  return succeeded;
}

bool choose_model(const settings *s, table *t, model *m, failure *why) {
  *m = (model){.degree = s->degree ? s->degree : 1,
               .intercept = !s->no_intercept,
               .weighted = s->weights != NULL,
               .terms = json_array()};
  int64_t target, weight = -1;
  TRY(find_column(t, span_of(s->target), &target, why));
  if (s->weights) TRY(find_column(t, span_of(s->weights), &weight, why));
  if (weight == target) return REFUSE(why, "the target cannot also be the weight");
  json_t *seen = json_object();
  if (m->intercept) {
    json_array_append_new(m->terms, json_string("(intercept)"));
    json_object_set_new(seen, "(intercept)", json_true());
  }
  bool succeeded = s->columns ? add_listed_columns(s->columns, t, target, weight, m, seen, why)
                              : add_other_columns(t, target, weight, m, seen, why);
  json_decref(seen);
  TRY(succeeded);
  if (!json_array_size(m->terms))
    return REFUSE(why, "there is nothing to fit: no predictor and no intercept");
  table_choose(t, target, USE_NUMBER);
  if (m->weighted) table_choose(t, weight, USE_WEIGHT);
  return true;
}

void model_free(model *m) { json_decref(m->terms); }
