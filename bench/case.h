/* A case is one problem, or one batch, with the targets it should meet and what was measured. */
#ifndef BENCH_CASE_H
#define BENCH_CASE_H

#include <sketchfit/types.h>
#include <stdbool.h>

enum { BENCH_MOST_TARGETS = 3, BENCH_MOST_RESULTS = 8, BENCH_MOST_CASES = 512 };

/* Where sketchfit finds the data. Only a GPU tells them apart. */
typedef enum { BENCH_RESIDENT, BENCH_PINNED, BENCH_PAGEABLE } bench_data;

/* All but the last use the same generated problem; draws have only a column of scores. */
typedef enum {
  BENCH_SOLVE,
  BENCH_SKETCH_SOLVE,
  BENCH_SAMPLE_SOLVE,
  BENCH_JOBS,
  BENCH_LEVERAGE,
  BENCH_SKETCH,
  BENCH_DRAWS
} bench_work;

typedef struct {
  bench_work work;
  int64_t count; /* members of a batch; 0: a single problem */
  int64_t rows, cols, right_sides;
  skf_dtype dtype;
  skf_layout layout;
  bench_data data;
  double condition;
  double residual;  /* |r| / |b| */
  double deficient; /* the share of members that lack one rank */
  bool weighted;
  bool mixed; /* members of several sizes around this one, with the same bytes in all */
  uint64_t seed;
  /* For the work that uses them. 0 becomes a default when the problem is made. */
  int64_t drawn; /* rows of a sketch or sample */
  int64_t nonzeros, replicates;
  double epsilon;
} bench_spec;

static inline bool bench_is_approximate(const bench_spec *spec) {
  return spec->work == BENCH_SKETCH_SOLVE || spec->work == BENCH_SAMPLE_SOLVE;
}

/* Whether the answers come from some of the rows, and so are judged by their excess. */
static inline bool bench_has_excess(const bench_spec *spec) {
  return bench_is_approximate(spec) || spec->work == BENCH_JOBS;
}

typedef enum {
  BENCH_ANSWERED,
  BENCH_TIMED,  /* the method is not meant to give an answer */
  BENCH_FAILED, /* it ran, so it has a time, but gave no answer */
  BENCH_REFUSED /* it has no time */
} bench_outcome;

typedef struct {
  double forward;  /* |x - known x| / |known x|; for other work, see sampling/sampling.h */
  double backward; /* the least change in A that makes x the answer, over |A| */
  double excess;   /* the squared residual over the least one, less 1 */
} bench_errors;

/* A number that was not measured is NaN. */
typedef struct {
  const char *key, *name, *form; /* form: which of several ways ran or won, or NULL */
  bench_outcome outcome;
  char reason[256]; /* for failing or refusing */
  double seconds;   /* the median */
  int runs;
  int reads; /* of A, as sketchfit reports them; 0: unknown */
  bench_errors errors;
} bench_result;

#define BENCH_OURS "sketchfit"
#define BENCH_PREVIOUS "previous"

typedef struct {
  const char *versus; /* a method's key, or BENCH_PREVIOUS for sketchfit on the case before */
  double speedup;     /* at least this many times as fast, */
  double cost;        /* or else at most this many times the time, */
  double or_seconds;  /* unless within this time */
  const char *name;   /* of what it is compared with; set with the verdict, unless given */
  double measured;    /* the speedup or the cost; NaN without both times */
  enum { BENCH_UNMEASURED, BENCH_MET, BENCH_MISSED } verdict;
} bench_target;

typedef struct {
  const char *name, *summary;
} bench_heading;

typedef struct {
  const bench_heading *suite;
  bench_spec spec;
  bool without_peers; /* only sketchfit and one read */
  bench_target targets[BENCH_MOST_TARGETS];
  bench_result results[BENCH_MOST_RESULTS]; /* sketchfit's is the first */
  int target_count, result_count;
} bench_case;

typedef struct {
  bench_case cases[BENCH_MOST_CASES];
  int count;
} bench_plan;

/* NULL if the method was not tried. */
const bench_result *bench_find_result(const bench_case *item, const char *key);

/* Fills in the targets' verdicts. `previous` is needed only by targets that name it. */
void bench_judge(bench_case *item, const bench_case *previous);

/* Bytes of A, and of all that the work reads. */
double bench_spec_bytes(const bench_spec *spec);
double bench_spec_input_bytes(const bench_spec *spec);

#endif
