/* The terms of a few rows of a bound table, which stay in the cache while its columns are read one
 * by one. Any thread may work on a tile. */
#ifndef SKF_REGRESSION_TILES_H
#define SKF_REGRESSION_TILES_H

#include "model/regression/expansion.h"

enum { SKF_TILE_ROWS = 256, SKF_MOST_SUMMED_TARGETS = 8 };

/* Rows from `first` of the table, which go to row `at` of the matrices. Start the rest from zeros.
 */
typedef struct {
  int64_t first, at, rows;
  double alarms[SKF_TILE_ROWS]; /* NaN for a row that needs a closer look, and otherwise 0 */
} skf_tile_rows;

/* Fills the rows of x, y and the weights. */
void skf_write_tile(const skf_expansion *self, skf_tile_rows *tile);

/* Writes the terms times a few columns of coefficients to a view, without storing the terms. What
 * is not finite, or has an unknown level, becomes NaN. Returns whether there is any. */
bool skf_sum_tile(const skf_expansion *self, skf_tile_rows *tile, skf_matrix coefficients,
                  skf_matrix to);

#endif
