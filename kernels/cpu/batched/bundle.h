/* A bundle is a few members with the same number of unknowns, solved together, one in each lane of
 * the processor's vectors. All arithmetic is in double.
 *
 * Householder reflections fold a member's rows into its triangle a chunk at a time. Short members
 * are folded across: a vector holds one entry of every member. Long ones are folded along, one
 * after another: a vector holds consecutive rows, so that no lane idles. */
#ifndef SKF_CPU_BUNDLE_H
#define SKF_CPU_BUNDLE_H

#include "common/batch_careful.h"

enum { SKF_MOST_LANES = 8, SKF_CPU_BATCH_WIDTH = 136 };

/* A member's route depends on nothing but its own size and the outputs asked for. */
typedef enum {
  SKF_ROUTE_ACROSS,
  SKF_ROUTE_ALONG,
  SKF_ROUTE_WIDE_ACROSS, /* the transpose is folded; members agree in rows, not in unknowns */
  SKF_ROUTE_WIDE_ALONG,
  SKF_ROUTE_CAREFUL
} skf_route;

typedef struct skf_bundle {
  int count;
  skf_route route;
  bool repeats_factor; /* it is wide, and the last bundle left the same triangles at the site */
  skf_member members[SKF_MOST_LANES];
} skf_bundle;

/* The reflections of a design that all members share, folded along. */
typedef struct skf_design {
  double *reflectors;   /* by chunk, then column, then row */
  double *coefficients; /* three for each chunk and column */
  void *triangle;       /* a bundle's, with R in every lane */
  int64_t used_rows;
  /* What all members would find from R, as far as the job wants it. */
  double squared_bound, condition;
  const void *deviations;
} skf_design;

/* What a thread needs to solve bundles. */
typedef struct skf_bundle_site {
  const skf_batch_job *job;
  const skf_design *design; /* NULL unless it is shared */
  void *vectors;            /* skf_bundle_bytes */
  void *careful;            /* skf_careful_bytes */
} skf_bundle_site;

/* The careful route, from a triangle or from the start. A member that is too large for it is left
 * to the host. */
void skf_cpu_finish_carefully(skf_careful *work);
void skf_cpu_solve_carefully(const skf_bundle_site *site, const skf_member *member);

enum { SKF_TALLEST_CHUNK = 64 };

/* Vectors in each column of a chunk: enough to outweigh the work on the triangle, and few
 * enough that the columns still being swept mostly stay in the first-level cache. */
static inline int skf_chunk_height(int64_t width, skf_dtype dtype, int lanes) {
  int64_t fitting = (56 << 10) / (width * skf_parts(dtype) * lanes * 8);
  return (int)skf_min(skf_max(fitting / 8 * 8, 32), SKF_TALLEST_CHUNK);
}

/* Entries in the triangle [R Q^H B], which is packed by rows. */
static inline int64_t skf_triangle_entries(int64_t n, int64_t width) {
  return n * width - n * (n - 1) / 2;
}

/* For members of up to n unknowns, and as many columns of A and B together as `width`. */
static inline int64_t skf_bundle_bytes(int64_t n, int64_t width, skf_dtype dtype, int lanes) {
  int64_t entries =
      skf_triangle_entries(n, width) + (SKF_TALLEST_CHUNK + 8) * (skf_max(width, lanes) + 3);
  return entries * skf_parts(dtype) * lanes * 8;
}

enum { SKF_WIDE_TARGETS = 8 }; /* right-hand sides that share a read of a wide member */

/* For wide members of up to m rows. */
static inline int64_t skf_wide_bundle_bytes(int64_t m, skf_dtype dtype, int lanes) {
  return skf_bundle_bytes(m, m + 1, dtype, lanes) +
         (3 + 2 * SKF_WIDE_TARGETS) * m * skf_parts(dtype) * lanes * 8;
}

#endif
