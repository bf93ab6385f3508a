/* Hands out a problem that is too large for memory in pieces: blocks of rows, or of a batch's
 * members. Unless the next piece is in the page cache, another thread reads it while the caller
 * works on this one. */
#ifndef CLI_SOLVE_FEED_H
#define CLI_SOLVE_FEED_H

#include <pthread.h>

#include "progress.h"
#include "solve/problem.h"

typedef struct {
  problem part;              /* in the solver's type. It has no rows after the last */
  uint32_t identity[INPUTS]; /* the readers', once it had been taken */
  double fraction;
} piece;

typedef struct {
  const problem *whole;
  array_reader *readers;
  int64_t step; /* rows in a piece */
  int64_t end;  /* the row to stop at, if not the last: lower it before the first feed_next */
  piece pieces[2];
  int turn;           /* the piece that is being read */
  int solver_threads; /* as they were before it opened */
  pthread_t thread;
  bool running, succeeded;
  failure why;
  progress bar;
} feed;

/* Reads the start of any text, to find whether the problem should be fed in pieces. */
bool should_feed(const settings *s, array_reader *readers, problem *p, bool *in_pieces,
                 failure *why);

/* Nothing is read before the first feed_next. Close it in any case. */
feed feed_open(const settings *s, array_reader *readers, const problem *p);
void feed_close(feed *f);

/* The piece is the caller's, to use or change, until the next call. It is NULL at the end. */
bool feed_next(feed *f, piece **next, failure *why);

#endif
