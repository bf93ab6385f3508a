#include "solve/pieces.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "solve/checkpoint.h"

/* ---- Rows, through an accumulator. */

static bool add_piece(skf_context *ctx, const problem *part, skf_accumulator *accumulator,
                      failure *why) {
  skf_matrix a = array_view(&part->a), b = array_view(&part->b);
  skf_matrix weights = array_view(&part->weights);
  skf_status status = skf_accumulator_add(ctx, accumulator, &a, &b, weights.data ? &weights : NULL);
  return status == SKF_OK || explain_status(ctx, part, status, why);
}

static bool accumulate(skf_context *ctx, const settings *s, feed *f, skf_accumulator **accumulator,
                       failure *why) {
  const solve_settings *own = s->own;
  const char *path = own->checkpoint;
  const double default_seconds = 30;
  double interval = own->checkpoint_seconds > 0 ? own->checkpoint_seconds : default_seconds;
  double due = seconds_now() + interval;
  uint32_t identity[INPUTS];
  bool unsaved = false;
  if (path) TRY(resume_from_checkpoint(ctx, path, f, accumulator, why));
  for (;;) {
    piece *next;
    TRY(feed_next(f, &next, why));
    if (next) {
      TRY(add_piece(ctx, &next->part, *accumulator, why));
      memcpy(identity, next->identity, sizeof identity);
      unsaved = path != NULL;
    }
    if (unsaved && (!next || seconds_now() >= due)) {
      TRY(save_checkpoint(ctx, path, identity, *accumulator, why));
      due = seconds_now() + interval;
      unsaved = false;
    }
    if (!next) return true;
  }
}

bool accumulate_rows(skf_context *ctx, const settings *s, feed *f, skf_accumulator **accumulator,
                     failure *why) {
  const problem *p = f->whole;
  skf_accumulator_options options = {
      .size = sizeof options, .intercept = s->intercept, .method = s->method == SKF_METHOD_QR};
  skf_status status =
      skf_accumulator_create(ctx, p->cols, p->members, input_dtype(p, 0), &options, accumulator);
  return accept_status(ctx, status, why) && accumulate(ctx, s, f, accumulator, why);
}

static bool solve_rows(skf_context *ctx, const settings *s, feed *f, problem *p, solution *found,
                       failure *why) {
  skf_accumulator *accumulator;
  bool succeeded = accumulate_rows(ctx, s, f, &accumulator, why) &&
                   solve_accumulated(ctx, s, p, accumulator, found, why);
  skf_accumulator_destroy(accumulator);
  return succeeded;
}

/* ---- Members of a batch. */

static void copy_members(const array *from, int64_t first, array *to) {
  if (!to->data) return;
  size_t member_bytes = to->shape[1] * to->shape[2] * to->element.bytes;
  memcpy(to->data + first * member_bytes, from->data, from->shape[0] * member_bytes);
}

static void keep_worst(json_t *facts, const json_t *more, const char *key) {
  json_t *value = json_object_get(more, key), *kept = json_object_get(facts, key);
  if (json_is_real(value) &&
      (!json_is_real(kept) || json_real_value(value) > json_real_value(kept)))
    json_object_set(facts, key, value);
}

/* The library's own message counts members from the start of the piece. */
static void explain_members(const problem *part, const solution *solved, failure *why) {
  const int32_t *statuses = (const int32_t *)solved->statuses.data;
  if (!check_finite(&part->a, why) || !check_finite(&part->b, why) ||
      !check_finite(&part->weights, why))
    return;
  int64_t member = 0;
  while (member + 1 < part->members && skf_has_answer(statuses[member])) member++;
  set_failure(why, 1, "member %" PRId64 " has the status %s", part->a.first_row + member,
              skf_status_name(statuses[member]));
}

static void add_members(const problem *part, const solution *solved, solution *found) {
  int64_t first = part->a.first_row;
  copy_members(&solved->x, first, &found->x);
  copy_members(&solved->standard_errors, first, &found->standard_errors);
  copy_members(&solved->statuses, first, &found->statuses);
  copy_members(&solved->ranks, first, &found->ranks);
  copy_members(&solved->conditions, first, &found->conditions);
  copy_members(&solved->residual_norms, first, &found->residual_norms);
  if (skf_has_answer(found->status) && solved->status != SKF_OK) found->status = solved->status;
  if (!found->failed && solved->failed) explain_members(part, solved, &found->first_failure);
  found->deficient += solved->deficient;
  found->failed += solved->failed;
  found->not_shortest += solved->not_shortest;
  if (!found->facts) found->facts = json_incref(solved->facts);
  keep_worst(found->facts, solved->facts, "check_difference");
  keep_worst(found->facts, solved->facts, "check_backward_error");
}

static bool solve_members(skf_context *ctx, const settings *s, feed *f, problem *p, solution *found,
                          failure *why) {
  if (p->weights.dimensions && !p->member_weights)
    TRY(reader_load(&f->readers[INPUT_WEIGHTS], why) &&
        array_convert(&p->weights, input_dtype(p, INPUT_WEIGHTS), why));
  TRY(create_outputs(s, p, found, why));
  for (;;) {
    piece *next;
    TRY(feed_next(f, &next, why));
    if (!next) break;
    solution solved = {0};
    bool succeeded = find_solution(ctx, s, &next->part, &solved, why);
    if (succeeded) add_members(&next->part, &solved, found);
    solution_free(&solved);
    TRY(succeeded);
  }
  add_member_counts(p, found);
  return true;
}

void mark_as_streamed(const solution *found, double start) {
  json_object_set_new(found->facts, "seconds", json_number(seconds_now() - start));
  json_object_set_new(found->facts, "streamed", json_true());
}

bool find_solution_in_pieces(skf_context *ctx, const settings *s, array_reader *readers, problem *p,
                             solution *found, failure *why) {
  feed f = feed_open(s, readers, p);
  bool succeeded = (p->form == BATCH ? solve_members : solve_rows)(ctx, s, &f, p, found, why);
  feed_close(&f);
  return succeeded;
}
