/* The arrays of `solve`: read, matched in shape and brought to one type. */
#ifndef CLI_SOLVE_PROBLEM_H
#define CLI_SOLVE_PROBLEM_H

#include "io/array.h"
#include "options.h"

typedef enum {
  SINGLE_PROBLEM, /* A (m, n), B (m) or (m, 1) */
  SHARED_DESIGN,  /* A (m, n), B (m, k): each column of B is a member */
  BATCH           /* A (batch, m, n), B (batch, m) or (batch, m, k) */
} problem_form;

typedef struct {
  array a, b, weights; /* weights.data is NULL if there are none */
  problem_form form;
  int64_t members, rows, cols;
  bool member_weights; /* each member has its own */
} problem;

/* Start from zeros, and free it even on failure. */
bool load_problem(const settings *s, problem *p, failure *why);
/* The same for a matrix A, where B is --target and may be absent. */
bool load_matrix(const settings *s, const char *path, problem *p, failure *why);
void problem_free(problem *p);

/* Each refuses the first entry at fault, naming its file and place. The solver finds such faults
 * for nothing, so these are mostly called to explain one. */
bool check_finite(const array *a, failure *why);
bool check_weights(const array *w, failure *why);

/* Puts a column of ones before the columns of A, in a copy. */
bool add_column_of_ones(problem *p, failure *why);

#endif
