/* One JSON object with the machine and every case. What was not measured is null. */
#include <cblas.h>
#include <err.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "output/output.h"
#include "output/text.h"

static json_t *number(double value) { return isfinite(value) ? json_real(value) : json_null(); }

static json_t *positive(double value) { return value > 0 ? json_real(value) : json_null(); }

static json_t *count(int64_t value) { return value > 0 ? json_integer(value) : json_null(); }

/* The variables that steer threads, BLAS, CUDA or sketchfit. Jansson leaves out any that are not
 * UTF-8. */
static json_t *environment(void) {
  static const char *const prefixes[] = {"OMP_",
                                         "GOMP_",
                                         "OPENBLAS_",
                                         "CUBLAS_",
                                         "CUSOLVER_",
                                         "CUSPARSE_",
                                         "CUDA_VISIBLE_DEVICES",
                                         "CUDA_LAUNCH_BLOCKING",
                                         "CUDA_MODULE_LOADING",
                                         "NVIDIA_TF32_OVERRIDE",
                                         "SKETCHFIT_"};
  json_t *object = json_object();
  for (char **variable = environ; *variable; variable++)
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
      const char *equals = strchr(*variable, '=');
      if (equals && !strncmp(*variable, prefixes[i], strlen(prefixes[i])))
        json_object_setn_new(object, *variable, equals - *variable, json_string(equals + 1));
    }
  return object;
}

static json_t *hardware(const bench_machine *machine) {
  const skf_device_info *cpu = &machine->cpu, *gpu = &machine->gpu;
  json_t *card = !machine->is_gpu ? NULL
                                  : json_pack("{ss sI si si ss}", "name", gpu->name, "memory_bytes",
                                              (json_int_t)gpu->memory_bytes, "processors",
                                              gpu->processors, "capability", gpu->capability,
                                              "libraries", machine->device->libraries());
  return json_pack("{s{ss ss si sI} s{ss ss si} so?}", "cpu", "name", machine->processor,
                   "instructions", cpu->name, "threads", cpu->processors, "memory_bytes",
                   (json_int_t)cpu->memory_bytes, "blas", "name", openblas_get_config(), "kernel",
                   openblas_get_corename(), "threads", openblas_get_num_threads(), "gpu", card);
}

static json_t *result_object(const bench_case *item, const bench_result *result) {
  static const char *const outcomes[] = {"answered", "timed", "failed", "refused"};
  const bench_result *read = bench_find_result(item, "read");
  json_t *object = json_pack("{ss ss? ss ss? si}", "name", result->name, "form", result->form,
                             "outcome", outcomes[result->outcome], "reason",
                             *result->reason ? result->reason : NULL, "runs", result->runs);
  json_object_set_new(object, "seconds", number(result->seconds));
  json_object_set_new(object, "over_ours", number(result->seconds / item->results[0].seconds));
  json_object_set_new(object, "over_read", number(read ? result->seconds / read->seconds : NAN));
  json_object_set_new(object, "error", number(result->errors.forward));
  json_object_set_new(object, "backward_error", number(result->errors.backward));
  json_object_set_new(object, "excess", number(result->errors.excess));
  json_object_set_new(object, "reads", count(result->reads));
  return object;
}

static json_t *target_object(const bench_target *target) {
  json_t *object = json_pack("{ss ss ss}", "text", bench_target_text(target).text, "versus",
                             target->versus, "verdict", bench_verdict_name(target));
  json_object_set_new(object, "least_speedup", positive(target->speedup));
  json_object_set_new(object, "most_cost", positive(target->cost));
  json_object_set_new(object, "or_seconds", positive(target->or_seconds));
  json_object_set_new(object, "measured", number(target->measured));
  return object;
}

static json_t *case_object(const bench_case *item) {
  static const char *const places[] = {"resident", "pinned", "pageable"};
  static const char *const works[] = {"solve",    "sketch-solve", "sample-solve", "jobs",
                                      "leverage", "sketch",       "draws"};
  const bench_spec *spec = &item->spec;
  json_t *object = json_pack("{ss ss}", "suite", item->suite->name, "work", works[spec->work]);
  json_object_set_new(object, "batch", count(spec->count));
  json_object_set_new(object, "rows", count(spec->rows));
  json_object_set_new(object, "cols", count(spec->cols));
  json_object_set_new(object, "rhs", count(spec->right_sides));
  json_object_set_new(object, "bytes", count(bench_spec_bytes(spec)));
  json_object_set_new(object, "dtype", json_string(skf_dtype_name(spec->dtype)));
  json_object_set_new(object, "layout",
                      json_string(spec->layout == SKF_ROW_MAJOR ? "row" : "column"));
  json_object_set_new(object, "data", json_string(places[spec->data]));
  json_object_set_new(object, "condition", number(spec->condition));
  json_object_set_new(object, "residual", number(spec->residual));
  json_object_set_new(object, "deficient", number(spec->deficient));
  json_object_set_new(object, "weights", json_boolean(spec->weighted));
  json_object_set_new(object, "mixed", json_boolean(spec->mixed));
  json_object_set_new(object, "count", count(spec->drawn));
  json_object_set_new(object, "nonzeros", count(spec->nonzeros));
  json_object_set_new(object, "replicates", count(spec->replicates));
  json_object_set_new(object, "epsilon", positive(spec->epsilon));
  json_object_set_new(object, "seed", json_integer(spec->seed));
  json_t *methods = json_object(), *targets = json_array();
  for (int i = 0; i < item->result_count; i++)
    json_object_set_new(methods, item->results[i].key, result_object(item, &item->results[i]));
  for (int i = 0; i < item->target_count; i++)
    json_array_append_new(targets, target_object(&item->targets[i]));
  json_object_set_new(object, "methods", methods);
  json_object_set_new(object, "targets", targets);
  return object;
}

void bench_print_json(const bench_machine *machine, const bench_plan *plan) {
  json_t *cases = json_array();
  for (int i = 0; i < plan->count; i++) json_array_append_new(cases, case_object(&plan->cases[i]));
  json_t *root = json_pack("{ss ss so so so}", "version", skf_version(), "device",
                           machine->is_gpu ? "cuda" : "cpu", "hardware", hardware(machine),
                           "environment", environment(), "cases", cases);
  if (json_dumpf(root, stdout, JSON_INDENT(2))) err(BENCH_EXIT_FAILURE, "cannot write the JSON");
  putchar('\n');
  json_decref(root);
}
