#include "support/solving.h"

#include <stdlib.h>

answer solve_request(request asked) {
  skf_lstsq_options *options = &asked.options;
  int64_t n = asked.a.cols + (options->intercept != 0), k = asked.b.cols;
  skf_matrix x = padded_matrix(n, k, asked.a.dtype, asked.b.layout, 1);
  skf_matrix errors = padded_matrix(n, k, skf_real_dtype(x.dtype), asked.a.layout, 0);
  skf_matrix *views[] = {&asked.a, &asked.b, &asked.weights, &x, &errors};
  for (int i = 0; i < 5 && !asked.from_host && backend != TEST_CPU; i++)
    *views[i] = placed(*views[i]);
  options->size = sizeof *options;
  if (asked.weights.data) options->weights = &asked.weights;
  if (asked.statistics) options->standard_errors = &errors;
  answer got = {.report.size = sizeof got.report};
  if (asked.op)
    got.status =
        skf_lstsq_operator(context, asked.op, &asked.b, options, asked.iterative, &x, &got.report);
  else if (asked.sparse)
    got.status = skf_lstsq_sparse(context, asked.sparse, &asked.b, options, &x, &got.report);
  else
    got.status = skf_lstsq(context, &asked.a, &asked.b, options, &x, &got.report);
  got.x = fetched(x);
  got.standard_errors = fetched(errors);
  return got;
}

void take_route(route way, request *asked) {
  skf_context *fresh = test_context((skf_context_options){0});
  skf_tuning *tuning = &context->tuning;
  *tuning = fresh->tuning;
  context->cuda.traits = fresh->cuda.traits;
  skf_context_destroy(fresh);
  if (way == ROUTE_DEFAULT) return;
  tuning->householder_entries = tuning->householder_aspect = 0;
  if (way != ROUTE_LADDER) tuning->pilot_rows = 300;
  if (way == ROUTE_QR_BLOCKS) asked->options.method = SKF_METHOD_QR;
  if (way == ROUTE_QR_BLOCKS || way == ROUTE_HOST_DATA) tuning->budget = 100 << 10;
  if (way == ROUTE_HOST_DATA) asked->from_host = true;
  if (way == ROUTE_DEVICE_ALGEBRA) context->cuda.traits.algebra_columns = 1;
}

int trial_count(int native, int emulated) {
  const char *effort = getenv("SKETCHFIT_EFFORT");
  return (backend == TEST_EMULATED ? emulated : native) * (effort ? atoi(effort) : 1);
}
