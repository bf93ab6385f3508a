/* Solves a problem that should_feed chose, in one pass over its files. */
#ifndef CLI_SOLVE_PIECES_H
#define CLI_SOLVE_PIECES_H

#include "solve/feed.h"
#include "solve/solution.h"

/* As find_solution. The problem's arrays give only shapes. */
bool find_solution_in_pieces(skf_context *ctx, const settings *s, array_reader *readers, problem *p,
                             solution *found, failure *why);

/* Parts of it. The accumulator is new; destroy it even on failure. */
bool accumulate_rows(skf_context *ctx, const settings *s, feed *f, skf_accumulator **accumulator,
                     failure *why);

/* `start` is from seconds_now, before any reading. */
void mark_as_streamed(const solution *found, double start);

#endif
