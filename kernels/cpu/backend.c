/* The CPU's table of operations. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cpu/state.h"

static skf_status count_devices(const skf_services *services, int *count) {
  (void)services;
  *count = 1;
  return SKF_OK;
}

static skf_status describe(const skf_services *services, int index, skf_device_info *info) {
  (void)services;
  (void)index;
  snprintf(info->name, sizeof info->name, "portable");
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
  *traits = (skf_traits){.algebra_columns = 0, .coarse_columns = INT64_MAX};
  return SKF_OK;
}

static void close_device(skf_device_state *state) { free(state); }

const skf_backend *skf_cpu_backend(void) {
  static const skf_backend table = {.version = SKF_BACKEND_VERSION,
                                    .memory = SKF_HOST,
                                    .count = count_devices,
                                    .describe = describe,
                                    .open = open_device,
                                    .close = close_device,
                                    .pass_begin = skf_cpu_pass_begin,
                                    .pass_rows = skf_cpu_pass_rows,
                                    .pass_end = skf_cpu_pass_end,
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
                                    .batch_width = skf_cpu_batch_width,
                                    .solve_batch = skf_cpu_solve_batch,
                                    .gather = skf_cpu_gather};
  return &table;
}
