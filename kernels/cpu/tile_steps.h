/* The steps that a pass takes on one tile of rows. */
#ifndef SKF_CPU_TILE_STEPS_H
#define SKF_CPU_TILE_STEPS_H

#include "cpu/pass.h"
#include "cpu/reader.h"

enum { SKF_GRAM_BLOCK = 96 }; /* the side of a square of the Gram matrix that is summed at once */

/* How a block is cut into tiles of rows, and its T into panels of columns. */
typedef struct {
  skf_cpu_pass *pass;
  const skf_rows *block;
  int64_t rows, ld, count; /* of the tiles */
  int64_t panels;          /* at least one, which may be empty */
  int64_t listed_lines;    /* the most that are prefetched at a time */
  int64_t tile_work, panel_work;
  int64_t tiles_bytes, workspace_bytes; /* of the two structs below, with the numbers they hold */
} skf_tiling;

/* The tiles made from some rows of M. */
typedef struct {
  skf_reader reader;
  skf_tile m;
  skf_tile q;      /* M itself when there is no preconditioner */
  skf_tile factor; /* of the Gram matrix: Q, or for a coarse pass M in single precision */
} skf_row_tiles;

/* What one thread needs besides. */
typedef struct {
  double *panel;
  skf_lookahead ahead;
} skf_workspace;

skf_tiling skf_plan_tiles(skf_cpu_pass *pass, const skf_rows *block);
skf_workspace skf_open_workspace(const skf_tiling *tiling, void *room);

/* Has the next `work` prefetch a panel of T, and with `unknowns` also M. */
void skf_expect(const skf_tiling *tiling, int64_t tile, int64_t panel, bool unknowns, int64_t work,
                skf_workspace *own);

/* Reads M, and derives the other tiles. Returns the used rows. */
int64_t skf_make_tiles(const skf_tiling *tiling, int64_t tile, skf_row_tiles *tiles,
                       skf_workspace *own);

/* Reads a panel of T, and adds its part of the gradient and the squares to a set of sums. */
void skf_add_panel(const skf_tiling *tiling, const skf_row_tiles *tiles, int64_t panel,
                   skf_workspace *own, double *sums);

/* Adds one square of the Gram matrix, where row <= col count squares. */
void skf_add_gram(const skf_tiling *tiling, const skf_row_tiles *tiles, int64_t row, int64_t col,
                  skf_workspace *own, double *sums);

#endif
