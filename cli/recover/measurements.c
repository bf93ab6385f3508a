/* Builds the operator from A, the rows that were sampled, their weights and the basis. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "io/array_file.h"
#include "io/sparse.h"
#include "recover/command.h"
#include "report.h"
#include "solve/problem.h"

typedef struct {
  skf_context *ctx;
  const settings *s;
  const recover_settings *own;
  measurements *m;
  int64_t rows;           /* of the whole operator, before any are picked */
  array listed;           /* what --rows or --mask names */
  array indices, weights; /* of the rows picked; the latter may have NULL data */
  skf_operator *part;     /* the next factor */
} builder;

static skf_operator_info describe(skf_context *ctx, const skf_operator *op) {
  skf_operator_info info = {.size = sizeof info};
  skf_operator_describe(ctx, op, &info);
  return info;
}

/* Makes the operator left times right, one of which it was. An absent one is the identity. */
static bool compose(builder *self, skf_operator *left, skf_operator *right, failure *why) {
  skf_operator *product;
  if (!self->m->op) {
    self->m->op = self->part;
    self->part = NULL;
    return true;
  }
  TRY(accept_status(self->ctx, skf_operator_product(self->ctx, left, right, &product), why));
  skf_operator_destroy(self->m->op);
  self->m->op = product;
  return true;
}

/* entries:SHAPE is the identity, so it needs no operator until its rows are picked. */
static bool count_entries(builder *self, const char *shape, failure *why) {
  number_list sides;
  bool sound = !parse_sides(shape, &sides);
  self->rows = 1;
  for (int64_t i = 0; sound && i < sides.count; i++)
    sound = !__builtin_mul_overflow(self->rows, sides.values[i], &self->rows) && self->rows > 0;
  if (!sound) return REFUSE(why, "entries:%s must have lengths, as in entries:30x30", shape);
  self->m->cols = self->rows;
  return true;
}

static bool read_operator(builder *self, failure *why) {
  static const char entries[] = "entries:";
  measurements *m = self->m;
  const char *name = self->s->operands[0];
  if (strncmp(name, entries, strlen(entries)) == 0)
    return count_entries(self, name + strlen(entries), why);
  if (self->own->choice.model.kind == SKF_MODEL_TONES && !self->own->points) {
    TRY(read_finite(name, &self->s->table, SKF_FLOAT64, &m->points, why));
    if (m->points.shape[1] > 1)
      return REFUSE(why, "%s must be the points of the samples, or else give --points", name);
    self->rows = m->cols = m->points.shape[0];
    return true;
  }
  TRY(make_named_operator(self->ctx, name, self->s->seed, &m->op, why));
  if (!m->op) {
    keep_sparse(&m->a, self->s->memory);
    TRY(read_array(name, &self->s->table, &m->a, why));
    if (m->a.dimensions != 2 && !m->a.from_text)
      return REFUSE(why, "%s is %s, but must be a matrix", m->a.name, shape_text(&m->a).text);
    TRY(array_convert(&m->a, m->a.element.kind == 'c' ? SKF_COMPLEX128 : SKF_FLOAT64, why));
    skf_matrix dense = array_is_sparse(&m->a) ? (skf_matrix){0} : array_view(&m->a);
    skf_csr sparse = array_is_sparse(&m->a) ? array_csr(&m->a) : (skf_csr){0};
    TRY(accept_status(self->ctx,
                      dense.data ? skf_operator_dense(self->ctx, &dense, &m->op)
                                 : skf_operator_sparse(self->ctx, &sparse, &m->op),
                      why));
  }
  self->rows = describe(self->ctx, m->op).rows;
  m->cols = describe(self->ctx, m->op).cols;
  return true;
}

/* Of entry `index`, counting in C order. */
static int64_t offset_of(const array *a, int64_t index) {
  int64_t offset = 0;
  for (int axis = a->dimensions - 1; axis >= 0; index /= a->shape[axis--])
    offset += index % a->shape[axis] * array_stride(a, axis);
  return offset;
}

static double complex entry_in_order(const array *a, int64_t index) {
  return array_entry(a, offset_of(a, index));
}

static bool create_indices(builder *self, int64_t count, failure *why) {
  return array_create(&self->indices, (element){'i', sizeof(int64_t), false}, 1, &count, why);
}

static bool read_mask(builder *self, failure *why) {
  const array *mask = &self->listed;
  TRY(read_array(self->own->mask, &self->s->table, &self->listed, why) && check_finite(mask, why));
  if (array_size(mask) != self->rows)
    return REFUSE(why, "%s is %s, but must have an entry for each of the %" PRId64 " rows of A",
                  mask->name, shape_text(mask).text, self->rows);
  int64_t count = 0;
  for (int64_t row = 0; row < self->rows; row++) count += array_entry(mask, row) != 0;
  if (!count) return REFUSE(why, "%s is all zeros, so nothing is sampled", mask->name);
  TRY(create_indices(self, count, why));
  int64_t *next = (int64_t *)self->indices.data;
  for (int64_t row = 0; row < self->rows; row++)
    if (entry_in_order(mask, row) != 0) *next++ = row;
  return true;
}

/* One column of rows, or the rows and weights that `sample` writes. */
static bool read_rows(builder *self, failure *why) {
  const array *listed = &self->listed;
  TRY(read_finite(self->own->rows, &self->s->table, SKF_FLOAT64, &self->listed, why));
  int64_t count = listed->shape[0], width = listed->shape[1];
  if (width > 2 || (width == 2 && self->own->weights))
    return REFUSE(why, "%s is %s, but must be a column of rows%s", listed->name,
                  shape_text(listed).text,
                  self->own->weights ? "" : ", and perhaps one of weights");
  TRY(create_indices(self, count, why));
  if (width == 2) TRY(array_create(&self->weights, element_of(SKF_FLOAT64), 1, &count, why));
  self->weights.name = listed->name;
  for (int64_t at = 0; at < count; at++) {
    double row = creal(entry_in_order(listed, at * width));
    if (row < 0 || row >= (double)self->rows || row != floor(row))
      return REFUSE(why, "%s: entry %" PRId64 " is %g, but A has rows 0 to %" PRId64, listed->name,
                    at, row, self->rows - 1);
    ((int64_t *)self->indices.data)[at] = (int64_t)row;
    if (width == 2) ((double *)self->weights.data)[at] = creal(entry_in_order(listed, 2 * at + 1));
  }
  return true;
}

static void number_in_order(array *indices) {
  for (int64_t at = 0; at < indices->shape[0]; at++) ((int64_t *)indices->data)[at] = at;
}

/* Rows of weight 0 are left out, so that B may be NaN there. */
static bool make_picker(builder *self, int64_t size, failure *why) {
  const double *weights = (const double *)self->weights.data;
  const int64_t listed = self->indices.shape[0];
  array room = {0};
  TRY(array_create(&room, element_of(SKF_FLOAT64), 2, (int64_t[]){2, listed}, why));
  int64_t *kept = (int64_t *)room.data, count = 0;
  double *kept_weights = (double *)room.data + listed;
  for (int64_t at = 0; at < listed; at++) {
    kept[count] = ((const int64_t *)self->indices.data)[at];
    kept_weights[count] = weights ? weights[at] : 1;
    count += kept_weights[count] != 0;
  }
  skf_operator_destroy(self->part);
  skf_status status = skf_operator_entries(self->ctx, size, count, kept, kept_weights, &self->part);
  array_free(&room);
  if (weights && !count) return REFUSE(why, "the weights in %s are all zero", self->weights.name);
  return accept_status(self->ctx, status, why);
}

/* With a mask, B may have the mask's own shape; it is then made one column, in C order. */
static bool flatten_if_whole(builder *self, bool *whole, failure *why) {
  array *b = &self->m->b, flat = {0};
  const array *mask = &self->listed;
  *whole = self->own->mask && array_size(b) == self->rows &&
           (b->dimensions == 1 || !memcmp(b->shape, mask->shape, sizeof b->shape));
  if (!*whole || b->dimensions == 1) return true;
  if (!array_create(&flat, b->element, 1, &self->rows, why)) return false;
  for (int64_t row = 0; row < self->rows; row++)
    memcpy(flat.data + row * b->element.bytes, b->data + offset_of(b, row) * b->element.bytes,
           b->element.bytes);
  flat.name = b->name;
  array_free(b);
  *b = flat;
  return true;
}

/* Picks and weights the rows of the operator, and likewise those of B. */
static bool pick_rows(builder *self, failure *why) {
  const recover_settings *own = self->own;
  measurements *m = self->m;
  bool whole;
  if (own->rows && own->mask) return REFUSE(why, "give --rows or --mask, not both");
  if (own->rows || own->mask) {
    TRY(own->rows ? read_rows(self, why) : read_mask(self, why));
  } else {
    if (m->b.shape[0] != self->rows)
      return REFUSE(
          why, "A has %" PRId64 " rows, but %s is %s; --rows or --mask says which were sampled",
          self->rows, m->b.name, shape_text(&m->b).text);
    if (m->op && !own->weights) return true;
    TRY(create_indices(self, self->rows, why));
    number_in_order(&self->indices);
  }
  int64_t count = self->indices.shape[0];
  if (own->weights)
    TRY(read_finite(own->weights, &self->s->table, SKF_FLOAT64, &self->weights, why));
  if (self->weights.data && array_size(&self->weights) != count)
    return REFUSE(why, "%s is %s, but must hold %" PRId64 " weights", self->weights.name,
                  shape_text(&self->weights).text, count);
  TRY(check_weights(&self->weights, why) && flatten_if_whole(self, &whole, why));
  if (!whole && m->b.shape[0] != count)
    return REFUSE(why, "%" PRId64 " rows are sampled, but %s is %s", count, m->b.name,
                  shape_text(&m->b).text);
  TRY(make_picker(self, self->rows, why) && compose(self, self->part, m->op, why));
  if (m->b.dimensions > 2 || (!whole && !self->weights.data)) return true;

  if (!whole) number_in_order(&self->indices);
  TRY(make_picker(self, m->b.shape[0], why));
  count = describe(self->ctx, self->part).rows;
  array picked = {0};
  TRY(array_create(&picked, m->b.element, m->b.dimensions, (int64_t[]){count, m->b.shape[1]}, why));
  skf_matrix from = array_view(&m->b), to = array_view(&picked);
  skf_status status = skf_operator_apply(self->ctx, self->part, 0, &from, &to);
  picked.name = whole ? "the sampled part of B" : m->b.name;
  array_free(&m->b);
  m->b = picked;
  return accept_status(self->ctx, status, why);
}

static bool read_basis(builder *self, failure *why) {
  measurements *m = self->m;
  const char *name = self->own->basis;
  if (!name) return true;
  TRY(make_named_operator(self->ctx, name, self->s->seed, &self->part, why));
  skf_operator_info info = self->part ? describe(self->ctx, self->part) : (skf_operator_info){0};
  if (info.rows != m->cols || info.cols != m->cols)
    return REFUSE(why,
                  "--basis is %s, but must name a transform of %" PRId64
                  " entries, such as wavelet:%" PRId64,
                  name, m->cols, m->cols);
  return accept_status(self->ctx, skf_operator_adjoint(self->ctx, self->part, &m->synthesis), why);
}

static bool is_complex(skf_context *ctx, const skf_operator *op) {
  return op && element_of(describe(ctx, op).dtype).kind == 'c';
}

/* Single precision, with its wider tolerance, if that is all that B has. */
static bool read_data(builder *self, failure *why) {
  measurements *m = self->m;
  TRY(read_array(self->s->operands[1], &self->s->table, &m->b, why));
  bool single = strchr("fc", m->b.element.kind) && fits_single_precision(m->b.element);
  bool complex_data = m->b.element.kind == 'c' || is_complex(self->ctx, m->op) ||
                      is_complex(self->ctx, m->synthesis) ||
                      self->own->choice.model.kind == SKF_MODEL_TONES;
  m->dtype = complex_data ? (single ? SKF_COMPLEX64 : SKF_COMPLEX128)
                          : (single ? SKF_FLOAT32 : SKF_FLOAT64);
  return array_convert(&m->b, m->dtype, why);
}

static bool build(builder *self, failure *why) {
  measurements *m = self->m;
  TRY(read_operator(self, why) && read_basis(self, why) && read_data(self, why));
  TRY(pick_rows(self, why));
  if (m->b.dimensions > 2)
    return REFUSE(why, "%s is %s, but must be a vector, or a matrix with a column for each signal",
                  m->b.name, shape_text(&m->b).text);
  if (self->own->points)
    TRY(read_finite(self->own->points, &self->s->table, SKF_FLOAT64, &m->points, why));
  return !m->synthesis || compose(self, m->op, m->synthesis, why);
}

bool load_measurements(skf_context *ctx, const settings *s, measurements *m, failure *why) {
  builder self = {.ctx = ctx, .s = s, .own = s->own, .m = m};
  bool succeeded = build(&self, why);
  skf_operator_destroy(self.part);
  array_free(&self.listed);
  array_free(&self.indices);
  array_free(&self.weights);
  return succeeded;
}

void measurements_free(measurements *m) {
  skf_operator_destroy(m->op);
  skf_operator_destroy(m->synthesis);
  array_free(&m->a);
  array_free(&m->b);
  array_free(&m->points);
}
