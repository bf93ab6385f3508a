#include <inttypes.h>
#include <math.h>

#include "report.h"
#include "surrogate/show.h"

enum { MOST_LISTED_OUTPUTS = 12 };

static json_t *json_by_input(const skf_space *space, const double *values) {
  json_t *object = json_object();
  for (int64_t j = 0; j < space->input_count; j++)
    json_object_set_new(object, space->inputs[j].name, json_number(values[j]));
  return object;
}

static json_t *json_of_output(const skf_space *space, const skf_output_summary *of,
                              const char *mean_key) {
  return json_pack("{so so so so so}", mean_key, json_number(of->mean[0]), "variance",
                   json_number(of->variance), "loo_error", json_number(of->loo_error),
                   "sobol_first", json_by_input(space, of->sobol_first), "sobol_total",
                   json_by_input(space, of->sobol_total));
}

static void print_padded(const char *text, int width) {
  printf("%*s", width - print_safely(stdout, text), "");
}

static void print_output(const skf_space *space, const char *title, const char *mean_name,
                         const skf_output_summary *of) {
  putchar('\n');
  print_safely(stdout, title);
  printf("\n  %-20s %s\n", mean_name, number_text(of->mean[0], 7).text);
  printf("  %-20s %s\n", "variance", number_text(of->variance, 7).text);
  printf("  %-20s %s\n", "leave-one-out error", number_text(of->loo_error, 3).text);
  if (isnan(of->sobol_total[0])) return;
  int width = 20;
  for (int64_t j = 0; j < space->input_count; j++)
    width = (int)fmax(width, print_safely(NULL, space->inputs[j].name));
  printf("  %-*s %-8s %s\n", width, "Sobol index", "first", "total");
  for (int64_t j = 0; j < space->input_count; j++) {
    fputs("  ", stdout);
    print_padded(space->inputs[j].name, width);
    printf(" %-8.4f %.4f\n", of->sobol_first[j], of->sobol_total[j]);
  }
}

bool print_surrogate(const skf_surrogate_summary *summary, const char *weights, bool with_mass,
                     bool as_json, failure *why) {
  const skf_space *space = &summary->space;
  bool with_whole = with_mass || summary->output_count > MOST_LISTED_OUTPUTS;
  for (int64_t i = 0; i < summary->warning_count; i++)
    print_message("warning: %s", summary->warnings[i]);
  json_t *facts = json_pack(
      "{ss so sI sI sI sI sI ss? so so so so}", "status", skf_status_name(summary->status),
      "degree", summary->degree < 0 ? json_null() : json_integer(summary->degree), "terms",
      (json_int_t)summary->terms, "terms_kept", (json_int_t)space->terms, "rank",
      (json_int_t)summary->rank, "rows_used", (json_int_t)summary->rows_used, "rows_dropped",
      (json_int_t)summary->rows_dropped, "weights", weights, "stability",
      json_number(summary->stability), "distortion", json_number(summary->distortion), "device",
      json_device(summary->device, summary->device_index), "seconds",
      json_number(summary->seconds));
  bool printed = true;
  if (as_json) {
    json_t *outputs = json_object();
    for (int64_t output = 0; output < summary->output_count; output++) {
      const skf_output_summary *of = &summary->outputs[output];
      json_object_set_new(outputs, of->name, json_of_output(space, of, "mean"));
    }
    json_object_set_new(facts, "outputs", outputs);
    json_object_set_new(facts, "whole", json_of_output(space, &summary->whole, "mean_norm"));
    printed = print_json(facts, NULL, 0, why);
  } else {
    print_facts(facts);
    if (with_whole)
      print_output(space, "All outputs together", "norm of the mean", &summary->whole);
    if (summary->output_count > MOST_LISTED_OUTPUTS)
      printf("\n--json lists each of the %" PRId64 " outputs.\n", summary->output_count);
    else
      for (int64_t output = 0; output < summary->output_count; output++)
        print_output(space, summary->outputs[output].name, "mean", &summary->outputs[output]);
  }
  json_decref(facts);
  return printed;
}
