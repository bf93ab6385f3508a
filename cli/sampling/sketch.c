/* sketchfit sketch */
#include "io/array_file.h"
#include "sampling/work.h"

static bool make_sketch(work *w, failure *why) {
  const settings *s = w->s;
  if (!s->count) return REFUSE(why, "sketch needs --rows");
  if (!s->output && !s->json) return REFUSE(why, "sketch needs -o, or --json");
  if (s->nonzeros && s->sketch_kind != SKF_SKETCH_SPARSE_SIGN)
    return REFUSE(why, "--nonzeros needs --kind sparse");
  keep_sparse(&w->data.a, s->memory);
  TRY(load_work(w, s->operands[0], why));
  const array *a = &w->data.a;
  array *result = &w->results[0];
  TRY(array_create(result, a->element, a->dimensions, (int64_t[]){s->count, w->data.cols}, why));
  skf_design uniform = {&(skf_group){.outcomes = w->data.rows, .count = s->count}, 1};
  skf_sketch sketch = {.size = sizeof sketch,
                       .seed = s->seed,
                       .rows = s->count,
                       .nonzeros = s->nonzeros,
                       .design = s->sketch_kind == SKF_SKETCH_SAMPLE ? &uniform : NULL,
                       .kind = s->sketch_kind};
  skf_matrix from = array_view(a), to = array_view(result);
  skf_csr csr = array_csr(a);
  skf_status status = array_is_sparse(a) ? skf_sketch_apply_sparse(w->ctx, &sketch, &csr, NULL, &to)
                                         : skf_sketch_apply(w->ctx, &sketch, &from, NULL, &to);
  TRY(accept_work(w, status, why));
  if (s->output) TRY(write_array(s->output, result, why));
  json_object_update_new(w->facts,
                         json_pack("{ss sI sI}", "kind", skf_sketch_kind_name(sketch.kind), "rows",
                                   (json_int_t)to.rows, "cols", (json_int_t)to.cols));
  return print_work(w, &(json_list){.key = "sketch", .values = result}, !s->output, why);
}

static bool run_sketch(skf_context *ctx, const settings *s, failure *why) {
  return run_work(ctx, s, make_sketch, why);
}

const command sketch_command = {
    .id = COMMAND_SKETCH,
    .name = "sketch",
    .usage = "sketch A --rows M -o SA [OPTIONS]",
    .summary = "Multiply A by a random matrix S with few rows",
    .details = "The same options and seed give the same S for any array with as many rows.\n\n"
               "Example:\n"
               "  sketchfit sketch A.npy --rows 2000 --seed 1 -o SA.npy\n"
               "  sketchfit sketch b.npy --rows 2000 --seed 1 -o Sb.npy\n"
               "  sketchfit solve SA.npy Sb.npy\n",
    .operand_count = 1,
    .run = run_sketch};
