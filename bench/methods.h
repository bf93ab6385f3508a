/* The methods that are timed: sketchfit and its peers. */
#ifndef BENCH_METHODS_H
#define BENCH_METHODS_H

#include "problem.h"

/* Kinds of case, as bits. */
enum {
  BENCH_CPU_TALL = 1 << 0,
  BENCH_GPU_TALL = 1 << 1,
  BENCH_CPU_BATCH = 1 << 2,
  BENCH_GPU_BATCH = 1 << 3,
  BENCH_FROM_PINNED = 1 << 4,
  BENCH_FROM_PAGEABLE = 1 << 5
};

/* The kinds of any other work. */
#define BENCH_ON_CPU(work) (1U << (4 + 2 * (work)))
#define BENCH_ON_GPU(work) (2U << (4 + 2 * (work)))

typedef enum {
  BENCH_ALWAYS,
  BENCH_AS_PEER, /* unless the case goes without peers */
  BENCH_WITH_QR, /* if the user asks for sketchfit's qr method */
  BENCH_WITH_DX  /* a peer, if it was built */
} bench_when;

typedef enum { BENCH_NO_ANSWER, BENCH_IN_X, BENCH_IN_NORMAL_X, BENCH_IN_SPARE_B } bench_answer;

/* Returns NULL, or the reason for refusing. */
typedef const char *bench_step(const bench_device *device, const bench_group *group);

/* Methods with the same key are forms of one method, and the fastest counts. */
typedef struct {
  const char *key, *name, *form;
  unsigned kinds;
  bench_when when;
  bench_answer answer;
  bench_call *solve;         /* takes the whole problem, as sketchfit does */
  bench_step *prepare, *run; /* a peer takes one size at a time; `prepare` is not timed */
  bench_check *check;        /* in place of `answer` */
} bench_method;

/* Ends with an entry that has no key. */
extern const bench_method bench_methods[];

typedef struct {
  double seconds; /* to spend on repeating each method */
  bool with_qr;
} bench_effort;

/* Generates the case's data, and times every method that applies to it. */
void bench_measure(bench_machine *machine, bench_effort effort, bench_case *item);

#endif
