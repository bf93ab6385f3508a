/* Some rows of a problem, reduced to a triangle. Householder reflections merge triangles, so any
 * split of the rows keeps QR's accuracy. Nothing here is collective. */
#ifndef SKF_LSTSQ_TRIANGLE_H
#define SKF_LSTSQ_TRIANGLE_H

#include "core/context.h"

/* With [M T] as in skf_rows and M = Q R. Column j is scaled by skf_scale_for(maxima[j]). */
typedef struct {
  skf_matrix top;    /* [R Q^H T]: a work matrix with no gaps, in any memory */
  double *residuals; /* lengths of the rest of T */
  /* The size of each column's largest entry, to within what scaling needs; 0 only for a column of
   * zeros. */
  double *maxima;
  int64_t used_rows;
  int64_t longest_sum; /* the most rows that one Householder factorisation took */
  bool filled;         /* otherwise it stands for no rows, and the rest means nothing */
} skf_triangle;

/* Empty, in scratch in the engine's memory. */
skf_status skf_open_triangle(skf_engine *engine, int64_t unknowns, int64_t targets, skf_dtype dtype,
                             skf_triangle *opened);
skf_status skf_open_triangle_like(skf_engine *engine, const skf_triangle *model,
                                  skf_triangle *opened);

/* Sets top and the residuals from a work matrix of the engine's whose first columns are reduced. */
skf_status skf_take_triangle(skf_engine *engine, skf_matrix reduced, skf_triangle *into);

/* Adds the rows of `from` to `into`. The engine does the arithmetic, wherever they lie. Merging
 * into an empty triangle is a copy, which cannot fail between host triangles. */
skf_status skf_merge_triangle(skf_engine *engine, const skf_triangle *from, skf_triangle *into);

/* Adds a row for each unknown whose entry of `diagonal` is not 0, with only that entry. With
 * `scaled` they count towards the maxima; otherwise their columns must be unscaled. */
skf_status skf_add_diagonal(skf_engine *engine, const double *diagonal, bool scaled,
                            skf_triangle *whole);

/* Writes `top` to a work matrix of the engine's with its columns scaled by `scale` instead, and
 * sets `residuals` likewise. */
skf_status skf_rescale_triangle(skf_engine *engine, const skf_triangle *from, const double *scale,
                                skf_matrix to, double *residuals);

/* A triangle as one run of doubles in host memory, for a message or a file. An empty one is zeros.
 * skf_flat_triangle is a view of such a run, with no copy. */
int64_t skf_triangle_doubles(int64_t unknowns, int64_t targets, skf_dtype dtype);
skf_status skf_flatten_triangle(skf_context *ctx, const skf_triangle *from, double *flat);
skf_triangle skf_flat_triangle(double *flat, int64_t unknowns, int64_t targets, skf_dtype dtype);

/* Whether so many doubles from outside may be a filled triangle of at most `rows` rows. */
bool skf_is_flat_triangle(const double *flat, int64_t count, int64_t rows);

/* Triangles in a binary counter: level i holds 2^i of them, so that rounding grows with the
 * logarithm of their number. The last of the `depth` levels in use takes whatever reaches it. */
enum { SKF_MOST_LEVELS = 40 };

/* The depth that an eighth of the budget allows. */
int skf_affordable_levels(const skf_triangle *model, int64_t budget);

/* Merges into `carry` the levels that it displaces, leaving them as they are, and finds its own. */
skf_status skf_carry_triangle(skf_engine *engine, const skf_triangle *levels, int depth,
                              skf_triangle *carry, int *level);

/* Then puts it there, and empties those. */
skf_status skf_settle_triangle(skf_engine *engine, const skf_triangle *carry, skf_triangle *levels,
                               int level);

/* Adds all SKF_MOST_LEVELS levels to `whole`. */
skf_status skf_merge_levels(skf_engine *engine, const skf_triangle *levels, skf_triangle *whole);

#endif
