/* Sparse sign sketches. The peer and the check get the same S, written out as the manual defines
 * it. */
#include <Random123/philox.h>
#include <err.h>

#include "devices/entries.h"
#include "sampling/sampling.h"

enum { USUAL_ROWS = 4096, USUAL_NONZEROS = 8, SHIFTS = 3, SIGNS = 4 };

static philox4x32_ctr_t random_words(uint64_t seed, uint32_t index, uint32_t draw,
                                     uint32_t purpose) {
  philox4x32_ctr_t counter = {{index, 0, draw, purpose}};
  philox4x32_key_t key = {{seed, seed >> 32}};
  return philox4x32(counter, key);
}

/* Returns the number of nonzeros in a row of S, and writes them unless `columns` is NULL. */
static int32_t write_row(const bench_spec *spec, int64_t row, int32_t *columns, double *values) {
  int64_t shortest = spec->drawn / spec->nonzeros, spare = spec->drawn % spec->nonzeros;
  bool is_long = row < spare * (shortest + 1);
  int64_t length = shortest + is_long, offset = is_long ? row : row - spare;
  int64_t band = offset / length, place = offset % length;
  int32_t count = 0;
  for (int64_t run = 0; run * shortest < spec->rows; run++) {
    int64_t shift = random_words(spec->seed, run, band, SHIFTS).v[0] * (uint64_t)length >> 32;
    int64_t within = (place + shift) % length, column = run * shortest + within;
    if (within == shortest || column >= spec->rows) continue;
    if (columns) {
      uint32_t signs = random_words(spec->seed, run / 128, row, SIGNS).v[run % 128 / 32];
      columns[count] = column;
      values[count] = (signs >> run % 32 & 1 ? -1 : 1) / sqrt(spec->nonzeros);
    }
    count++;
  }
  return count;
}

static bench_sparse write_sketch(bench_machine *machine, const bench_spec *spec) {
  int64_t total = spec->rows * spec->nonzeros;
  int32_t *starts = bench_allocate(machine, (spec->drawn + 1) * sizeof *starts, SKF_HOST);
  int32_t *columns = bench_allocate(machine, total * sizeof *columns, SKF_HOST);
  double *values = bench_allocate(machine, total * sizeof *values, SKF_HOST);
  starts[0] = 0;
#pragma omp parallel for
  for (int64_t row = 0; row < spec->drawn; row++)
    starts[row + 1] = write_row(spec, row, NULL, NULL);
  for (int64_t row = 0; row < spec->drawn; row++) starts[row + 1] += starts[row];
#pragma omp parallel for
  for (int64_t row = 0; row < spec->drawn; row++)
    write_row(spec, row, columns + starts[row], values + starts[row]);
  return (bench_sparse){total, starts, columns, values};
}

void bench_make_sketch(bench_problem *problem) {
  bench_machine *machine = problem->machine;
  bench_spec *spec = &problem->spec;
  bench_sampling *sampling = &problem->sampling;
  if (!spec->drawn) spec->drawn = fmin(USUAL_ROWS, spec->rows);
  if (!spec->nonzeros) spec->nonzeros = fmin(USUAL_NONZEROS, spec->drawn);
  if (spec->nonzeros > spec->drawn)
    errx(BENCH_EXIT_USAGE, "--nonzeros is above the sketch's %d rows", (int)spec->drawn);
  if (spec->rows * spec->nonzeros > INT32_MAX)
    errx(BENCH_EXIT_USAGE, "the peer takes a sketch of at most %d nonzeros in all", INT32_MAX);
  sampling->output = bench_new_stack(machine, problem->groups->x, spec->drawn, spec->cols,
                                     problem->groups->x.memory);
  bench_sparse host = sampling->host_sketch = write_sketch(machine, spec);
  sampling->sketch = (bench_sparse){
      host.nonzeros, bench_share(machine, host.starts, (spec->drawn + 1) * sizeof *host.starts),
      bench_share(machine, host.columns, host.nonzeros * sizeof *host.columns),
      bench_share(machine, host.values, host.nonzeros * sizeof *host.values)};
  sampling->host_data = bench_on_host(machine, problem->groups->given.a);
}

const char *bench_our_sketch(bench_problem *problem) {
  const bench_spec *spec = &problem->spec;
  skf_sketch sketch = {
      .size = sizeof sketch, .seed = spec->seed, .rows = spec->drawn, .nonzeros = spec->nonzeros};
  skf_matrix a = bench_view(problem->groups->given.a, 0);
  skf_matrix product = bench_view(problem->sampling.output, 0);
  problem->status = skf_sketch_apply(problem->machine->ctx, &sketch, &a, NULL, &product);
  return bench_complaint(problem);
}

static const char *multiply_sparse(const bench_problem *problem, skf_layout tuned_for) {
  return problem->machine->device->multiply_sparse(
      problem->sampling.sketch, problem->groups->resident.a, tuned_for, problem->sampling.output);
}

const char *bench_sketch_by_columns(bench_problem *problem) {
  return multiply_sparse(problem, SKF_COLUMN_MAJOR);
}

const char *bench_sketch_by_rows(bench_problem *problem) {
  return multiply_sparse(problem, SKF_ROW_MAJOR);
}

static double entry_of(bench_stack stack, int64_t row, int64_t col) {
  return ((const double *)stack.data)[bench_index(stack, (bench_place){0, row, col})];
}

bench_errors bench_check_sketch(bench_problem *problem) {
  bench_sparse sketch = problem->sampling.host_sketch;
  bench_stack found = bench_on_host(problem->machine, problem->sampling.output);
  double error = 0, size = 0; /* squares */
#pragma omp parallel for reduction(+ : error, size)
  for (int64_t row = 0; row < found.rows; row += bench_checked_step(found.rows))
    for (int64_t col = 0; col < found.cols; col++) {
      long double sum = 0;
      for (int32_t i = sketch.starts[row]; i < sketch.starts[row + 1]; i++)
        sum += (long double)sketch.values[i] *
               entry_of(problem->sampling.host_data, sketch.columns[i], col);
      error += pow(entry_of(found, row, col) - sum, 2);
      size += pow(sum, 2);
    }
  return (bench_errors){error ? sqrt(error / size) : 0, NAN, NAN};
}
