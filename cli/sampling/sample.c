/* sketchfit sample */
#include "io/array_file.h"
#include "sampling/work.h"

enum { ROWS, WEIGHTS, BOTH };

static bool split_group(const work *w, const skf_group *whole, skf_group *groups, int64_t *count,
                        failure *why) {
  const settings *s = w->s;
  groups[0] = *whole;
  *count = s->fixed ? 2 : s->levels.count ? s->levels.count / 2 : 1;
  if (s->fixed) return accept_status(w->ctx, skf_split_fixed(w->ctx, whole, s->fixed, groups), why);
  if (!s->levels.count) return true;
  int64_t sizes[LONGEST_LIST / 2], draws[LONGEST_LIST / 2];
  split_pairs(&s->levels, sizes, draws);
  return accept_status(w->ctx, skf_split_levels(w->ctx, whole, *count, sizes, draws, groups), why);
}

static bool draw(work *w, const skf_design *design, failure *why) {
  array *rows = &w->results[ROWS], *weights = &w->results[WEIGHTS];
  int64_t capacity, starts[2];
  TRY(accept_status(w->ctx, skf_sample_capacity(w->ctx, design, 1, &capacity), why));
  TRY(array_create(rows, (element){.kind = 'i', .bytes = 8}, 1, &capacity, why));
  TRY(array_create(weights, element_of(SKF_FLOAT64), 1, &capacity, why));
  skf_sample sample = {.size = sizeof sample,
                       .capacity = capacity,
                       .rows = (int64_t *)rows->data,
                       .weights = weights->data,
                       .starts = starts};
  skf_draw_options options = {.size = sizeof options, .seed = w->s->seed};
  TRY(accept_status(w->ctx, skf_draw(w->ctx, design, &options, &sample, NULL), why));
  rows->shape[0] = weights->shape[0] = starts[1];
  json_object_set_new(w->facts, "count", json_integer(starts[1]));
  return true;
}

static bool measure(work *w, failure *why) {
  const array *weights = &w->results[WEIGHTS];
  int64_t count = weights->shape[0];
  skf_matrix a = array_view(&w->data.a);
  /* The weights must be in A's precision. */
  array rounded = {
      .data = weights->data, .element = weights->element, .dimensions = 1, .shape = {count, 1, 1}};
  bool single = fits_single_precision(w->data.a.element);
  TRY(array_convert(&rounded, single ? SKF_FLOAT32 : SKF_FLOAT64, why));
  skf_row_lists lists = {.indices = (const int64_t *)w->results[ROWS].data,
                         .weights = rounded.data,
                         .longest = count,
                         .total = count};
  skf_distortion found;
  skf_csr csr = array_csr(&w->data.a);
  skf_status status = array_is_sparse(&w->data.a)
                          ? skf_measure_draws_sparse(w->ctx, &csr, 0, NULL, 1, &lists, &found)
                          : skf_measure_draws(w->ctx, &a, 0, NULL, 1, &lists, &found);
  array_free(&rounded);
  TRY(accept_work(w, status, why));
  json_object_set_new(w->facts, "distortion", json_number(found.distortion));
  json_object_set_new(w->facts, "smallest_eigenvalue", json_number(found.smallest));
  return true;
}

static bool write_draw(work *w, failure *why) {
  int64_t count = w->results[ROWS].shape[0];
  array *both = &w->results[BOTH];
  TRY(array_create(both, element_of(SKF_FLOAT64), 2, (int64_t[]){count, 2}, why));
  for (int64_t i = 0; i < 2 * count; i++)
    ((double *)both->data)[i] = creal(array_entry(&w->results[i % 2], i / 2));
  return write_array(w->s->output, both, why);
}

static bool take_sample(work *w, failure *why) {
  const settings *s = w->s;
  if (!s->count && !s->levels.count) return REFUSE(why, "sample needs --count, or --levels");
  if (s->fixed && s->levels.count)
    return REFUSE(why, "give --fixed or --levels, not both; a level such as 8:8 is fixed");
  skf_group whole, groups[LONGEST_LIST / 2];
  skf_design design = {.groups = groups};
  keep_sparse(&w->data.a, s->memory);
  TRY(load_work(w, s->operands[0], why) && whole_group(w, &whole, why));
  TRY(split_group(w, &whole, groups, &design.count, why) && draw(w, &design, why));
  bool factorable = !array_is_sparse(&w->data.a) || w->data.cols <= SKF_SPARSE_MOST_FACTORED;
  if (!s->no_distortion && factorable && w->data.rows >= w->data.cols && w->results[ROWS].shape[0])
    TRY(measure(w, why));
  if (s->output) TRY(write_draw(w, why));
  const json_list lists[] = {{.key = "rows", .values = &w->results[ROWS]},
                             {.key = "weights", .values = &w->results[WEIGHTS]}};
  return print_work(w, lists, s->output && !s->json ? 0 : 2, why);
}

static bool run_sample(skf_context *ctx, const settings *s, failure *why) {
  return run_work(ctx, s, take_sample, why);
}

const command sample_command = {
    .id = COMMAND_SAMPLE,
    .name = "sample",
    .usage = "sample A --count M [OPTIONS]",
    .summary = "Draw rows of A, with the weights that make them stand for all",
    .details =
        "There is one entry for each draw. Weights are w, not its root.\n\n"
        "Examples:\n"
        "  sketchfit sample A.npy --count 500 --scores leverage --target b.npy --json\n"
        "  sketchfit sample A.npy --count 500 --scores p.npy --scheme bernoulli --fixed 100\n"
        "  sketchfit sample A.npy --levels 8:8,16:8,40:8 -o draw.csv\n",
    .operand_count = 1,
    .run = run_sample};
