#include "support/blocks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

static char level_name[sizeof((skf_device_info){0}.name)];

block_form random_form(int64_t rows, int64_t unknowns, int64_t targets, skf_dtype dtype) {
  block_form form = {.rows = rows, .targets = targets, .dtype = dtype};
  form.a_layout = (skf_layout)random_integer(0, 1);
  form.b_layout = (skf_layout)random_integer(0, 1);
  form.gap = random_integer(0, 1) ? 0 : random_integer(1, 3);
  form.offset = random_integer(0, 1) ? 0 : random_integer(1, 3);
  form.weight_step = random_integer(0, 1) ? 0 : random_integer(1, 2);
  form.lead = unknowns && random_integer(0, 1) ? (skf_lead)random_integer(1, 2) : SKF_LEAD_NONE;
  form.columns = unknowns - (form.lead != SKF_LEAD_NONE);
  return form;
}

static skf_matrix placed_at_offset(skf_matrix host, int64_t offset) {
  if (!host.rows || !host.cols || !host.data) return placed(host);
  skf_dtype real = skf_real_dtype(host.dtype);
  int64_t bytes = (char *)skf_address(host, host.rows - 1, host.cols - 1) - (char *)host.data +
                  skf_entry_bytes(host.dtype);
  skf_matrix line = new_matrix(offset + bytes / skf_entry_bytes(real), 1, real);
  memcpy(skf_address(line, offset, 0), host.data, bytes);
  line = placed(line);
  host.data = skf_address(line, offset, 0);
  host.memory = line.memory;
  return host;
}

void place_block(test_block *block) {
  block->placed = block->host;
  block->placed.a = placed_at_offset(block->host.a, block->form.offset);
  block->placed.b = placed_at_offset(block->host.b, block->form.offset);
  block->placed.weights = placed_at_offset(block->host.weights, block->form.offset);
}

test_block random_block(block_form form) {
  static const char *const layouts[] = {"columns", "rows"};
  describe_case(
      "%s %ld x (%ld by %s + %ld by %s), lead %d, gap %ld, offset %ld, weight step %ld %s",
      skf_dtype_name(form.dtype), (long)form.rows, (long)form.columns, layouts[form.a_layout],
      (long)form.targets, layouts[form.b_layout], (int)form.lead, (long)form.gap, (long)form.offset,
      (long)form.weight_step, level_name);
  test_block block = {.form = form,
                      .host = {.lead = form.lead, .penalty = form.lead == SKF_LEAD_ZEROS}};
  skf_rows *host = &block.host;
  host->a = converted(random_matrix(form.rows, form.columns, form.dtype), form.dtype, form.a_layout,
                      form.gap);
  host->b = converted(random_matrix(form.rows, form.targets, form.dtype), form.dtype, form.b_layout,
                      form.gap);
  if (form.weight_step) {
    host->weights = padded_matrix(form.rows, 1, skf_real_dtype(form.dtype),
                                  form.weight_step > 1 ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR,
                                  form.weight_step - 1);
    for (int64_t row = 0; row < form.rows; row++)
      skf_set(host->weights, row, 0, random_integer(0, 7) ? 0.25 + 2 * random_uniform() : 0);
  }
  place_block(&block);
  return block;
}

double *random_scale(int64_t count) {
  double *scale = new_matrix(count, 1, SKF_FLOAT64).data;
  for (int64_t i = 0; i < count; i++) scale[i] = ldexp(1, (int)random_integer(-3, 3));
  return scale;
}

static double weight_of(const skf_rows *host, int64_t row) {
  return host->weights.data ? creal(skf_get(host->weights, row, 0)) : 1;
}

wide_complex block_entry(const skf_rows *host, const double *scale, int64_t row, int64_t col) {
  int64_t lead = host->lead != SKF_LEAD_NONE, unknowns = skf_unknowns(host);
  wide_complex entry = col < lead       ? host->lead == SKF_LEAD_ONES
                       : col < unknowns ? skf_get(host->a, row, col - lead)
                                        : skf_get(host->b, row, col - unknowns);
  return entry * (sqrtl(weight_of(host, row)) * (scale ? scale[col] : 1));
}

int64_t block_used_rows(const skf_rows *host) {
  int64_t used = 0;
  for (int64_t row = 0; row < host->a.rows; row++) used += weight_of(host, row) != 0;
  return host->penalty ? 0 : used;
}

void at_every_simd_level(void (*body)(void)) {
  static const char *const levels[] = {"portable", "avx2", "avx512"};
  if (backend != TEST_CPU) {
    body();
    return;
  }
  for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
    CHECK_OK(skf_call_end(context, SKF_OK, true));
    free_matrices();
    skf_context_destroy(context);
    setenv("SKETCHFIT_SIMD", levels[i], 1);
    context = test_context((skf_context_options){0});
    skf_device_info info = {.size = sizeof info};
    CHECK_OK(skf_describe_device(context, SKF_DEVICE_CPU, 0, &info));
    unsetenv("SKETCHFIT_SIMD");
    if (strcmp(info.name, level_name) == 0) break; /* the CPU has nothing higher */
    memcpy(level_name, info.name, sizeof level_name);
    body();
  }
  level_name[0] = '\0';
}
