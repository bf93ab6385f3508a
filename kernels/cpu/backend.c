/* The CPU's table of operations. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpu/basis/basis.h"
#include "cpu/draw/draw.h"
#include "cpu/selection/selection.h"
#include "cpu/sketch/sketch.h"
#include "cpu/sparse/sparse.h"
#include "cpu/state.h"
#include "cpu/transforms/transforms.h"
#include "cpu/vectors/vectors.h"

/* The widest vectors that the processor has, and that SKETCHFIT_SIMD allows. */
static skf_status choose_leaves(const skf_services *services, const skf_leaves **leaves) {
  static const char *const levels[] = {"avx512", "avx2", "portable"};
  const char *limit = getenv("SKETCHFIT_SIMD");
  int level = 0;
  *leaves = &skf_portable_leaves;
  while (limit && *limit && strcmp(limit, levels[level]) != 0)
    if (++level == 3)
      return services->fail(services->ctx, SKF_INVALID_ARGUMENT,
                            "SKETCHFIT_SIMD is \"%s\"; it may be portable, avx2 or avx512", limit);
#ifdef SKF_X86_LEAVES
  if (level <= 1 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    *leaves = &skf_avx2_leaves;
  if (level == 0 && __builtin_cpu_supports("avx512vl")) *leaves = &skf_avx512_leaves;
#endif
  return SKF_OK;
}

static skf_status count_devices(const skf_services *services, int *count) {
  (void)services;
  *count = 1;
  return SKF_OK;
}

static skf_status describe(const skf_services *services, int index, skf_device_info *info) {
  (void)index;
  const skf_leaves *leaves = NULL;
  SKF_TRY(choose_leaves(services, &leaves));
  snprintf(info->name, sizeof info->name, "%s", leaves->name);
  info->memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  info->processors = omp_get_max_threads();
  info->capability = 0;
  return SKF_OK;
}

static skf_status open_device(const skf_services *services, int index, skf_device_state **state,
                              skf_traits *traits) {
  (void)index;
  *state = calloc(1, sizeof **state);
  if (!*state) return services->fail(services->ctx, SKF_OUT_OF_MEMORY, "out of host memory");
  (*state)->services = services;
  /* A coarse pass and three gradient passes draw level with a Gram pass at about 500 columns. It
   * takes more to pay for the attempts that fail. */
  *traits = (skf_traits){.algebra_columns = 0, .coarse_columns = 768};
  return choose_leaves(services, &(*state)->leaves);
}

static void close_device(skf_device_state *state) {
  skf_cpu_forget_plans(state);
  free(state);
}

const skf_backend *skf_cpu_backend(void) {
  static const skf_backend table = {.version = SKF_BACKEND_VERSION,
                                    .memory = SKF_HOST,
                                    .sparse = &skf_cpu_sparse_ops,
                                    .count = count_devices,
                                    .describe = describe,
                                    .open = open_device,
                                    .close = close_device,
                                    .pass_begin = skf_cpu_pass_begin,
                                    .pass_rows = skf_cpu_pass_rows,
                                    .pass_end = skf_cpu_pass_end,
                                    .row_squares = skf_cpu_row_squares,
                                    .bases = &skf_cpu_bases,
                                    .pack = skf_cpu_pack,
                                    .inspect = skf_cpu_inspect,
                                    .copy = skf_cpu_copy,
                                    .rescale = skf_cpu_rescale,
                                    .add = skf_cpu_add,
                                    .multiply = skf_cpu_multiply,
                                    .triangular = skf_cpu_triangular,
                                    .cholesky = skf_cpu_cholesky,
                                    .column_norms = skf_cpu_column_norms,
                                    .householder = skf_cpu_householder,
                                    .index_scores = skf_cpu_index_scores,
                                    .sum_chances = skf_cpu_sum_chances,
                                    .draw = skf_cpu_draw,
                                    .sparse_sketch = skf_cpu_sparse_sketch,
                                    .add_picks = skf_cpu_add_picks,
                                    .draw_normals = skf_cpu_draw_normals,
                                    .batch_width = skf_cpu_batch_width,
                                    .selection = &skf_cpu_selection,
                                    .vectors = &skf_cpu_vectors,
                                    .transforms = &skf_cpu_transforms,
                                    .solve_batch = skf_cpu_solve_batch,
                                    .gather = skf_cpu_gather};
  return &table;
}
