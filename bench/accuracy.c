/* Errors of an answer, from the known singular value decomposition. No solver takes part. */
#include "devices/entries.h"
#include "group.h"

typedef struct {
  const bench_group *group;
  bench_stack answer;
  bool conjugated;
  int64_t member, side;
} answer_column;

static bench_number entry_of(const answer_column *x, int64_t row) {
  bench_number entry =
      bench_load(x->answer, bench_index(x->answer, (bench_place){x->member, row, x->side}));
  if (x->conjugated) entry.imaginary = -entry.imaginary;
  return entry;
}

/* The size of one entry of M x - y: the error along a singular vector. */
static double error_along(const answer_column *x, int64_t direction) {
  bench_stack mix = x->group->mix, y = x->group->y;
  long double real =
      -bench_load(y, bench_index(y, (bench_place){x->member, direction, x->side})).real;
  long double imaginary = 0;
  for (int64_t col = 0; col < mix.cols; col++) {
    bench_number m = bench_load(mix, direction * mix.cols + col); /* M is symmetric */
    bench_number entry = entry_of(x, col);
    real += (long double)m.real * entry.real - (long double)m.imaginary * entry.imaginary;
    imaginary += (long double)m.real * entry.imaginary + (long double)m.imaginary * entry.real;
  }
  return sqrtl(real * real + imaginary * imaginary);
}

static double singular_value(const answer_column *x, int64_t direction) {
  bool is_lost = x->group->deficient[x->member] && direction == x->group->mix.cols - 1;
  return is_lost ? 0 : x->group->directions[direction].size;
}

/* The backward error is Karlson and Walden's estimate: with d = |r| / |x|, it is
 * |(A^H A + d^2)^(-1/2) A^H r| / |x|. `errors` has room for a number in each direction. */
static bench_errors errors_of(const answer_column *x, double *errors) {
  int64_t n = x->group->mix.cols;
  double error = 0, length = 0, avoidable = 0; /* squares */
  for (int64_t i = 0; i < n; i++) {
    bench_number entry = entry_of(x, i);
    errors[i] = error_along(x, i);
    error += errors[i] * errors[i];
    length += entry.real * entry.real + entry.imaginary * entry.imaginary;
    avoidable += pow(singular_value(x, i) * errors[i], 2);
  }
  if (!isfinite(error)) return (bench_errors){INFINITY, INFINITY, INFINITY};
  double least = pow(x->group->residual, 2), residual = least + avoidable, backward = 0;
  for (int64_t i = 0; i < n; i++) {
    double square = pow(singular_value(x, i), 2), gradient = square * errors[i];
    if (gradient > 0) backward += gradient * gradient / (square * length + residual);
  }
  return (bench_errors){sqrt(error / n), sqrt(backward), avoidable / least};
}

void bench_check_group(bench_machine *machine, const bench_group *group, bench_stack answer,
                       bool conjugated, bench_errors *worst) {
  if (answer.memory == SKF_DEVICE) {
    bench_must(machine->device->transfer(group->fetched, answer.data, bench_bytes(answer)));
    answer.data = group->fetched;
  }
  double *room = bench_allocate(machine, group->mix.cols * sizeof *room, SKF_HOST);
  for (int64_t member = 0; member < answer.count; member++)
    for (int64_t side = 0; side < answer.cols; side++) {
      bench_errors errors =
          errors_of(&(answer_column){group, answer, conjugated, member, side}, room);
      worst->forward = fmax(worst->forward, errors.forward);
      worst->backward = fmax(worst->backward, errors.backward);
      worst->excess = fmax(worst->excess, errors.excess);
    }
}
