/* Includes SKF_COPIED_FILE for each precision, with and without the wide instructions. It gets
 * REAL; NAMED, to tell the copies apart; and TARGET; and it undefines the first two. */

#define TARGET
#define REAL double
#define NAMED(name) name##_double
#include SKF_COPIED_FILE
#define REAL float
#define NAMED(name) name##_single
#include SKF_COPIED_FILE
#undef TARGET
#define TARGET SKF_WIDE
#define REAL double
#define NAMED(name) name##_wide_double
#include SKF_COPIED_FILE
#define REAL float
#define NAMED(name) name##_wide_single
#include SKF_COPIED_FILE

/* The copy of a function for a matrix's precision. Needs `state` in scope. */
#define SKF_COPY_FOR(name, m)                                                                      \
  (skf_runs_wide(state) ? (skf_is_single((m).dtype) ? name##_wide_single : name##_wide_double)     \
                        : (skf_is_single((m).dtype) ? name##_single : name##_double))
