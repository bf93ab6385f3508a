/* The vectorised inner loops, compiled once for each instruction set. They work on tiles: real,
 * column-major matrices whose vectors run down the columns, so that no width is ragged. */
#ifndef SKF_CPU_LEAVES_H
#define SKF_CPU_LEAVES_H

#include "common/batch.h"

struct skf_bundle;
struct skf_bundle_site;
struct skf_design;

enum {
  SKF_LINE = 64,  /* bytes in a cache line, and the alignment of a tile's columns */
  SKF_STRIP = 32, /* a tile's rows come in multiples of this; the spare ones hold zeros */
  SKF_GROUP = 4   /* sums are written this many rows at a time, so their `ld` leaves room */
};

typedef struct {
  double *data;
  int64_t rows, cols, ld;
} skf_tile;

static inline skf_tile skf_tile_part(skf_tile tile, int64_t row, int64_t col, int64_t rows,
                                     int64_t cols) {
  return (skf_tile){tile.data + row + col * tile.ld, rows, cols, tile.ld};
}
static inline skf_tile skf_tile_columns(skf_tile tile, int64_t first, int64_t count) {
  return skf_tile_part(tile, 0, first, tile.rows, count);
}

/* Cache lines that will be loaded next, which the leaves prefetch at an even pace as they work.
 * Places in the list are counted in fractions of a line. All zeros is an empty list. */
typedef struct {
  const char **lines; /* with one spare address at the end */
  int64_t next, end;
  int64_t pace; /* for each unit of work */
} skf_lookahead;
enum { SKF_LINE_FRACTION_BITS = 20 };

/* Spreads a new list of `count` lines over so much work. */
static inline void skf_pace_lookahead(skf_lookahead *ahead, int64_t count, int64_t work) {
  ahead->next = 0;
  ahead->end = count << SKF_LINE_FRACTION_BITS;
  ahead->pace = (ahead->end + ahead->end / 8) / work + 1; /* better early than late */
}

/* A unit of work is a multiply-add. */
enum { SKF_WORK_TO_LOAD = 4 /* one number */ };

/* sums += left^T right, or with `upper` only the upper triangle, where left and right are one tile.
 * Other entries of the groups that hold these may change too. */
typedef void skf_products(skf_tile left, skf_tile right, bool upper, skf_tile sums,
                          skf_lookahead *ahead);

/* What a Householder reflection I - v v^H / half_square keeps besides its column. It leaves
 * diagonal times phase on the diagonal. */
typedef struct {
  double head[2]; /* v's entry on the diagonal */
  double half_square, diagonal;
  double phase[2];
} skf_reflector;

enum { SKF_RUNS_AT_ONCE = 4 };

/* Equal parts of a caller's matrix, with a factor on each row: its root, negated if the row's word
 * of `signs` has the bit for that part. In a column-major matrix, the roots and signs are given for
 * each real number of a column. */
typedef struct {
  int count;        /* 1 or SKF_RUNS_AT_ONCE */
  int bit;          /* for the first; the others follow */
  skf_matrix model; /* the form of each */
  const char *first[SKF_RUNS_AT_ONCE];
  const double *roots[SKF_RUNS_AT_ONCE]; /* all NULL for ones */
  const uint64_t *signs;
  int64_t ahead; /* bytes from what is read to what is prefetched */
} skf_signed_runs;

/* What one band of a sparse sign sketch takes from consecutive runs. */
typedef struct {
  skf_tile rows;         /* has a column for each row of the runs, and then one of zeros */
  const double *factors; /* for each of those: its root, and that negated */
  int64_t runs, run, length;
  const int32_t *shifts; /* for each run */
  const uint64_t *signs; /* for each place */
  int bit;               /* for the first run; the others follow */
} skf_signed_band;

/* Counters of random words (see common/rows.h), which drawing replaces by the words. */
enum { SKF_COUNTERS = 128 };
typedef struct {
  uint32_t words[4][SKF_COUNTERS];
} skf_counters;

static inline void skf_set_counter(skf_counters *counters, int at, uint64_t index, uint32_t draw) {
  counters->words[0][at] = (uint32_t)index;
  counters->words[1][at] = (uint32_t)(index >> 32);
  counters->words[2][at] = draw;
}

/* The first or second pair of words. */
static inline uint64_t skf_drawn_bits(const skf_counters *drawn, int at, int64_t pair) {
  return (uint64_t)drawn->words[2 * pair + 1][at] << 32 | drawn->words[2 * pair][at];
}

typedef struct {
  const char *name;

  /* to = diag(roots) from diag(scale), for any view; a complex column becomes two real ones.
   * `scale` and `roots`, which is a tile's column, may be NULL. */
  void (*load)(skf_matrix from, const double *scale, const double *roots, skf_tile to,
               skf_lookahead *ahead);
  /* Replaces one column by its square roots, and returns how many are not zero. */
  int64_t (*take_roots)(skf_tile weights);
  /* The largest magnitude in each column of diag(roots) tile, or NaN. A product of nonzero factors
   * is never 0. */
  void (*maxima)(skf_tile tile, const double *roots, double *maxima);
  /* Rounds to single precision, for `single_products`: each double of `to` holds two rows. */
  void (*narrow)(skf_tile from, skf_tile to);

  /* to = from - left factors, and to = from triangle^-1. `to` may be `from`. The factors and the
   * upper triangle have any size and alignment. */
  void (*subtract)(skf_tile from, skf_tile left, skf_tile factors, skf_tile to,
                   skf_lookahead *ahead);
  void (*solve)(skf_tile from, skf_tile triangle, skf_tile to, skf_lookahead *ahead);

  /* Reflects the first `count` columns, each of which is two if complex, onto a diagonal that
   * starts in `row`, and the other columns with them. Each v replaces what was below the diagonal.
   * The tile may have any number of rows, if the reduced columns are zero in the rest of the last
   * strip. */
  void (*reflect)(skf_tile tile, int64_t row, int64_t count, bool is_complex, skf_reflector *found);

  skf_products *products, *single_products;
  /* sums[j] += |column j|^2 */
  void (*squares)(skf_tile tile, double *sums);
  /* sums[i] = |row i of tile factors|^2, where `sums` is a tile's column. Factors with NULL data
   * are the identity. With `upper`, they are zero below the diagonal. */
  void (*row_squares)(skf_tile tile, skf_tile factors, bool upper, double *sums,
                      skf_lookahead *ahead);
  /* total += terms, keeping what rounding loses in `lost`, and clears the terms. */
  void (*absorb)(double *terms, double *total, double *lost, int64_t count);

  /* Batches: see batched/bundle.h. `next`, which may be empty, is prefetched. */
  int lanes;
  void (*solve_bundle)(const struct skf_bundle_site *site, const struct skf_bundle *bundle,
                       const struct skf_bundle *next);
  void (*factor_design)(const struct skf_bundle_site *site, const skf_member *member,
                        struct skf_design *design);

  /* sums += diag(factors) run diag(scale), for each run. `sums` has their layout, with `ld` real
   * numbers between aligned rows or columns. `scale` has a factor for each real number in a row.
   * These and the signs have a line of room at their ends. */
  void (*add_signed)(const skf_signed_runs *runs, const double *scale, double *sums, int64_t ld);
  /* The same from a tile, to sums that have an aligned row for each place, `ld` apart. */
  void (*add_band)(const skf_signed_band *band, double *sums, int64_t ld, skf_lookahead *ahead);

  void (*draw_words)(uint64_t seed, uint32_t purpose, int count, skf_counters *counters);
  /* The pairs of skf_write_normals, to rounding. It writes whole, aligned lines. */
  void (*make_normals)(const skf_counters *drawn, int count, double *first, double *second);

  /* to += factor from, in the arithmetic of common/extended.h. */
  void (*add_extended)(double factor_high, double factor_low, const double *high, const double *low,
                       double *to_high, double *to_low, int64_t count);
  /* |the sum of factors[i] rows[i]|^2, for rows that are aligned and padded to whole lines. */
  double (*mixture_square)(const double *const *rows, const double *factors, int64_t count,
                           int64_t length);
} skf_leaves;

extern const skf_leaves skf_portable_leaves, skf_avx2_leaves, skf_avx512_leaves;

#endif
