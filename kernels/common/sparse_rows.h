/* The rows of a sparse least-squares problem, and what is done with each, for host and device code.
 *
 * A row is a list of real "terms" in rising columns: those of the lead, of A's entries and of b. A
 * complex column j counts as the real columns 2 j and 2 j + 1. */
#ifndef SKF_SPARSE_ROWS_H
#define SKF_SPARSE_ROWS_H

#include <float.h>

#include "common/csr.h"
#include "common/sketch.h"

/* As skf_rows, where dense.a gives only A's shape and dtype, and the lead is none or ones. */
typedef struct {
  skf_csr a;
  skf_rows dense;
  uint64_t pairs; /* as in skf_structure */
} skf_sparse_rows;

/* Real columns of [M T]. */
SKF_INLINE int64_t skf_real_width(const skf_sparse_rows *rows) {
  return skf_width(&rows->dense) * skf_parts(rows->a.dtype);
}

typedef struct {
  int64_t index, start;          /* the row, and its first entry */
  int64_t lead, unknowns, terms; /* how many terms the lead has, M has, and [M T] has */
  double root;                   /* of its weight; NaN if that is negative */
} skf_sparse_row;

typedef struct {
  int64_t column; /* real */
  double value;   /* neither weighted nor scaled */
} skf_row_term;

/* `a` is rows->a, or a copy with constant types. */
SKF_SPECIALISED skf_sparse_row skf_open_row(const skf_csr *a, const skf_rows *dense,
                                            int64_t index) {
  int64_t parts = skf_parts(a->dtype);
  skf_sparse_row row;
  row.index = index;
  row.start = skf_row_start(a, index);
  row.lead = dense->lead ? parts : 0;
  row.unknowns = row.lead + (skf_row_start(a, index + 1) - row.start) * parts;
  row.terms = row.unknowns + dense->b.cols * parts;
  row.root = 1;
  if (dense->weights.data)
    row.root =
        sqrt(skf_real_at(dense->weights.data, a->dtype, index * skf_row_step(dense->weights)));
  return row;
}

SKF_SPECIALISED skf_row_term skf_term_of(const skf_csr *a, const skf_rows *dense,
                                         const skf_sparse_row *row, int64_t at) {
  int64_t split = skf_is_complex(a->dtype), part = at & split;
  skf_row_term term = {at, at ? 0.0 : 1.0};
  if (at >= row->unknowns) {
    int64_t target = (at - row->unknowns) >> split;
    int64_t entry = row->index * skf_row_step(dense->b) + target * skf_col_step(dense->b);
    term.column = row->lead + ((a->cols + target) << split) + part;
    term.value = skf_real_at(dense->b.data, a->dtype, (entry << split) + part);
  } else if (at >= row->lead) {
    int64_t entry = row->start + ((at - row->lead) >> split);
    term.column = row->lead + (skf_entry_column(a, entry) << split) + part;
    term.value = skf_entry_part(a, entry, part);
  }
  return term;
}

/* A term of [M T]. `scale` has a factor for each column, not each real one, or is NULL. */
SKF_SPECIALISED skf_row_term skf_scaled_term(const skf_sparse_rows *rows, const skf_sparse_row *row,
                                             const double *scale, int64_t at) {
  skf_row_term term = skf_term_of(&rows->a, &rows->dense, row, at);
  if (scale) term.value *= scale[term.column >> skf_is_complex(rows->a.dtype)];
  term.value *= row->root;
  return term;
}

/* What a term adds to the maxima of skf_backend's `inspect`. */
SKF_SPECIALISED double skf_term_size(double value, double root) {
  double size = fabs(value) * root;
  return size == 0 && value != 0 && root > 0 ? DBL_TRUE_MIN : size;
}

/* ---- The exact Gram matrix.
 *
 * Each entry of [M T] is rounded to a 64-bit integer, 62 bits below its column's largest. That is a
 * far smaller change in the data than Householder QR makes, and the Gram matrix of the integers is
 * then summed with no error at all: in any order, on any device, to the same bits. */

enum { SKF_FIXED_BITS = 62, SKF_COARSE_BITS = 31 };

/* A sum of products, modulo 2^128; and the sum of their floors over 2^(64 + SKF_COARSE_BITS), which
 * tells how often the first wrapped around, for up to SKF_MOST_EXACT_PRODUCTS of them. */
typedef struct {
  uint64_t low, high;
  int64_t coarse;
} skf_cell;

#define SKF_MOST_EXACT_PRODUCTS (INT64_C(1) << 32)

/* `unit` is a power of two that brings the column's entries below 2. */
SKF_SPECIALISED int64_t skf_fixed_point(double value, double root, double unit) {
  return llrint(value * root * unit * (double)(INT64_C(1) << SKF_FIXED_BITS));
}

/* The cells are those of the columns first <= second: for `first` in M, with every second one, and
 * for `first` in T, with itself alone. A part of the entry conj(first) second is at this place plus
 * that part's real column in `second`. */
SKF_SPECIALISED int64_t skf_cell_row(const skf_sparse_rows *rows, int64_t first) {
  int64_t full = skf_min(first, skf_unknowns(&rows->dense));
  return (full * skf_width(&rows->dense) - (full * (full + 1) >> 1)) * skf_parts(rows->a.dtype);
}
SKF_INLINE int64_t skf_cell_count(const skf_sparse_rows *rows) {
  return skf_cell_row(rows, skf_width(&rows->dense)) + skf_real_width(rows);
}

/* About how many additions to cells the rows have. */
SKF_INLINE double skf_gram_products(const skf_sparse_rows *rows) {
  double others = (double)(skf_width(&rows->dense) - rows->a.cols);
  double parts = (double)skf_parts(rows->a.dtype);
  return parts * ((double)rows->pairs / 2 + (others + 0.5) * (double)rows->a.entries +
                  2 * others * (double)rows->a.rows);
}

SKF_INLINE void skf_add_cell(skf_cell from, skf_cell *to) {
  to->low += from.low;
  to->high += from.high + (to->low < from.low);
  to->coarse += from.coarse;
}

/* ---- Scores. */

/* squares[i] = |row i of [M T] W|^2, where W is real. */
enum { SKF_BASIS_PADDING = 8 };
typedef struct {
  /* Each real column's row of W, with `length` numbers, a multiple of SKF_BASIS_PADDING, and
   * aligned to that many. NULL for the identity. */
  const double *w;
  int64_t length;
  /* The upper triangle of W W^T, or NULL. It gives a row's result from the pairs of its own terms,
   * however long W is, and is believed if that cancels by at most `cancellation`. */
  const double *products;
  double cancellation;
} skf_real_basis;

/* Finds a row's result without W itself, if that is cheaper and as accurate. `terms` are its scaled
 * ones, or NULL if the caller has no room for those. */
SKF_SPECIALISED bool skf_try_row_square(const skf_sparse_rows *rows, const skf_sparse_row *row,
                                        const double *scale, const skf_row_term *terms,
                                        const skf_real_basis *basis, double *result) {
  if (basis->w && (!basis->products || 4 * row->terms > basis->length)) return false;
  double sum = 0 * row->root, diagonal = 0;
  for (int64_t i = 0; i < row->terms; i++) {
    skf_row_term first = terms ? terms[i] : skf_scaled_term(rows, row, scale, i);
    if (!basis->w) {
      sum += first.value * first.value;
      continue;
    }
    const double *products = basis->products + first.column * skf_real_width(rows);
    double earlier = 0;
    for (int64_t j = 0; j < i; j++) {
      skf_row_term second = terms ? terms[j] : skf_scaled_term(rows, row, scale, j);
      earlier += second.value * products[second.column];
    }
    diagonal += first.value * first.value * products[first.column];
    sum += 2 * first.value * earlier;
  }
  *result = sum + diagonal;
  return !basis->w || diagonal <= basis->cancellation * *result;
}

/* ---- Sketches. */

/* Adds `factor` times a row of [M T] to row `place` of a work matrix. A's entries, which are most
 * of the terms, have a loop of their own. */
SKF_SPECIALISED void skf_add_sparse_row(const skf_sparse_rows *rows, int64_t index,
                                        const double *scale, double factor, skf_matrix to,
                                        int64_t place) {
  const skf_csr *a = &rows->a;
  int64_t parts = skf_parts(a->dtype), lead = rows->dense.lead != SKF_LEAD_NONE;
  skf_sparse_row row = skf_open_row(a, &rows->dense, index);
  int64_t step = skf_col_step(to) * parts;
  double *line = (double *)to.data + place * skf_row_step(to) * parts;
  if (lead) *line += factor * ((scale ? scale[0] : 1) * row.root);
  for (int64_t entry = row.start, end = skf_row_start(a, index + 1); entry < end; entry++) {
    int64_t column = lead + skf_entry_column(a, entry);
    double unit = scale ? scale[column] : 1;
    for (int64_t part = 0; part < parts; part++)
      line[column * step + part] += factor * (skf_entry_part(a, entry, part) * unit * row.root);
  }
  for (int64_t at = row.unknowns; at < row.terms; at++) {
    skf_row_term term = skf_scaled_term(rows, &row, scale, at);
    line[term.column / parts * step + term.column % parts] += factor * term.value;
  }
}

SKF_SPECIALISED void skf_add_sparse_pick(const skf_sparse_rows *rows, skf_picks picks, int64_t pick,
                                         const double *scale, skf_matrix to) {
  int64_t index = picks.rows[pick] - rows->dense.first_row;
  if (index >= 0 && index < rows->a.rows)
    skf_add_sparse_row(rows, index, scale, sqrt(picks.weights[pick]), to, pick);
}

/* Adds what a place of a band takes from a run, given the run's shift and the place's sign words:
 * see skf_sparse_sign. `size` is that of the entries of S. */
SKF_SPECIALISED void skf_add_signed_row(const skf_sparse_rows *rows, skf_sparse_sign sketch,
                                        int32_t band, int32_t place, int64_t run, int32_t shift,
                                        const uint32_t signs[4], const double *scale, double size,
                                        skf_matrix to) {
  int64_t within = (int64_t)place + shift, bit = run % SKF_SIGNS_IN_A_DRAW;
  if (within >= skf_band_length(sketch, band)) within -= skf_band_length(sketch, band);
  int64_t index = run * sketch.run + within - rows->dense.first_row;
  if (within >= sketch.run || index < 0 || index >= rows->a.rows) return;
  uint32_t word = bit < 64 ? (bit < 32 ? signs[0] : signs[1]) : (bit < 96 ? signs[2] : signs[3]);
  double sign = 1 - 2 * (double)(word >> bit % 32 & 1);
  skf_add_sparse_row(rows, index, scale, sign * size, to, skf_band_start(sketch, band) + place);
}

/* Writes a row of A into zeros: row `place` of a row-major view in A's dtype. */
SKF_SPECIALISED void skf_expand_entry(const skf_csr *a, int64_t entry, skf_matrix to,
                                      int64_t place) {
  int64_t parts = skf_parts(a->dtype), at = (place * to.ld + skf_entry_column(a, entry)) * parts;
  for (int64_t part = 0; part < parts; part++)
    skf_set_real(to.data, a->dtype, at + part, skf_entry_part(a, entry, part));
}

#endif
