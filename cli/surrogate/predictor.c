/* The columns are the outputs and then their gradients, each as two if the surrogate is complex. */
#include <inttypes.h>
#include <math.h>
#include <sketchfit/surrogate.h>
#include <stdlib.h>

#include "report.h"
#include "surrogate/commands.h"
#include "surrogate/space.h"

typedef struct {
  skf_surrogate *surrogate;
  skf_surrogate_summary summary;
  int64_t rows_done;
} state;

static bool name_columns(prediction *p, const char *what, const char *output, const char *by,
                         failure *why) {
  const skf_surrogate_summary *summary = &((state *)p->state)->summary;
  static const char *const endings[] = {"", "_real", "_imaginary"};
  bool several = summary->output_count > 1;
  int parts = summary->coefficients.dtype == SKF_COMPLEX128 ? 2 : 1;
  for (int ending = parts - 1; ending < 2 * parts - 1; ending++) {
    json_t *name = json_sprintf("%s%s%s%s%s%s", what, several ? "_" : "", several ? output : "",
                                *by ? "_" : "", by, endings[ending]);
    if (json_array_append_new(p->outputs, name)) return FAIL(why, "cannot name an output");
  }
  return true;
}

static bool load(prediction *p, const skf_model_file *file, failure *why) {
  state *self = p->state;
  skf_surrogate_summary *summary = &self->summary;
  if (p->options->interval || p->options->confidence > 0)
    return REFUSE(why, "a surrogate has no intervals; its error is the fit's loo_error");
  summary->size = sizeof *summary;
  TRY(accept_status(p->ctx, skf_surrogate_from_file(p->ctx, file, &self->surrogate), why));
  TRY(accept_status(p->ctx, skf_surrogate_describe(p->ctx, self->surrogate, summary), why));
  for (int64_t output = 0; output < summary->output_count; output++)
    TRY(name_columns(p, "prediction", summary->outputs[output].name, "", why));
  for (int64_t output = 0; p->options->gradient && output < summary->output_count; output++)
    for (int64_t j = 0; j < summary->space.input_count; j++)
      TRY(name_columns(p, "gradient", summary->outputs[output].name, summary->space.inputs[j].name,
                       why));
  return true;
}

static bool choose_columns(prediction *p, failure *why) {
  return choose_inputs(p->table, &((state *)p->state)->summary.space, why);
}

/* The library counts rows from the start of the block that it was given. */
static bool renumber_row(const state *self, skf_status status, failure *why) {
  static const char start[] = "row ", middle[] = " of the points";
  if (!span_starts(span_of(why->message), start)) return false;
  char *rest;
  int64_t row = strtoll(why->message + strlen(start), &rest, 10) + self->rows_done;
  return REFUSE(why, "row %" PRId64 " of the table, counting from 0,%s%s", row,
                rest + (span_starts(span_of(rest), middle) ? strlen(middle) : 0),
                status == SKF_NON_FINITE ? "" : "; --extrapolate allows that");
}

static bool predict(prediction *p, const double *inputs, int64_t rows, double *outputs,
                    failure *why) {
  state *self = p->state;
  int64_t count = self->summary.output_count, slots = self->summary.space.input_count;
  int64_t width = (int64_t)json_array_size(p->outputs);
  skf_dtype dtype = self->summary.coefficients.dtype;
  int64_t parts = dtype == SKF_COMPLEX128 ? 2 : 1;
  skf_matrix points = skf_view(inputs, rows, slots, SKF_ROW_MAJOR, SKF_FLOAT64);
  skf_matrix values = skf_view(outputs, rows, count, SKF_ROW_MAJOR, dtype);
  skf_matrix slopes = skf_view(outputs + count * parts, rows, count * slots, SKF_ROW_MAJOR, dtype);
  values.ld = slopes.ld = width / parts;
  skf_status status =
      skf_surrogate_predict(p->ctx, self->surrogate, &points, p->options->extrapolate, &values,
                            p->options->gradient ? &slopes : NULL);
  TRY(accept_status(p->ctx, status, why) || renumber_row(self, status, why));
  for (int64_t at = 0; at < rows * slots; at++)
    for (int64_t col = 0; isnan(inputs[at]) && col < width; col++)
      outputs[at / slots * width + col] = NAN;
  self->rows_done += rows;
  return true;
}

static void free_state(prediction *p) { skf_surrogate_destroy(((state *)p->state)->surrogate); }

const predictor surrogate_predictor = {.kind = "surrogate",
                                       .state_size = sizeof(state),
                                       .load = load,
                                       .choose_columns = choose_columns,
                                       .predict = predict,
                                       .free = free_state};
