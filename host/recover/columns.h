/* The columns that supports have taken from an operator with no matrix, kept so that each costs one
 * product. Only for an engine in host memory, where the supports' indices can be read. */
#ifndef SKF_RECOVER_COLUMNS_H
#define SKF_RECOVER_COLUMNS_H

#include "recover/problem.h"

typedef struct skf_column_cache {
  const skf_map *map;
  skf_matrix table;
  int64_t used;
  int64_t *names; /* of the table's columns, in A */
  int64_t *slots; /* of A's columns, in the table; -1 for those that it lacks */
} skf_column_cache;

/* The entries of a support that are worth taking as columns, whatever the problem's size. */
int64_t skf_support_entries(const skf_recovery *problem);

/* It has room for those, or for a few times the entries of B and X. */
skf_status skf_open_column_cache(const skf_recovery *problem, skf_column_cache *cache);

static inline bool skf_holds_every_column(const skf_column_cache *cache) {
  return cache && cache->table.cols == cache->map->cols;
}

/* Gives the slots of some columns, which it may forget others for. The table must have room for
 * `count`, or for all. */
skf_status skf_find_columns(skf_column_cache *cache, const int64_t *indices, int64_t count,
                            int64_t *slots);

#endif
