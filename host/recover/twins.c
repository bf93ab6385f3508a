/* A column's products with a few random vectors are in the same proportions as its twin's. */
#include "recover/twins.h"

#include <string.h>

#include "lstsq/algebra.h"
#include "recover/fit.h"

/* A round of matching. In a matrix that was rounded to single precision, twins' shares still agree
 * within `window`. */
typedef struct {
  int probes;
  double window;
} sieve;

typedef struct {
  double *shares; /* of the sum of the squared products: `width` for each column */
  int64_t count, width;
  double window;
  int64_t *buckets; /* the first column of each, or -1; they hold ranges of the first share */
  int64_t *next;    /* for each column, in its bucket */
} signatures;

/* The squares of the unit columns' products with one probe. `part` has A's `columns`. */
static skf_status measure_products(const skf_recovery *self, const skf_map *part,
                                   const int64_t *columns, skf_matrix probe, double *squares,
                                   const signatures *all) {
  const int64_t parts = skf_parts(part->dtype);
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_matrix products;
  SKF_TRY(skf_new_block(self->engine, part->cols, 1, part->dtype, &products));
  SKF_TRY(skf_map_adjoint(part, probe, products));
  SKF_TRY(skf_on_host(self->ctx, products, &products));
  for (int64_t at = 0; at < all->count; at++) {
    const double *value =
        (const double *)products.data + parts * (part == self->map ? columns[at] : at);
    double unit = 1 / self->lengths[columns[at]];
    double re = unit * value[0], im = parts == 2 ? unit * value[1] : 0;
    squares[at * all->width] = re * re + im * im;
  }
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

static void keep_whole_blocks(bool *twins, int64_t cols, int64_t width) {
  for (bool *block = twins; width > 1 && block < twins + cols; block += width)
    if (memchr(block, false, width)) memset(block, false, width);
}

/* A column joins its bucket unless it is within the window of one there. It matches those within
 * twice that, among which is the one that stands for any twin that did not join. */
static void match_column(const signatures *all, const int64_t *columns, int64_t at, bool *twins) {
  const double scale = (double)(all->count - 1), *own = all->shares + at * all->width;
  const int64_t last = skf_min((int64_t)((own[0] + 2 * all->window) * scale), all->count - 1);
  bool joins = true;
  for (int64_t bucket = skf_max((int64_t)((own[0] - 2 * all->window) * scale), 0); bucket <= last;
       bucket++)
    for (int64_t other = all->buckets[bucket]; other >= 0; other = all->next[other]) {
      double gap = 0;
      for (int64_t k = 0; k < all->width && gap <= 2 * all->window; k++)
        skf_raise(&gap, fabs(all->shares[other * all->width + k] - own[k]));
      if (gap <= 2 * all->window) twins[columns[at]] = twins[columns[other]] = true;
      joins &= gap > all->window;
    }
  if (!joins) return;
  int64_t *first = &all->buckets[(int64_t)(own[0] * scale)];
  all->next[at] = *first;
  *first = at;
}

/* Marks those of the columns that match another. A lone product is set against a constant. */
static skf_status match_columns(const skf_recovery *self, sieve round, const int64_t *columns,
                                int64_t count, bool *twins) {
  const int64_t small_share = 8;
  const skf_map *part = self->map;
  const bool rounded =
      skf_is_single(self->b.dtype) || (part->op && skf_is_single(skf_info_of(part->op).dtype));
  signatures all = {.count = count, .width = round.probes, rounded ? round.window : 1e-10};
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_matrix vectors;
  skf_map few;
  if (skf_can_copy_columns(part) && small_share * count <= part->cols) {
    const int64_t *placed;
    SKF_TRY(skf_place_array(self->engine, columns, count * (int64_t)sizeof *columns, &placed));
    SKF_TRY(skf_open_submap(part, placed, count, NULL, &few));
    part = &few;
  }
  /* In one piece, which later vectors can use. */
  SKF_TRY(skf_scratch_indices(self->ctx, count * (2 + all.width), &all.buckets));
  all.next = all.buckets + count;
  all.shares = (double *)(all.next + count);
  SKF_TRY(skf_new_probes(self, part->rows, round.probes, &vectors));
  for (int probe = 0; probe < round.probes; probe++)
    SKF_TRY(measure_products(self, part, columns, skf_col_range(vectors, probe, 1),
                             all.shares + probe, &all));
  memset(twins, false, self->map->cols * sizeof *twins);
  memset(all.buckets, -1, count * sizeof *all.buckets);
  for (int64_t at = 0; at < count; at++) {
    double *shares = all.shares + at * all.width, sum = round.probes == 1 ? 0.5 : 0;
    for (int probe = 0; probe < round.probes; probe++) sum += shares[probe];
    if (!isnormal(sum)) continue; /* a zero column has none */
    for (int probe = 0; probe < round.probes; probe++) shares[probe] /= sum;
    match_column(&all, columns, at, twins);
  }
  skf_scratch_rewind(self->ctx, mark);
  return SKF_OK;
}

/* A cheap round leaves few columns for a sure one. A matrix's columns have exact lengths, so there
 * twins agree in even one product. */
skf_status skf_find_twins(const skf_recovery *self, bool **twins) {
  const sieve one = {1, 5e-7}, three = {3, 5e-7}, sure = {5, 5e-6};
  const int64_t cols = self->map->cols, most_screened = 1 << 15;
  const bool screening = skf_can_copy_columns(self->map) && cols <= most_screened;
  int64_t *columns, count = 0;
  SKF_TRY(skf_scratch(self->ctx, SKF_HOST, cols * sizeof **twins, (void **)twins));
  skf_mark mark = skf_scratch_mark(self->ctx);
  SKF_TRY(skf_count_up(self->ctx, cols, &columns));
  SKF_TRY(match_columns(self, screening ? one : three, columns, cols, *twins));
  for (int64_t col = 0; col < cols; col++)
    if ((*twins)[col]) columns[count++] = col;
  if (count) SKF_TRY(match_columns(self, sure, columns, count, *twins));
  skf_scratch_rewind(self->ctx, mark);
  keep_whole_blocks(*twins, cols, self->model.width);
  return SKF_OK;
}

bool skf_any_twin(const bool *twins, const int64_t *columns, int64_t count) {
  for (int64_t at = 0; at < count; at++)
    if (columns[at] >= 0 && twins[columns[at]]) return true;
  return false;
}
