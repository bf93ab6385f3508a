#include "ranks/solve.h"

#include <sketchfit/ranks.h>
#include <string.h>
#include <sys/stat.h>

#include "io/array_file.h"
#include "io/sparse.h"
#include "ranks/launch.h"
#include "solve/checkpoint.h"
#include "solve/pieces.h"
#include "solve/sparse.h"

typedef struct {
  array_reader readers[INPUTS];
  problem whole;      /* has data only where a format must be read whole */
  int64_t first, end; /* this rank's rows */
  bool in_pieces;
  problem own;
  skf_accumulator *own_sums, *all_sums;
  solution found;
} work;

/* Ranks would take turns at one stream, or all but the first would find it empty. */
static bool check_shareable(const char *path, failure *why) {
  struct stat about;
  bool stream = path && (!strcmp(path, "-") || (!stat(path, &about) && !S_ISREG(about.st_mode) &&
                                                !S_ISDIR(about.st_mode)));
  return !stream || REFUSE(why, "%s is a stream, but each rank must open the file for itself",
                           strcmp(path, "-") ? path : "standard input");
}

static bool open_whole(const settings *s, work *w, failure *why) {
  if (checkpoint_path(s)) return REFUSE(why, "ranks cannot share a --checkpoint");
  TRY(check_shareable(s->operands[0], why) && check_shareable(s->operands[1], why) &&
      check_shareable(s->weights, why));
  keep_sparse(&w->whole.a, s->memory);
  TRY(open_problem(s, w->readers, &w->whole, why) && check_holding(s, &w->whole, why));
  if (must_be_held(s, &w->whole))
    return REFUSE(why, "ranks cannot share a sparse A, or --method lsmr: solve it without mpirun");
  /* Text does not say how many rows it has. */
  for (int i = 0; i < INPUTS; i++)
    if (w->readers[i].kind == READ_TEXT) TRY(reader_load(&w->readers[i], why));
  TRY(match_shapes(s, &w->whole, why));
  if (w->whole.form != BATCH && !w->whole.member_weights)
    return should_feed(s, w->readers, &w->whole, &w->in_pieces, why);
  return REFUSE(why, "ranks share one problem, but this is a batch: solve it without mpirun");
}

static bool skip_to_own_rows(const skf_context *ctx, work *w, failure *why) {
  w->first = w->whole.rows * skf_rank(ctx) / skf_rank_count(ctx);
  w->end = w->whole.rows * (skf_rank(ctx) + 1) / skf_rank_count(ctx);
  for (int i = 0; i < INPUTS; i++)
    if (w->readers[i].kind != READ_NOTHING) TRY(reader_skip(&w->readers[i], w->first, why));
  return true;
}

static bool take_own_rows(work *w, failure *why) {
  static const double nothing; /* tells an array with no rows from an absent one */
  const problem *whole = &w->whole;
  int64_t count = w->end - w->first;
  w->own = (problem){
      .form = whole->form, .members = whole->members, .rows = whole->rows, .cols = whole->cols};
  for (int i = 0; i < INPUTS; i++) {
    if (w->readers[i].kind == READ_NOTHING) continue;
    array *part = problem_input(&w->own, i);
    TRY(reader_take(&w->readers[i], count, part, why));
    if (count) {
      TRY(array_convert(part, input_dtype(whole, i), why));
    } else {
      part->element = element_of(input_dtype(whole, i));
      part->data = (char *)&nothing;
    }
  }
  return true;
}

/* The end of a path tells most about it. */
static const char *ending(const char *path) {
  const size_t longest = 80;
  if (!path) return "none";
  return strlen(path) > longest ? path + strlen(path) - longest : path;
}

/* The library compares the options, but cannot know that the ranks have read the same files. */
static bool prepare(skf_context *ctx, const settings *s, work *w, failure *why) {
  bool ready = (skf_rank(ctx) || !s->output || check_array_output(s->output, 1, why)) &&
               open_whole(s, w, why) && skip_to_own_rows(ctx, w, why);
  char terms[512];
  snprintf(terms, sizeof terms, "A from %s; B from %s; weights from %s; output %s; %lld rows",
           ending(s->operands[0]), ending(s->operands[1]), ending(s->weights), ending(s->output),
           (long long)w->whole.rows);
  TRY(ranks_agree(ctx, ready, terms, why));
  /* Machines may differ in their memory, and all must stream if one does. */
  w->in_pieces = skf_ranks_agree(ctx, w->in_pieces ? SKF_OUT_OF_MEMORY : SKF_OK, NULL) != SKF_OK;
  return true;
}

/* Only a rank that holds a bad entry can name its file. */
static bool share_explanation(skf_context *ctx, failure *why) {
  failure common = *why;
  if (ranks_agree(ctx, strcmp(why->message, skf_message(ctx)) == 0, NULL, why)) *why = common;
  return false;
}

static bool solve_at_once(skf_context *ctx, const settings *s, work *w, failure *why) {
  if (take_own_rows(w, why) && create_outputs(s, &w->own, &w->found, why) &&
      solve_together(ctx, s, &w->own, NULL, &w->found, why))
    return true;
  bool reached_the_solver = w->found.status != SKF_OK;
  if (!reached_the_solver) ranks_agree(ctx, false, NULL, why); /* in its place */
  return share_explanation(ctx, why);
}

/* Only rank 0 gets the solution. */
static bool solve_streamed(skf_context *ctx, const settings *s, work *w, failure *why) {
  double start = seconds_now();
  feed rows = feed_open(s, w->readers, &w->whole);
  rows.end = w->end;
  bool added = accumulate_rows(ctx, s, &rows, &w->own_sums, why);
  feed_close(&rows);
  TRY(ranks_agree(ctx, added, NULL, why));
  TRY(accept_status(ctx, skf_accumulator_join(ctx, w->own_sums, &w->all_sums), why));
  if (skf_rank(ctx)) return true;
  TRY(solve_accumulated(ctx, s, &w->whole, w->all_sums, &w->found, why));
  mark_as_streamed(&w->found, start);
  return true;
}

static bool solve(skf_context *ctx, const settings *s, work *w, failure *why) {
  TRY(prepare(ctx, s, w, why));
  TRY(w->in_pieces ? solve_streamed(ctx, s, w, why) : solve_at_once(ctx, s, w, why));
  if (skf_rank(ctx)) return true;
  json_object_set_new(w->found.facts, "ranks", json_integer(skf_rank_count(ctx)));
  return deliver_solution(ctx, s, w->in_pieces ? &w->whole : &w->own, &w->found, why);
}

bool solve_on_ranks(skf_context *ctx, const settings *s, failure *why) {
  work w = {0};
  bool succeeded = solve(ctx, s, &w, why);
  solution_free(&w.found);
  skf_accumulator_destroy(w.all_sums);
  skf_accumulator_destroy(w.own_sums);
  problem_free(&w.own);
  close_readers(w.readers);
  problem_free(&w.whole);
  return succeeded;
}
