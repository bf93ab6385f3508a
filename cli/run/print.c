/* Shows the results of `run`. */
#include <math.h>

#include "report.h"
#include "run/order.h"

enum { SHOWN_ENTRIES = 40 };

static const char *const figure_names[FIGURE_COUNT] = {"x", "mean", "deviations", "lower", "upper"};

static void set_count(json_t *object, const char *key, int64_t count) {
  json_object_set_new(object, key, json_integer(count));
}

static void set_number(json_t *object, const char *key, double number) {
  json_object_set_new(object, key, json_number(number));
}

/* A message may quote bytes of a file that are not UTF-8. */
static json_t *json_message(skf_job_result result) {
  if (!is_utf8(result.message))
    for (char *at = result.message; *at; at++)
      if (*at & 0x80) *at = '?';
  return json_string(result.message);
}

static json_t *facts_of(const order *own) {
  const skf_job_result *result = &own->result;
  json_t *facts = json_object();
  if (own->name) json_object_set_new(facts, "name", json_string(own->name));
  json_object_set_new(facts, "status",
                      json_string(own->blameless ? "failed" : skf_status_name(result->status)));
  if (*result->message) json_object_set_new(facts, "message", json_message(*result));
  if (!result->replicates) return facts;
  set_count(facts, "rows", result->rows);
  set_count(facts, "cols", result->cols);
  set_count(facts, "rank", result->rank);
  set_count(facts, "replicates", result->replicates);
  set_count(facts, "used", result->used);
  set_count(facts, "lost_rank", result->lost_rank);
  set_count(facts, "failed", result->failed);
  if (result->drawn_rows == floor(result->drawn_rows))
    set_count(facts, "drawn_rows", (int64_t)result->drawn_rows);
  else
    set_number(facts, "drawn_rows", result->drawn_rows);
  bool of_data = own->job.spread == SKF_SPREAD_DATA;
  if (result->replicates > 1) {
    json_object_set_new(facts, "spread", json_string(of_data ? "data" : "draws"));
    set_number(facts, "confidence", own->job.confidence);
    if (of_data) set_number(facts, "scale", result->scale);
  }
  set_number(facts, "residual_norm", result->residual_norm);
  if (own->job.distortion) {
    set_number(facts, "distortion", result->distortion.distortion);
    set_number(facts, "smallest_eigenvalue", result->distortion.smallest);
    set_number(facts, "largest_eigenvalue", result->distortion.largest);
  }
  if (own->job.check) {
    set_number(facts, "check_difference", result->check_difference);
    set_number(facts, "check_backward_error", result->check_backward_error);
  }
  set_count(facts, "reads", result->reads);
  json_object_set_new(facts, "device", json_device(result->device, result->device_index));
  set_number(facts, "seconds", result->seconds);
  return facts;
}

static json_t *json_entry(const array *a, int64_t offset) {
  double complex value = array_entry(a, offset);
  if (a->element.kind != 'c') return json_number(creal(value));
  return json_pack("[oo]", json_number(creal(value)), json_number(cimag(value)));
}

static json_t *json_figure(const array *a) {
  json_t *rows = json_array();
  for (int64_t row = 0; row < a->shape[0]; row++) {
    json_t *list = a->dimensions == 1 ? rows : json_array();
    for (int64_t col = 0; col < a->shape[1]; col++)
      json_array_append_new(list, json_entry(a, row * a->shape[1] + col));
    if (list != rows) json_array_append_new(rows, list);
  }
  return rows;
}

static bool has_figure(const order *own, int figure) {
  return own->result.used && own->figures[figure].data;
}

static bool print_as_json(const order *orders, size_t count, failure *why) {
  json_t *jobs = json_array();
  for (const order *own = orders; own < orders + count; own++) {
    json_t *object = facts_of(own);
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
      if (has_figure(own, figure))
        json_object_set_new(object, figure_names[figure], json_figure(&own->figures[figure]));
    json_array_append_new(jobs, object);
  }
  json_t *all = json_pack("{siso}", "version", JOB_FILE_VERSION, "jobs", jobs);
  bool printed = print_json(all, NULL, 0, why);
  json_decref(all);
  return printed;
}

/* The mean is left out where it is x. */
static bool is_shown(const order *own, int figure) {
  return has_figure(own, figure) && (figure != FIGURE_MEAN || own->job.spread == SKF_SPREAD_DATA);
}

static void print_figures(const order *own) {
  const array *x = &own->figures[FIGURE_X];
  int width = x->element.kind == 'c' ? 28 : 14;
  printf("\n%9s", "index");
  for (int figure = 0; figure < FIGURE_COUNT; figure++)
    if (is_shown(own, figure)) printf(" %*s", width, figure_names[figure]);
  for (int64_t at = 0; at < array_size(x) && at < SHOWN_ENTRIES; at++) {
    printf("\n%9s", index_text(x, at).text);
    for (int figure = 0; figure < FIGURE_COUNT; figure++)
      if (is_shown(own, figure))
        printf(" %*s", width, entry_text(&own->figures[figure], at, 7).text);
  }
  puts(array_size(x) > SHOWN_ENTRIES ? "\nThis is only the start: --json gives all of x." : "");
}

bool print_orders(const settings *s, const order *orders, size_t count, failure *why) {
  if (s->json) return print_as_json(orders, count, why);
  for (size_t index = 0; index < count; index++) {
    json_t *facts = facts_of(&orders[index]);
    printf("%sjobs[%zu]\n", index ? "\n" : "", index);
    print_facts(facts);
    json_decref(facts);
    if (has_figure(&orders[index], FIGURE_X)) print_figures(&orders[index]);
  }
  return true;
}
