#include "group.h"

#include <stdlib.h>

#include "devices/entries.h"

bench_stack bench_new_stack(bench_machine *machine, bench_stack model, int64_t rows, int64_t cols,
                            skf_memory memory) {
  model.rows = rows;
  model.cols = cols;
  model.memory = memory;
  model.data = bench_allocate(machine, bench_bytes(model), memory);
  return model;
}

static bench_stack shared_stack(bench_machine *machine, bench_stack stack) {
  stack.data = bench_share(machine, stack.data, bench_bytes(stack));
  stack.memory = machine->device->memory;
  return stack;
}

static bench_stack host_copy(bench_machine *machine, bench_stack stack, skf_memory memory) {
  if (!stack.data) return stack;
  bench_stack copy = bench_new_stack(machine, stack, stack.rows, stack.cols, memory);
  bench_must(machine->device->transfer(copy.data, stack.data, bench_bytes(stack)));
  return copy;
}

bench_stack bench_on_host(bench_machine *machine, bench_stack stack) {
  return stack.memory == SKF_DEVICE ? host_copy(machine, stack, SKF_HOST) : stack;
}

bench_stack bench_peer_stack(bench_machine *machine, bench_stack model, int64_t rows, int64_t cols,
                             bool is_batch) {
  model.layout = SKF_COLUMN_MAJOR;
  bench_stack stack = bench_new_stack(machine, model, rows, cols, machine->device->memory);
  if (!is_batch || !machine->is_gpu) return stack;
  void **pointers = bench_allocate(machine, stack.count * sizeof(void *), SKF_HOST);
  for (int64_t member = 0; member < stack.count; member++)
    pointers[member] = bench_member(stack, member);
  stack.pointers = bench_share(machine, pointers, stack.count * sizeof(void *));
  return stack;
}

static void allocate_group(bench_machine *machine, const bench_spec *spec, bench_group *group) {
  int64_t m = spec->rows, n = spec->cols, k = spec->right_sides;
  bool is_batch = spec->count > 0;
  bench_stack model = {
      .count = is_batch ? spec->count : 1, .layout = spec->layout, .dtype = spec->dtype};
  skf_memory memory = machine->device->memory;
  group->resident.a = bench_new_stack(machine, model, m, n, memory);
  group->resident.b = bench_new_stack(machine, model, m, k, memory);
  group->x =
      bench_new_stack(machine, model, n, k, spec->data == BENCH_RESIDENT ? memory : SKF_HOST);
  group->spare_a = bench_peer_stack(machine, model, m, n, is_batch);
  group->spare_b = bench_peer_stack(machine, model, m, k, is_batch);
  group->gram = bench_peer_stack(machine, model, n, n, is_batch);
  group->normal_x = bench_peer_stack(machine, model, n, k, is_batch);
  group->y = bench_new_stack(machine, model, n, k, SKF_HOST);
  group->deficient = bench_allocate(machine, model.count * sizeof(bool), SKF_HOST);
  group->directions = bench_allocate(machine, (n + k) * sizeof(bench_wave), SKF_HOST);
  if (machine->is_gpu)
    group->fetched = bench_allocate(machine, bench_bytes(group->spare_b), SKF_HOST);
  model.count = 1;
  group->mix = bench_new_stack(machine, model, n, n, SKF_HOST);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* Waves for the columns of Q S, then for those of r. Neighbouring frequencies would make rows vary
 * slowly, which flatters a row sample, so they lie a golden section apart. */
static void choose_directions(const bench_spec *spec, bench_group *group) {
  int64_t m = spec->rows, n = spec->cols, step = 0.618034 * m;
  while (greatest_common_divisor(m, step) != 1) step++;
  double fit = 0;
  for (int64_t col = 0; col < n; col++) {
    double size = pow(spec->condition, -col / fmax(n - 1, 1));
    group->directions[col] = (bench_wave){col * step % m, size};
    fit = hypot(fit, size);
  }
  group->residual = m > n ? fit * spec->residual / sqrt(1 - spec->residual * spec->residual) : 0;
  for (int64_t side = 0; side < spec->right_sides; side++) {
    int64_t unused = m > n ? n + side % (m - n) : 0;
    group->directions[n + side] = (bench_wave){unused * step % m, group->residual};
  }
}

static float random_sign(unsigned short random[3]) { return jrand48(random) < 0 ? -1 : 1; }

static void choose_answers(bench_machine *machine, const bench_spec *spec, unsigned short random[3],
                           bench_group *group) {
  int64_t n = spec->cols;
  bench_wave *waves = bench_allocate(machine, n * sizeof *waves, SKF_HOST);
  for (int64_t col = 0; col < n; col++) waves[col] = (bench_wave){col, 1 / sqrt(n)};
  bench_cpu_device()->fill((bench_waves){.columns = waves}, group->mix);

  for (int64_t member = 0; member < group->y.count; member++)
    group->deficient[member] = erand48(random) < spec->deficient;
  for (int64_t index = 0; index < bench_entries(group->y); index++) {
    bench_place place = bench_place_of(group->y, index);
    bool is_lost = group->deficient[place.member] && place.row == n - 1;
    bench_store(group->y, index, is_lost ? 0 : random_sign(random), 0);
  }
}

/* Returns each row's sign over the root of its weight. The roots are 1/2, 1 and 2, which divide
 * without rounding. */
static const float *choose_rows(bench_machine *machine, const bench_spec *spec,
                                unsigned short random[3], bench_group *group) {
  int64_t total = group->y.count * spec->rows;
  float *factors = bench_allocate(machine, total * sizeof *factors, SKF_HOST);
  for (int64_t row = 0; row < total; row++) factors[row] = random_sign(random);
  if (spec->weighted) {
    bench_stack model = group->y;
    model.dtype = bench_is_single(spec->dtype) ? SKF_FLOAT32 : SKF_FLOAT64;
    bench_stack weights = bench_new_stack(machine, model, spec->rows, 1, SKF_HOST);
    bench_stack roots = bench_new_stack(machine, model, spec->rows, 1, SKF_HOST);
    for (int64_t row = 0; row < total; row++) {
      double root = ldexp(0.5, (int)(3 * erand48(random)));
      factors[row] /= root;
      bench_store(roots, row, root, 0);
      bench_store(weights, row, root * root, 0);
    }
    group->resident.weights = shared_stack(machine, weights);
    group->roots = shared_stack(machine, roots);
  }
  return bench_share(machine, factors, total * sizeof *factors);
}

/* C = A B + beta C, in their common layout. */
static void multiply(const bench_device *device, bench_stack a, bench_stack b, double beta,
                     bench_stack c) {
  bool swap = c.layout == SKF_ROW_MAJOR;
  bench_must(device->multiply(BENCH_PLAIN, bench_as_stored(swap ? b : a),
                              bench_as_stored(swap ? a : b), beta, bench_as_stored(c)));
}

void bench_make_group(bench_machine *machine, const bench_spec *spec, unsigned short random[3],
                      bench_group *group) {
  const bench_device *device = machine->device;
  *group = (bench_group){0};
  allocate_group(machine, spec, group);
  choose_directions(spec, group);
  choose_answers(machine, spec, random, group);
  const float *factors = choose_rows(machine, spec, random, group);
  const bench_wave *waves =
      bench_share(machine, group->directions, (spec->cols + spec->right_sides) * sizeof *waves);
  const bool *deficient = bench_share(machine, group->deficient, group->y.count * sizeof(bool));

  bench_stack a = group->resident.a, b = group->resident.b;
  bench_stack basis = bench_placed_in(group->spare_a, a);
  bench_must(device->fill((bench_waves){waves, factors, deficient}, basis));
  bench_must(device->fill((bench_waves){waves + spec->cols, factors, NULL}, b));
  multiply(device, basis, shared_stack(machine, group->mix), 0, a);
  multiply(device, basis, shared_stack(machine, group->y), 1, b);
  bench_must(device->wait());

  group->given = group->resident;
  if (spec->data == BENCH_RESIDENT) return;
  skf_memory memory = spec->data == BENCH_PINNED ? SKF_PINNED : SKF_HOST;
  group->given.a = host_copy(machine, a, memory);
  group->given.b = host_copy(machine, b, memory);
  group->given.weights = host_copy(machine, group->resident.weights, memory);
}
