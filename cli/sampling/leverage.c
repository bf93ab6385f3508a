/* sketchfit leverage */
#include "io/array_file.h"
#include "sampling/work.h"

static bool find_leverage(work *w, failure *why) {
  const settings *s = w->s;
  skf_scores_report report = {.size = sizeof report};
  keep_sparse(&w->data.a, s->memory);
  TRY(load_work(w, s->operands[0], why));
  TRY(compute_scores(w, s->approximate ? SKF_SCORES_APPROXIMATE : SKF_SCORES_LEVERAGE, &report,
                     why));
  if (s->output) TRY(write_array(s->output, &w->scores, why));
  json_object_update_new(
      w->facts, json_pack("{sI sI sI so si ss so so}", "rows", (json_int_t)report.rows, "cols",
                          (json_int_t)report.cols, "rank", (json_int_t)report.rank, "condition",
                          json_number(report.condition), "reads", report.reads, "method",
                          report.kind == SKF_SCORES_LEVERAGE ? "exact" : "approximate", "device",
                          json_device(report.device, report.device_index), "seconds",
                          json_number(report.seconds)));
  return print_work(w, &(json_list){.key = "scores", .values = &w->scores}, !s->output, why);
}

static bool run_leverage(skf_context *ctx, const settings *s, failure *why) {
  return run_work(ctx, s, find_leverage, why);
}

const command leverage_command = {.id = COMMAND_LEVERAGE,
                                  .name = "leverage",
                                  .usage = "leverage A [OPTIONS]",
                                  .summary = "Find how much each row matters to a fit",
                                  .details =
                                      "The scores lie between 0 and 1, and add up to the rank.\n\n"
                                      "Examples:\n"
                                      "  sketchfit leverage A.npy -o scores.npy\n"
                                      "  sketchfit leverage A.csv --target b.csv --json\n",
                                  .operand_count = 1,
                                  .run = run_leverage};
