#include "recover/columns.h"

#include <string.h>

int64_t skf_support_entries(const skf_recovery *problem) {
  return skf_min(1 << 18, problem->ctx->tuning.budget / 256);
}

skf_status skf_open_column_cache(const skf_recovery *problem, skf_column_cache *cache) {
  const int64_t multiple = 4;
  const skf_map *map = problem->map;
  int64_t entries = skf_min(multiple * problem->b.cols * (map->rows + map->cols),
                            problem->ctx->tuning.budget / 4 / skf_entry_bytes(map->dtype));
  int64_t room = skf_min(skf_max(entries, skf_support_entries(problem)) / map->rows, map->cols);
  *cache = (skf_column_cache){.map = map};
  SKF_TRY(skf_new_block(problem->engine, map->rows, room, map->dtype, &cache->table));
  SKF_TRY(skf_scratch_indices(problem->ctx, room, &cache->names));
  SKF_TRY(skf_scratch_indices(problem->ctx, map->cols, &cache->slots));
  memset(cache->slots, -1, map->cols * sizeof *cache->slots);
  return SKF_OK;
}

skf_status skf_find_columns(skf_column_cache *cache, const int64_t *indices, int64_t count,
                            int64_t *slots) {
  int64_t missing = 0;
  for (int64_t at = 0; at < count; at++) missing += cache->slots[indices[at]] < 0;
  if (!skf_holds_every_column(cache) && cache->used + missing > cache->table.cols)
    while (cache->used) cache->slots[cache->names[--cache->used]] = -1;
  const int64_t known = cache->used;
  for (int64_t at = 0; at < count; at++) {
    int64_t *slot = &cache->slots[indices[at]];
    if (*slot < 0) {
      *slot = cache->used++;
      cache->names[*slot] = indices[at];
    }
    slots[at] = *slot;
  }
  if (cache->used == known) return SKF_OK;
  return skf_map_columns(cache->map, cache->names + known,
                         skf_col_range(cache->table, known, cache->used - known));
}
