/* Problems of one size whose answers are known.
 *
 * Each member has A = Q S M and b = Q S y + r. The columns of Q and r are orthogonal waves with
 * random signs on the rows, M is unitary, S falls geometrically from 1 to 1 / condition, and y
 * holds random signs. So A has the singular values S, and M x = y. With weights, each row is
 * divided by the root of its weight, which leaves the answer as it is. */
#ifndef BENCH_GROUP_H
#define BENCH_GROUP_H

#include "case.h"
#include "machine.h"

typedef struct {
  bench_stack a, b, weights; /* weights.data may be NULL */
} bench_inputs;

typedef struct {
  bench_inputs resident; /* on the device */
  bench_inputs given;    /* to sketchfit: the same, or copies in host memory */
  bench_stack x;         /* sketchfit's answer */

  /* For the peers, on the device. */
  bench_stack roots;            /* of the weights */
  bench_stack spare_a, spare_b; /* room for a column-major copy */
  bench_stack gram, normal_x;

  /* The truth, on the host. */
  bench_stack mix, y;     /* M and y */
  bench_wave *directions; /* their sizes are S */
  bool *deficient;        /* members whose last singular value is 0 */
  double residual;        /* |r| / |A| */
  void *fetched;          /* room for an answer from the GPU */
} bench_group;

/* Generates the members of `spec`, which is not mixed. `random` is a state for erand48. */
void bench_make_group(bench_machine *machine, const bench_spec *spec, unsigned short random[3],
                      bench_group *group);

/* Raises `worst` to the errors of every member and right-hand side. X is in the first rows of
 * `answer`, or its conjugate is. An answer that is not finite has infinite errors. */
void bench_check_group(bench_machine *machine, const bench_group *group, bench_stack answer,
                       bool conjugated, bench_errors *worst);

/* Stacks with the count and dtype of `model`. A peer's is column-major and on the device. */
bench_stack bench_new_stack(bench_machine *machine, bench_stack model, int64_t rows, int64_t cols,
                            skf_memory memory);
bench_stack bench_peer_stack(bench_machine *machine, bench_stack model, int64_t rows, int64_t cols,
                             bool is_batch);

/* The stack itself, or a copy if it is on a GPU. */
bench_stack bench_on_host(bench_machine *machine, bench_stack stack);

/* The same storage as a column-major stack: the transpose of a row-major one. */
static inline bench_stack bench_as_stored(bench_stack stack) {
  bench_stack stored = stack;
  stored.layout = SKF_COLUMN_MAJOR;
  if (stack.layout == SKF_ROW_MAJOR) {
    stored.rows = stack.cols;
    stored.cols = stack.rows;
  }
  return stored;
}

/* A stack like `model` in the storage of `room`. */
static inline bench_stack bench_placed_in(bench_stack room, bench_stack model) {
  model.data = room.data;
  return model;
}

#endif
