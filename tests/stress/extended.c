/* Eleven more bits than double, and a range that needs no scaling. */
#include <float.h>

#include "stress/problems.h"

static void *room(int64_t count) { return zero_matrix(2 * count + 2, 1, SKF_COMPLEX128).data; }

/* C's own product checks for infinities, which takes most of the time. */
static extended times(extended x, extended y) {
  return __builtin_complex(creall(x) * creall(y) - cimagl(x) * cimagl(y),
                           creall(x) * cimagl(y) + cimagl(x) * creall(y));
}

static long double length_of(const extended *x, int64_t count) {
  long double sum = 0;
  for (int64_t i = 0; i < count; i++)
    sum += creall(x[i]) * creall(x[i]) + cimagl(x[i]) * cimagl(x[i]);
  return sqrtl(sum);
}

/* Q is the product of I - v v^H over the columns v, from the diagonal down, of `entries`. */
typedef struct {
  extended *entries, *diagonal;
  int64_t rows, cols;
  int64_t *row_swaps, *column_swaps;
} factors;

static void reflect(const factors *qr, int64_t col, extended *x) {
  const extended *v = qr->entries + col * qr->rows;
  extended product = 0;
  for (int64_t i = col; i < qr->rows; i++) product += times(conjl(v[i]), x[i]);
  for (int64_t i = col; i < qr->rows; i++) x[i] -= times(v[i], product);
}

static void swap(extended *first, extended *second, int64_t count, int64_t step) {
  for (int64_t at = 0; at < count * step; at += step) {
    extended kept = first[at];
    first[at] = second[at];
    second[at] = kept;
  }
}

/* Brings the longest remaining column forward, and then the row of its largest entry. */
static void pivot(const factors *qr, int64_t col) {
  extended *entries = qr->entries;
  int64_t rows = qr->rows, longest = col, largest = col;
  long double most = 0;
  for (int64_t j = col; j < qr->cols; j++) {
    long double length = length_of(entries + col + j * rows, rows - col);
    if (length > most) longest = j;
    most = fmaxl(most, length);
  }
  swap(entries + col * rows, entries + longest * rows, rows, 1);
  for (int64_t i = col; i < rows; i++)
    if (length_of(entries + i + col * rows, 1) > length_of(entries + largest + col * rows, 1))
      largest = i;
  swap(entries + col, entries + largest, qr->cols, rows);
  qr->column_swaps[col] = longest;
  qr->row_swaps[col] = largest;
}

/* With pivoting, the errors are small in every row, however the rows differ in size. */
static factors factor(extended *entries, int64_t rows, int64_t cols, bool pivoting) {
  factors qr = {entries, room(cols), rows, cols, room(cols), room(cols)};
  for (int64_t col = 0; col < cols; col++) {
    if (pivoting) pivot(&qr, col);
    extended *v = entries + col * rows;
    long double length = length_of(v + col, rows - col), first = cabsl(v[col]);
    if (length == 0) continue;
    qr.diagonal[col] = first > 0 ? -length * (v[col] / first) : -length;
    v[col] -= qr.diagonal[col];
    long double scale = 1 / sqrtl(length * (length + first));
    for (int64_t i = col; i < rows; i++) v[i] *= scale;
    for (int64_t later = col + 1; later < cols; later++) reflect(&qr, col, entries + later * rows);
  }
  return qr;
}

static void solve_upper(const factors *qr, extended *x) {
  for (int64_t col = qr->cols - 1; col >= 0; col--) {
    x[col] /= qr->diagonal[col];
    for (int64_t i = 0; i < col; i++) x[i] -= times(qr->entries[i + col * qr->rows], x[col]);
  }
}

static void solve_adjoint(const factors *qr, extended *x) {
  for (int64_t col = 0; col < qr->cols; col++) {
    for (int64_t i = 0; i < col; i++) x[col] -= times(conjl(qr->entries[i + col * qr->rows]), x[i]);
    x[col] /= conjl(qr->diagonal[col]);
  }
}

/* The product of the Frobenius norms of the scaled R and its inverse. */
static long double condition_of(const factors *qr) {
  extended *column = room(qr->cols);
  long double squares = 0;
  for (int64_t col = 0; col < qr->cols; col++) {
    for (int64_t i = 0; i < qr->cols; i++) column[i] = 0;
    column[col] = hypotl(length_of(qr->entries + col * qr->rows, col), cabsl(qr->diagonal[col]));
    solve_adjoint(qr, column);
    squares += powl(length_of(column, qr->cols), 2);
  }
  return isnan(squares) ? INFINITY : sqrtl(squares * qr->cols);
}

static long double root_of_weight(request asked, int64_t row) {
  return asked.weights.data ? sqrtl(creal(skf_get(asked.weights, row, 0))) : 1;
}

/* Of [1 A B], or [A B] with no intercept. */
static extended entry_of(const request *asked, int64_t row, int64_t col) {
  col -= asked->options.intercept;
  if (col < 0) return 1;
  return col < asked->a.cols ? skf_get(asked->a, row, col)
                             : skf_get(asked->b, row, col - asked->a.cols);
}

/* The weighted rows that count, and then the ridge's. */
static extended *stack_rows(request asked, int64_t used, int64_t rows) {
  int64_t width = asked.options.intercept + asked.a.cols + asked.b.cols, row = 0;
  extended *stack = room(rows * width);
  for (int64_t i = 0; row < used; i++) {
    long double root = root_of_weight(asked, i);
    for (int64_t j = 0; root > 0 && j < width; j++)
      stack[row + j * rows] = root * entry_of(&asked, i, j);
    row += root > 0;
  }
  for (int64_t j = asked.options.intercept; row < rows; row++, j++)
    stack[row + j * rows] = sqrtl(asked.options.ridge);
  return stack;
}

static void solve_tall(extended *stack, int64_t rows, int64_t n, int64_t targets, int64_t left_out,
                       reference *found) {
  int64_t kept = n - (left_out >= 0);
  if (left_out >= 0)
    memmove(stack + left_out * rows, stack + (left_out + 1) * rows,
            (kept - left_out) * rows * sizeof *stack);
  factors qr = factor(stack, rows, kept, false);
  found->condition = condition_of(&qr);
  for (int64_t target = 0; target < targets; target++) {
    extended *b = stack + (n + target) * rows;
    for (int64_t col = 0; col < kept; col++) reflect(&qr, col, b);
    solve_upper(&qr, b);
    for (int64_t j = 0; j < n; j++)
      if (j != left_out) found->x[j + target * n] = *b++;
  }
}

/* z = R^-H b, for the factors of a wide matrix's adjoint. */
static void whiten(const factors *qr, const extended *b, extended *z) {
  for (int64_t i = 0; i < qr->rows; i++) z[i] = i < qr->cols ? b[i] : 0;
  for (int64_t col = 0; col < qr->cols; col++) swap(z + col, z + qr->column_swaps[col], 1, 1);
  solve_adjoint(qr, z);
}

/* The shortest solution of [A, root of the ridge times I] z = b. A ridge leaves the intercept free
 * to make that shorter still. */
static void solve_wide(request asked, const extended *stack, int64_t rows, int64_t ld,
                       reference *found) {
  int64_t n = asked.options.intercept + asked.a.cols, targets = asked.b.cols, length = n + rows;
  bool is_free = asked.options.intercept && asked.options.ridge > 0 && rows;
  extended *adjoint = room(rows * length), *z = room(length), *lead = room(length);
  for (int64_t i = 0; i < rows; i++) {
    for (int64_t j = is_free; j < n; j++) adjoint[j + i * length] = conjl(stack[i + j * ld]);
    adjoint[n + i + i * length] = sqrtl(asked.options.ridge);
  }
  /* Its column changes nothing once it is free, but may be all that keeps the rows independent. */
  long double unit = 1;
  for (int64_t i = 0; i < rows && is_free; i++)
    unit = fminl(unit, length_of(adjoint + i * length, length) / creall(stack[i]));
  for (int64_t i = 0; i < rows && is_free; i++) adjoint[i * length] = unit * stack[i];
  factors qr = factor(adjoint, length, rows, true);
  found->condition = condition_of(&qr);
  if (is_free) found->doubt = LDBL_EPSILON * found->condition; /* pivoting does not help here */
  whiten(&qr, stack, lead);
  for (int64_t target = 0; target < targets; target++) {
    whiten(&qr, stack + (n + target) * ld, z);
    extended intercept = 0;
    for (int64_t i = 0; i < rows && is_free; i++) intercept += conjl(lead[i]) * z[i];
    if (is_free) intercept /= powl(length_of(lead, rows), 2);
    for (int64_t i = 0; i < rows && is_free; i++) z[i] -= intercept * lead[i];
    for (int64_t col = rows - 1; col >= 0; col--) reflect(&qr, col, z);
    for (int64_t col = rows - 1; col >= 0; col--) swap(z + col, z + qr.row_swaps[col], 1, 1);
    if (is_free) z[0] = intercept + unit * z[0];
    memcpy(found->x + target * n, z, n * sizeof *z);
  }
}

reference reference_for(request asked, int64_t left_out) {
  int64_t used = 0, n = asked.options.intercept + asked.a.cols, targets = asked.b.cols;
  for (int64_t i = 0; i < asked.a.rows; i++) used += root_of_weight(asked, i) > 0;
  int64_t rows = used + (asked.options.ridge > 0 ? asked.a.cols : 0);
  extended *stack = stack_rows(asked, used, rows);
  reference found = {.wide = used < n, .x = room(n * targets), .lengths = room(n + targets)};
  found.sizes = found.lengths + n;
  for (int64_t j = 0; j < n + targets; j++) found.lengths[j] = length_of(stack + j * rows, rows);
  if (found.wide)
    solve_wide(asked, stack, used, rows, &found);
  else
    solve_tall(stack, rows, n, targets, left_out < 0 ? -1 : left_out + asked.options.intercept,
               &found);
  return found;
}

long double residual_at(request asked, const extended *x, int64_t target) {
  long double squares = 0;
  for (int64_t i = 0; i < asked.a.rows; i++) {
    extended misfit = skf_get(asked.b, i, target);
    for (int64_t j = 0; j < asked.options.intercept + asked.a.cols; j++)
      misfit -= times(entry_of(&asked, i, j), x[j]);
    misfit *= root_of_weight(asked, i);
    squares += creall(times(misfit, conjl(misfit)));
  }
  return sqrtl(squares);
}
