#include "suites.h"

#include <err.h>
#include <math.h>

#include "machine.h"

#define MIB 1048576.0
#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

bench_spec bench_default_spec(void) {
  return (bench_spec){.rows = BENCH_FROM_BYTES, .right_sides = 1, .condition = 2, .residual = 0.1};
}

/* A small machine gets smaller problems, which leave room for the peers' copies. */
static double usual_bytes(const bench_planner *planner, bool is_batch) {
  if (planner->bytes) return planner->bytes;
  double bytes = (planner->is_gpu ? 4096 : 512) * MIB / (is_batch ? 4 : 1);
  while (bytes > planner->memory / 5) bytes /= 2;
  return bytes;
}

static int64_t within_limit(double count) {
  if (count <= INT32_MAX) return count;
  errx(BENCH_EXIT_USAGE, "that size makes %.3g rows or members, and the peers take at most %d",
       count, INT32_MAX);
}

bench_spec bench_sized(bench_spec spec, double bytes) {
  double rows = bytes / skf_dtype_size(spec.dtype) / spec.cols;
  if (spec.rows == BENCH_FROM_BYTES) spec.rows = within_limit(fmax(rows, 2.0 * spec.cols));
  if (spec.count == BENCH_FROM_BYTES) spec.count = within_limit(fmax(rows / spec.rows, 1));
  return spec;
}

static bench_spec sized(const bench_planner *planner, bench_spec spec) {
  return bench_sized(spec, usual_bytes(planner, spec.count));
}

bench_case *bench_add_case(const bench_planner *planner, bench_spec spec) {
  bench_plan *plan = planner->plan;
  if (plan->count == BENCH_MOST_CASES)
    errx(BENCH_EXIT_USAGE, "one run takes at most %d cases", BENCH_MOST_CASES);
  spec.seed = planner->seed;
  bench_case *item = &plan->cases[plan->count++];
  *item = (bench_case){.suite = planner->suite, .spec = sized(planner, spec)};
  return item;
}

static bench_spec tall(int64_t cols, double condition) {
  bench_spec spec = bench_default_spec();
  spec.cols = cols;
  spec.condition = condition;
  return spec;
}

static bench_spec batch(int64_t rows, int64_t cols) {
  bench_spec spec = bench_default_spec();
  spec.count = BENCH_FROM_BYTES;
  spec.rows = rows;
  spec.cols = cols;
  return spec;
}

static bench_target faster(double speedup, const char *versus) {
  return (bench_target){.versus = versus, .speedup = speedup};
}

static bench_target within(double cost, const char *versus) {
  return (bench_target){.versus = versus, .cost = cost};
}

static bench_case *aim(bench_case *item, bench_target target) {
  item->targets[item->target_count++] = target;
  return item;
}

static void add_both_layouts(const bench_planner *planner, bench_spec spec, bench_target target) {
  for (spec.layout = SKF_COLUMN_MAJOR; spec.layout <= SKF_ROW_MAJOR; spec.layout++)
    aim(bench_add_case(planner, spec), target);
}

/* Two cases, of which the second should cost at most `cost` times the first. */
static void add_pair(const bench_planner *planner, bench_spec first, const char *name,
                     bench_spec second, double cost) {
  bench_target target = within(cost, BENCH_PREVIOUS);
  target.name = name;
  bench_add_case(planner, first)->without_peers = true;
  aim(bench_add_case(planner, second), target)->without_peers = true;
}

/* Gives tall problems on the CPU only the bytes of a batch, to keep the run short. */
static bench_planner shortened(const bench_planner *planner) {
  bench_planner brief = *planner;
  if (!brief.is_gpu) brief.bytes = usual_bytes(planner, true);
  return brief;
}

static void overview(const bench_planner *planner) {
  bench_planner brief = shortened(planner);
  bench_add_case(&brief, tall(16, 2));
  bench_add_case(&brief, tall(64, 2));
  bench_add_case(&brief, tall(32, 1e6));
  bench_add_case(&brief, tall(256, 1e6));
  bench_add_case(&brief, batch(32, 8));
  bench_add_case(&brief, batch(128, 32));
}

static void well_conditioned(const bench_planner *planner) {
  static const struct {
    int cols;
    double gpu, cpu;
  } rows[] = {{16, 1.9, 2},  {32, 1.9, 2}, {64, 1.9, 2}, {128, 1.5, 0},
              {256, 1.5, 0}, {1024, 2, 0}, {4096, 2, 0}};
  for (int i = 0; i < COUNT(rows); i++) {
    double speedup = planner->is_gpu ? rows[i].gpu : rows[i].cpu;
    if (speedup) add_both_layouts(planner, tall(rows[i].cols, 2), faster(speedup, "normal"));
  }
}

static void ill_conditioned(const bench_planner *planner) {
  static const struct {
    int cols;
    const char *gpu_peer;
    double gpu, cpu;
  } rows[] = {{16, "normal", 1.5, 10},
              {32, "normal", 1.5, 10},
              {64, "geqrf", 20, 10},
              {256, "geqrf", 8, 4},
              {1024, "geqrf", 3, 1.3}};
  for (int i = 0; i < COUNT(rows); i++)
    add_both_layouts(planner, tall(rows[i].cols, 1e10),
                     planner->is_gpu ? faster(rows[i].gpu, rows[i].gpu_peer)
                                     : faster(rows[i].cpu, "qr"));
}

static void small(const bench_planner *planner) {
  static const int shapes[][2] = {{100, 5},    {300, 30},   {1000, 10},
                                  {1000, 100}, {10000, 50}, {100000, 100}};
  bench_target on_cpu = within(1.5, "qr");
  on_cpu.or_seconds = 20e-6;
  for (int i = 0; i < COUNT(shapes); i++) {
    bench_spec spec = tall(shapes[i][1], 2);
    spec.rows = shapes[i][0];
    if (!planner->is_gpu || spec.rows >= 1000)
      aim(bench_add_case(planner, spec), planner->is_gpu ? faster(2, "qr") : on_cpu);
  }
}

static void host_data(const bench_planner *planner) {
  for (int cols = 16; planner->is_gpu && cols <= 256; cols *= 4) {
    bench_spec spec = tall(cols, 2);
    spec.data = BENCH_PINNED;
    add_both_layouts(planner, spec, faster(0.8, "copy"));
    spec.data = BENCH_PAGEABLE;
    add_both_layouts(planner, spec, faster(4, "copy"));
  }
}

static void ragged(const bench_planner *planner) {
  static const int widths[] = {7, 50, 100, 300};
  bench_planner brief = shortened(planner);
  for (int i = 0; i < COUNT(widths); i++) {
    bench_spec round = sized(&brief, tall((widths[i] + 15) / 16 * 16, 2));
    round.rows += round.rows % 2;
    for (round.layout = SKF_COLUMN_MAJOR; round.layout <= SKF_ROW_MAJOR; round.layout++) {
      bench_spec odd = round;
      odd.cols = widths[i];
      odd.rows--;
      add_pair(planner, round, "the round size", odd, 1.25);
    }
  }
}

static void single_precision(const bench_planner *planner) {
  bench_planner brief = shortened(planner);
  for (int cols = 16; cols <= 256; cols *= 4) {
    bench_spec wide = sized(&brief, tall(cols, 2));
    for (wide.layout = SKF_COLUMN_MAJOR; wide.layout <= SKF_ROW_MAJOR; wide.layout++) {
      bench_spec narrow = wide;
      narrow.dtype = SKF_FLOAT32;
      add_pair(planner, wide, "float64", narrow, 1);
    }
  }
}

static const struct {
  int rows, cols;
  double gpu_reads, cpu_speedup;
} members[] = {{32, 8, 1.8, 3}, {64, 16, 2.3, 3}, {1024, 16, 2, 0},
               {128, 32, 3, 2}, {1024, 32, 3, 0}, {512, 64, 5, 0},
               {20, 3, 0, 0},   {100, 11, 0, 0},  {300, 45, 0, 0}};

static void batches(const bench_planner *planner) {
  bench_target beat_dx = faster(1, "cusolverdx");
  beat_dx.name = "cuSolverDx gels"; /* it may not be built */
  for (int i = 0; i < COUNT(members); i++) {
    bench_case *item = bench_add_case(planner, batch(members[i].rows, members[i].cols));
    if (planner->is_gpu) {
      if (members[i].gpu_reads) aim(item, within(members[i].gpu_reads, "read"));
      aim(aim(item, faster(5, "qr")), beat_dx);
    } else if (members[i].cpu_speedup) {
      aim(item, faster(members[i].cpu_speedup, "qr"));
    }
  }
}

static void batch_types(const bench_planner *planner) {
  for (skf_dtype dtype = SKF_FLOAT32; planner->is_gpu && dtype <= SKF_COMPLEX64; dtype++)
    for (int i = 0; i < COUNT(members); i++) {
      bench_spec spec = batch(members[i].rows, members[i].cols);
      spec.dtype = dtype;
      aim(bench_add_case(planner, spec), faster(5, "qr"));
    }
}

static void uneven_batches(const bench_planner *planner) {
  for (int cols = 8; cols <= 32; cols *= 2) {
    bench_spec plain = batch(4 * cols, cols), mixed = plain, deficient = plain;
    mixed.mixed = true;
    deficient.deficient = 0.1;
    add_pair(planner, plain, "one size", mixed, 1.5);
    add_pair(planner, plain, "a clean batch", deficient, 2);
  }
}

static bench_spec working(bench_work work, int64_t cols) {
  bench_spec spec = tall(cols, 2);
  spec.work = work;
  return spec;
}

static void leverage(const bench_planner *planner) {
  for (int cols = 16; cols <= 64; cols *= 2) {
    bench_spec spec = working(BENCH_LEVERAGE, cols);
    for (spec.layout = SKF_COLUMN_MAJOR; spec.layout <= SKF_ROW_MAJOR; spec.layout++) {
      bench_case *item = bench_add_case(planner, spec);
      if (planner->is_gpu) aim(item, within(3, "read"));
      aim(item, planner->is_gpu ? faster(15, "geqrf") : faster(5, "qr"));
    }
  }
}

static void sketches(const bench_planner *planner) {
  for (int cols = 16; cols <= 256; cols *= 4)
    for (int nonzeros = 1; nonzeros <= 8; nonzeros *= 8) {
      bench_spec spec = working(BENCH_SKETCH, cols);
      spec.nonzeros = nonzeros;
      for (spec.layout = SKF_COLUMN_MAJOR; spec.layout <= SKF_ROW_MAJOR; spec.layout++) {
        bench_case *item = bench_add_case(planner, spec);
        if (planner->is_gpu)
          aim(aim(item, within(nonzeros == 1 ? 1.25 : 2.5, "read")), faster(2, "spmm"));
        else if (nonzeros == 1)
          aim(item, within(2, "read"));
      }
    }
}

static void draws(const bench_planner *planner) {
  bench_spec spec = working(BENCH_DRAWS, 1);
  double rows = fmin(planner->is_gpu ? 1e8 : 1e7, usual_bytes(planner, false) / sizeof(double));
  if (!planner->bytes) spec.rows = rows;
  bench_case *item = bench_add_case(planner, spec);
  if (planner->is_gpu) aim(item, faster(2, "search"));
}

/* The peer's copies of the replicates get at most twice the bytes of A. */
static void jobs(const bench_planner *planner) {
  bench_spec spec = working(BENCH_JOBS, 16);
  spec.drawn = 512;
  double member_bytes = sizeof(double) * spec.drawn * spec.cols;
  spec.replicates = fmin(10000, ceil(2 * usual_bytes(planner, false) / member_bytes));
  for (spec.layout = SKF_COLUMN_MAJOR; spec.layout <= SKF_ROW_MAJOR; spec.layout++) {
    bench_case *item = bench_add_case(planner, spec);
    if (planner->is_gpu) aim(item, faster(10, "qr"));
  }
}

static void approximate(const bench_planner *planner) {
  for (bench_work work = BENCH_SKETCH_SOLVE; work <= BENCH_SAMPLE_SOLVE; work++)
    for (int cols = 64; cols <= 1024; cols *= 4) {
      bench_case *item = bench_add_case(planner, working(work, cols));
      if (planner->is_gpu && work == BENCH_SKETCH_SOLVE && cols == 1024)
        aim(item, faster(2, "normal"));
    }
}

const bench_suite bench_suites[] = {
    {{"overview", "Tall problems and batches at a glance"}, overview, false},
    {{"well", "Well-conditioned tall problems"}, well_conditioned, true},
    {{"ill", "Tall problems of condition 1e10"}, ill_conditioned, true},
    {{"small", "Small problems"}, small, true},
    {{"host", "Data in host memory, solved on a GPU"}, host_data, true},
    {{"ragged", "Odd sizes beside the next multiple of 16"}, ragged, true},
    {{"single", "Single precision beside double"}, single_precision, true},
    {{"batch", "Batches"}, batches, true},
    {{"types", "Batches in the other dtypes, on a GPU"}, batch_types, true},
    {{"uneven", "Batches of mixed sizes, or with deficient members"}, uneven_batches, true},
    {{"leverage", "Exact leverage scores"}, leverage, true},
    {{"sketch", "Sparse sign sketches"}, sketches, true},
    {{"draws", "Weighted draws"}, draws, true},
    {{"jobs", "Replicates of a leverage sample"}, jobs, true},
    {{"rough", "Sketch-and-solve and sample-and-solve"}, approximate, true},
    {{NULL, NULL}, NULL, false}};
