/* Reads a few rows of a block into tiles. Columns are counted as in [M T]; in a tile, a complex
 * column takes two: its real parts, then its imaginary parts. */
#ifndef SKF_CPU_READER_H
#define SKF_CPU_READER_H

#include "common/rows.h"
#include "cpu/leaves.h"

typedef struct {
  const skf_leaves *leaves;
  const skf_rows *block;
  const double *scale;  /* or NULL */
  int64_t first, count; /* the rows */
  const int64_t *picks; /* if not NULL, the rows are these instead */
  const double *roots;  /* of the weights, from skf_read_weights; NULL to read unweighted */
  skf_lookahead *ahead;
} skf_reader;

/* The rows of the tiles that it fills. */
static inline int64_t skf_reader_rows(const skf_reader *reader) {
  return skf_round_up(reader->count, SKF_STRIP);
}

/* Keeps the roots of any weights in `room`, a tile's column. Returns the used rows, as in
 * skf_pass. */
int64_t skf_read_weights(skf_reader *reader, double *room);

/* Fills `to`, starting from column `first`. Columns past the end of T are zeros. */
void skf_read_columns(const skf_reader *reader, int64_t first, skf_tile to);

/* Lists the cache lines of `count` columns, and of the weights if these start from column 0, and
 * returns how many. It lists at most `room`, and then one spare. */
int64_t skf_list_lines(const skf_reader *reader, int64_t first, int64_t count, const char **lines,
                       int64_t room);

#endif
