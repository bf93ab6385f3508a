/* A bundle's workspace, and arithmetic on one number in each lane. `parts` is 1 for real data and 2
 * for complex, and is a constant once these functions are inlined. A complex entry is two vectors.
 */

#include "cpu/batched/bundle.h"

/* For large functions that the compiler should emit once, and not specialise. */
#define SEPARATE static __attribute__((noinline, used))

/* Runs `call` with `parts` a constant. */
#define WITH_CONSTANT_PARTS(work, call)                                                            \
  do {                                                                                             \
    if ((work)->parts == 1) {                                                                      \
      const int parts = 1;                                                                         \
      (call);                                                                                      \
    } else {                                                                                       \
      const int parts = 2;                                                                         \
      (call);                                                                                      \
    }                                                                                              \
  } while (0)

typedef struct {
  vector real, imaginary;
} number;

/* Memory that will be read next, and that the sweeps prefetch a line at a time. */
enum { MOST_STRETCHES = SKF_CPU_BATCH_WIDTH + 8 };
typedef struct {
  const char *next[MOST_STRETCHES], *end[MOST_STRETCHES];
  int current, count;
} forecast;

enum { ACROSS = -1 }; /* in place of the lane whose member is folded along */

typedef struct {
  const skf_batch_job *job;
  const skf_member *members[LANES]; /* spare lanes repeat the last */
  int count;
  int n, width, parts;
  int height;     /* entries in each column of a chunk, at most */
  int64_t pitch;  /* vectors from one column of the chunk to the next */
  unsigned stray; /* lanes whose lists name a row that is out of range */
  int64_t used_rows[LANES];

  vector *triangle, *chunk;
  const vector *ones;
  vector *roots;                  /* of the chunk's weights, and room for as many more */
  vector *squares;                /* by column: of what Q^H B leaves of B */
  vector *lengths;                /* by column */
  vector *reciprocals;            /* of R's diagonal */
  vector *first, *second, *third; /* `width` entries each, for any one step's use */

  /* For wide.inc, whose `members` are the transposes. Otherwise `wide` is NULL. */
  const skf_member *wide;
  skf_member *transposes;
  vector *live; /* by column: 1, or 0 for a row of A that has no weight */
  bool masked;  /* whether any is 0 */

  forecast ahead;
} lanes_work;

static const double all_ones[SKF_TALLEST_CHUNK * LANES]
    __attribute__((aligned(SKF_LINE))) = {[0 ... SKF_TALLEST_CHUNK * LANES - 1] = 1};

INLINE void point_at(lanes_work *work, const skf_member *members) {
  for (int lane = 0; lane < LANES; lane++)
    work->members[lane] = &members[lane < work->count ? lane : work->count - 1];
}

SEPARATE void open_lanes(const skf_bundle_site *site, const skf_member *members, int count,
                         lanes_work *work) {
  work->job = site->job;
  work->count = count;
  point_at(work, members);
  for (int lane = 0; lane < LANES; lane++) work->used_rows[lane] = work->members[lane]->rows;
  int n = work->n = (int)members->unknowns, width = work->width = n + (int)members->targets;
  int parts = work->parts = (int)skf_parts(site->job->a.dtype);
  work->height = skf_chunk_height(width, site->job->a.dtype, LANES);
  work->pitch = work->height * parts + 1; /* odd, so that columns fall in different cache sets */
  work->ones = (const vector *)all_ones;
  work->stray = 0;
  work->wide = NULL;
  work->masked = false;
  work->ahead.current = work->ahead.count = 0;
  work->triangle = site->vectors;
  work->squares = work->triangle + skf_triangle_entries(n, width) * parts;
  work->lengths = work->squares + width;
  work->reciprocals = work->lengths + width;
  work->first = work->reciprocals + width;
  work->second = work->first + width * parts;
  work->third = work->second + width * parts;
  work->roots = work->third + width * parts;
  work->chunk = work->roots + 2 * work->height;
}

/* Row i of the triangle, placed so that entry j is at [j * parts]. */
INLINE vector *triangle_row(const lanes_work *work, int i, int parts) {
  return work->triangle + (i * work->width - i * (i + 1) / 2) * parts;
}

INLINE vector splat(double value) { return value - (vector){0}; }

INLINE vector lane_value(const vector *entry, int lane) {
  return lane == ACROSS ? *entry : splat((*entry)[lane]);
}

INLINE vector choose(vector_bits condition, vector yes, vector no) {
  return (vector)((condition & (vector_bits)yes) | (~condition & (vector_bits)no));
}

INLINE vector root_of(vector squares) {
  UNROLLED for (int lane = 0; lane < LANES; lane++) squares[lane] = sqrt(squares[lane]);
  return squares;
}

INLINE vector magnitude_of(vector value) { return (vector)((vector_bits)value & INT64_MAX); }

/* The sum of the lanes, in every lane. */
INLINE vector total_of(vector terms) {
  terms = deal_lanes(terms, terms, false) + deal_lanes(terms, terms, true);
  UNROLLED for (int bit = 2; bit < LANES; bit *= 2) terms =
      deal_pairs(terms, terms, false) + deal_pairs(terms, terms, true);
  return terms;
}

INLINE number number_at(const vector *entries, int64_t index, int parts) {
  return (number){entries[index * parts], parts == 2 ? entries[2 * index + 1] : (vector){0}};
}

INLINE void set_number(vector *entries, int64_t index, number value, int parts) {
  entries[index * parts] = value.real;
  if (parts == 2) entries[2 * index + 1] = value.imaginary;
}

INLINE number real_number(vector value) { return (number){value, (vector){0}}; }
INLINE number times_real(number a, vector b) { return (number){a.real * b, a.imaginary * b}; }
INLINE number sum_of(number a, number b) {
  return (number){a.real + b.real, a.imaginary + b.imaginary};
}
INLINE number conjugate_of(number a) { return (number){a.real, -a.imaginary}; }

INLINE vector square_of(number a, int parts) {
  return parts == 2 ? a.real * a.real + a.imaginary * a.imaginary : a.real * a.real;
}

/* sum + a b */
INLINE number plus_times(number sum, number a, number b, int parts) {
  sum.real += a.real * b.real;
  if (parts == 2) {
    sum.real -= a.imaginary * b.imaginary;
    sum.imaginary += a.real * b.imaginary;
    sum.imaginary += a.imaginary * b.real;
  }
  return sum;
}

INLINE number minus_times(number sum, number a, number b, int parts) {
  return plus_times(sum, (number){-a.real, -a.imaginary}, b, parts);
}

/* The sum of the squares of `count` vectors. */
INLINE vector squares_of(const vector *values, int count) {
  vector sum = {0};
  for (int i = 0; i < count; i++) sum += values[i] * values[i];
  return sum;
}
