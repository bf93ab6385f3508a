/* The arrays of `solve`: read, matched in shape and brought to one type. */
#ifndef CLI_SOLVE_PROBLEM_H
#define CLI_SOLVE_PROBLEM_H

#include "io/array_reader.h"
#include "options.h"

typedef enum {
  SINGLE_PROBLEM, /* A (m, n), B (m) or (m, 1) */
  SHARED_DESIGN,  /* A (m, n), B (m, k): each column of B is a member */
  BATCH           /* A (batch, m, n), B (batch, m) or (batch, m, k) */
} problem_form;

typedef struct {
  array a, b, weights; /* one that is absent has no dimensions, and no data */
  problem_form form;
  int64_t members, rows, cols;
  bool member_weights; /* each member has its own */
} problem;

/* Reads a matrix A, where B is --target and may be absent. A problem starts from zeros; free it
 * even on failure. */
bool load_matrix(const settings *s, const char *path, problem *p, failure *why);
void problem_free(problem *p);

enum { INPUT_A, INPUT_B, INPUT_WEIGHTS, INPUTS };
array *problem_input(problem *p, int index);

/* Reads the operands in two steps. `readers` are INPUTS of them, which start from zeros; close them
 * even on failure. Between the steps the arrays may lack their data, and text its length. */
bool open_problem(const settings *s, array_reader *readers, problem *p, failure *why);
bool load_opened(const settings *s, array_reader *readers, problem *p, failure *why);
void close_readers(array_reader *readers);

double machine_bytes(void);

/* The most data to copy into memory. Without --memory it is small enough for a job that has only a
 * share of the machine. */
double copy_limit(const settings *s);

/* Sets the form and sizes from the arrays' shapes. */
bool match_shapes(const settings *s, problem *p, failure *why);

/* What the files of one or more problems ask of their common type. Start from zeros. */
typedef struct {
  bool came_single, needs_double, is_complex;
} dtype_needs;
void note_elements(dtype_needs *needs, element a, element b, element weights);
/* Single precision only if the data came in it, and nothing else needs more. */
skf_dtype dtype_for(dtype_needs needs);

/* The type in which the solver takes an input. */
skf_dtype input_dtype(const problem *p, int index);

/* Words in brackets if only one of two text files has a header, and otherwise none. */
typedef struct {
  char text[200];
} hint;
hint header_hint(const array *a, const array *other);

/* Each refuses the first entry at fault, naming its file and place. The solver finds such faults
 * for nothing, so these are mostly called to explain one. */
bool check_finite(const array *a, failure *why);
bool check_weights(const array *w, failure *why);

/* Puts a column of ones before the columns of A, in a copy. */
bool add_column_of_ones(problem *p, failure *why);

#endif
