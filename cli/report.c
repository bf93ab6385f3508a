#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/number.h"
#include "io/output.h"
#include "io/text.h"

bool accept_status(const skf_context *ctx, skf_status status, failure *why) {
  if (skf_has_answer(status)) return true;
  if (status == SKF_NON_FINITE || status == SKF_INVALID_ARGUMENT || status == SKF_NO_DEVICE)
    return REFUSE(why, "%s", skf_message(ctx));
  return FAIL(why, "%s", skf_message(ctx));
}

bool has_report(skf_status status) {
  return skf_has_answer(status) || status == SKF_NOT_CONVERGED || status == SKF_CHECK_FAILED;
}

json_t *json_number(double value) { return isfinite(value) ? json_real(value) : json_null(); }

json_t *json_device(skf_device device, int index) {
  return device == SKF_DEVICE_CUDA ? json_sprintf("cuda:%d", index) : json_string("cpu");
}

/* What is wrong with a forced draw, or NULL. Its status alone would blame A. */
static const char *draw_warning(const skf_lstsq_report *report) {
  bool deficient = report->rank < report->cols;
  if (!report->count) return NULL;
  if (isinf(report->excess) && (deficient || report->count < report->cols))
    return "the draw lost rank that the data has, so the excess is infinite and x may be far from "
           "the best; raise --count or leave it out";
  if (isinf(report->excess))
    return "the draw has too few rows, so the estimated excess is infinite and x may be far from "
           "the best; raise --count or leave it out";
  if (isnan(report->excess) && deficient)
    return "the draw may have lost rank that the data has; only the full pass can tell";
  return NULL;
}

void print_warning(const json_t *facts) {
  const char *warning = json_string_value(json_object_get(facts, "warning"));
  if (warning) print_message("warning: %s", warning);
}

/* The library gives -1 for a count that it does not know. */
static json_t *json_count(int64_t count) { return count < 0 ? json_null() : json_integer(count); }

json_t *json_of_solve(const skf_lstsq_report *report, bool checked) {
  json_t *object = json_object();
  json_object_set_new(object, "status", json_string(skf_status_name(report->status)));
  json_object_set_new(object, "rows", json_integer(report->rows));
  json_object_set_new(object, "cols", json_integer(report->cols));
  json_object_set_new(object, "rank", json_count(report->rank));
  if (report->status == SKF_RANK_DEFICIENT)
    json_object_set_new(object, "minimum_norm", json_boolean(report->minimum_norm));
  json_object_set_new(object, "condition", json_number(report->condition));
  json_object_set_new(object, "residual_norm", json_number(report->residual_norm));
  json_object_set_new(object, "residual_df", json_count(report->residual_df));
  json_object_set_new(object, "error_estimate", json_number(report->error_estimate));
  if (report->count) {
    json_object_set_new(object, "count", json_integer(report->count));
    json_object_set_new(object, "excess", json_number(report->excess));
    if (checked) json_object_set_new(object, "check_excess", json_number(report->check_excess));
  }
  if (checked) {
    json_object_set_new(object, "check_difference", json_number(report->check_difference));
    json_object_set_new(object, "check_backward_error", json_number(report->check_backward_error));
  }
  json_object_set_new(object, "reads", json_integer(report->reads));
  json_object_set_new(object, "method", json_string(skf_method_name(report->method)));
  json_object_set_new(object, "device", json_device(report->device, report->device_index));
  json_object_set_new(object, "seconds", json_number(report->seconds));
  const char *warning = draw_warning(report);
  if (warning) json_object_set_new(object, "warning", json_string(warning));
  return object;
}

/* A whole number keeps a point, so that it is read as floating and -0 keeps its sign. */
static char *format_real(char *text, double value) {
  if (!isfinite(value)) return stpcpy(text, "null");
  char *end = format_number(text, value);
  if (value != trunc(value) || memchr(text, 'e', end - text)) return end;
  return stpcpy(end, ".0");
}

static char *format_value(char *text, const json_list *list, double complex value) {
  if (list->statuses) {
    *text++ = '"';
    return stpcpy(stpcpy(text, skf_status_name((skf_status)creal(value))), "\"");
  }
  if (list->values->element.kind == 'i') return format_integer(text, (long long)creal(value));
  if (list->values->element.kind == 'f') return format_real(text, creal(value));
  *text++ = '[';
  text = stpcpy(format_real(text, creal(value)), ", ");
  return stpcpy(format_real(text, cimag(value)), "]");
}

/* How many inner lists start at this entry, which is as many as ended just before it. */
static int lists_starting(const array *a, int64_t index) {
  int count = 0;
  for (int axis = a->dimensions - 1; axis > 0 && index % a->shape[axis] == 0; axis--, count++)
    index /= a->shape[axis];
  return count;
}

static char *format_item(char *text, const void *content, int64_t index) {
  const json_list *list = content;
  int starting = lists_starting(list->values, index);
  if (index) {
    for (int i = 0; i < starting; i++) *text++ = ']';
    text = stpcpy(text, ", ");
  }
  for (int i = 0; i < starting; i++) *text++ = '[';
  return format_value(text, list, array_entry(list->values, index));
}

static bool is_listed(const json_list *list) { return list->values->data != NULL; }

bool print_json(const json_t *object, const json_list *lists, int list_count, failure *why) {
  json_t *rest = json_deep_copy(object);
  for (int i = 0; i < list_count; i++)
    if (is_listed(&lists[i])) json_object_del(rest, lists[i].key);
  char *text = json_dumps(rest, JSON_EMBED | JSON_ENSURE_ASCII);
  json_decref(rest);
  if (!text) return FAIL(why, "not enough memory for the report");
  putchar('{');
  /* DEL is the one control character that Jansson leaves as it is. */
  for (const char *at = text; *at; at++)
    if (*at == '\x7f')
      fputs("\\u007f", stdout);
    else
      putchar(*at);
  free(text);
  for (const json_list *list = lists; list_count--; list++) {
    if (!is_listed(list)) continue;
    printf(", \"%s\": [", list->key);
    write_items(stdout, array_size(list->values), format_item, list);
    printf("%.*s", list->values->dimensions, "]]]");
  }
  puts("}");
  return true;
}

excerpt number_text(double value, int digits) {
  excerpt made = {"-"};
  if (isfinite(value)) snprintf(made.text, sizeof made.text, "%.*g", digits, value);
  return made;
}

excerpt entry_text(const array *a, int64_t offset, int digits) {
  double complex value = array_entry(a, offset);
  excerpt made = number_text(creal(value), digits);
  if (a->element.kind == 'c' && !isnan(creal(value)))
    snprintf(made.text, sizeof made.text, "%.*g%+.*gj", digits, creal(value), digits, cimag(value));
  return made;
}

void print_facts(json_t *object) {
  const char *key;
  json_t *value;
  json_object_foreach(object, key, value) {
    if (!json_is_number(value) && !json_is_string(value) && !json_is_boolean(value)) continue;
    excerpt label = excerpt_of(span_of(key));
    for (char *at = label.text; (at = strchr(at, '_'));) *at = ' ';
    printf("%-22s", label.text);
    bool precise = span_starts(span_of(key), "residual") || strcmp(key, "r_squared") == 0;
    if (json_is_string(value))
      print_safely(stdout, json_string_value(value));
    else if (json_is_boolean(value))
      fputs(json_is_true(value) ? "yes" : "no", stdout);
    else if (json_is_integer(value))
      printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
      fputs(number_text(json_real_value(value), precise ? 8 : 3).text, stdout);
    putchar('\n');
  }
}

bool print_and_release(json_t *object, bool as_json, failure *why) {
  bool succeeded = !as_json || print_json(object, NULL, 0, why);
  if (!as_json) print_facts(object);
  json_decref(object);
  return succeeded;
}
