#include "sampling/work.h"

#include <inttypes.h>
#include <string.h>

#include "io/array_file.h"

bool run_work(skf_context *ctx, const settings *s, bool (*body)(work *, failure *), failure *why) {
  work w = {.ctx = ctx, .s = s, .facts = json_object()};
  bool succeeded = body(&w, why);
  json_decref(w.facts);
  problem_free(&w.data);
  array_free(&w.scores);
  for (int i = 0; i < 3; i++) array_free(&w.results[i]);
  return succeeded;
}

bool load_work(work *w, const char *path, failure *why) {
  if (w->s->output) TRY(check_array_output(w->s->output, 2, why));
  return load_matrix(w->s, path, &w->data, why);
}

bool accept_work(const work *w, skf_status status, failure *why) {
  const problem *p = &w->data;
  if (status == SKF_NON_FINITE)
    TRY(check_finite(&p->a, why) && check_finite(&p->b, why) && check_finite(&p->weights, why));
  if (status == SKF_INVALID_ARGUMENT) TRY(check_weights(&p->weights, why));
  return accept_status(w->ctx, status, why);
}

bool count_outcomes(const work *w, int64_t *outcomes, failure *why) {
  int64_t height = w->s->block_rows ? w->s->block_rows : 1;
  *outcomes = w->data.rows / height;
  if (w->data.rows % height == 0) return true;
  return REFUSE(why, "%s has %" PRId64 " rows, which --block %" PRId64 " does not divide",
                w->data.a.name, w->data.rows, height);
}

bool compute_scores(work *w, skf_score_kind kind, skf_scores_report *report, failure *why) {
  const problem *p = &w->data;
  int64_t outcomes;
  TRY(count_outcomes(w, &outcomes, why));
  TRY(array_create(&w->scores, element_of(SKF_FLOAT64), 1, &outcomes, why));
  skf_matrix a = array_view(&p->a), scores = array_view(&w->scores), target, weights;
  skf_scores_options options = {
      .size = sizeof options, .seed = w->s->seed, .block_rows = w->s->block_rows, .kind = kind};
  if (p->b.data) {
    target = array_view(&p->b);
    options.target = &target;
  }
  if (p->weights.data) {
    weights = array_view(&p->weights);
    options.weights = &weights;
  }
  skf_csr csr = array_csr(&p->a);
  skf_status status = array_is_sparse(&p->a)
                          ? skf_scores_sparse(w->ctx, &csr, &options, &scores, report)
                          : skf_scores(w->ctx, &a, &options, &scores, report);
  return accept_work(w, status, why);
}

static bool read_scores(work *w, int64_t outcomes, failure *why) {
  array *scores = &w->scores;
  TRY(read_array(w->s->scores, &w->s->table, scores, why));
  bool vector = scores->shape[0] == outcomes || scores->shape[1] == outcomes;
  if (!vector || array_size(scores) != outcomes || scores->element.kind == 'c')
    return REFUSE(why, "%s is %s, but must hold %" PRId64 " real scores", scores->name,
                  shape_text(scores).text, outcomes);
  TRY(array_convert(scores, SKF_FLOAT64, why) && check_finite(scores, why));
  for (int64_t i = 0; i < outcomes; i++) {
    double score = creal(array_entry(scores, i));
    if (score < 0)
      return REFUSE(why, "%s: score [%" PRId64 "] is negative (%g)", scores->name, i, score);
    if (score > 0 || w->s->allow_zeros || i < w->s->fixed) continue;
    return REFUSE(why,
                  "%s: score [%" PRId64
                  "] is 0, so that row is never drawn and estimates are biased; "
                  "use --allow-zeros to accept that",
                  scores->name, i);
  }
  return true;
}

bool whole_group(work *w, skf_group *group, failure *why) {
  const settings *s = w->s;
  const char *name = s->scores ? s->scores : "uniform";
  *group = (skf_group){
      .count = s->count, .rule = s->rule, .block_rows = s->block_rows, .allow_zeros = 1};
  TRY(count_outcomes(w, &group->outcomes, why));
  skf_score_kind kind = SKF_SCORES_LEVERAGE;
  while (kind <= SKF_SCORES_NORM && strcmp(name, skf_score_kind_name(kind)) != 0) kind++;
  if (kind <= SKF_SCORES_NORM)
    TRY(compute_scores(w, kind, NULL, why));
  else if (s->target)
    return REFUSE(why, "--target needs --scores leverage, approximate or norm");
  else if (strcmp(name, "uniform") == 0)
    return true;
  else
    TRY(read_scores(w, group->outcomes, why));
  group->scores = skf_view(w->scores.data, group->outcomes, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  return true;
}

static void print_lists(const json_list *lists, int list_count) {
  const int64_t most_shown = 20;
  int64_t length = lists->values->shape[0];
  putchar('\n');
  for (int k = 0; k < list_count; k++) printf("%16s", lists[k].key);
  for (int64_t i = 0; i < length && i < most_shown; i++) {
    putchar('\n');
    for (int k = 0; k < list_count; k++) {
      int digits = lists[k].values->element.kind == 'i' ? 17 : 8;
      printf("%16s", number_text(creal(array_entry(lists[k].values, i)), digits).text);
    }
  }
  puts(length > most_shown ? "\nThis is only the start: --json and -o give all." : "");
}

bool print_work(const work *w, const json_list *lists, int list_count, failure *why) {
  if (w->s->json) return print_json(w->facts, lists, list_count, why);
  print_facts(w->facts);
  if (list_count && lists->values->dimensions == 1) print_lists(lists, list_count);
  return true;
}
