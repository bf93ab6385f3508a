/* Any data has a row that equals the sum of others now and then. This weighs one such row. */
#include "model/regression/totals.h"

/* The greatest common divisor of two magnitudes, to six digits. */
static double common_step(double a, double b) {
  double step = fmin(a, b), rest = fmax(a, b), rounding = 1e-6 * rest;
  while ((rest = fabs(remainder(rest, step))) > rounding) {
    double larger = step;
    step = rest;
    rest = larger;
  }
  return step;
}

/* Such as 1 for counts, or 0.01 for money, going by the first values. */
static double step_of(skf_totals_watch *watch, int column) {
  const int sampled = 32;
  double *step = &watch->steps[column];
  if (*step > 0) return *step;
  for (int64_t i = 0, seen = 0; i < watch->kept && seen < sampled; i++) {
    double size = fabs(watch->first[i].values[column]);
    if (size > 0 && isfinite(size)) *step = seen++ ? common_step(*step, size) : size;
  }
  return *step;
}

/* 0 if that row was not kept. */
static double neighbour(const skf_totals_watch *watch, skf_suspect suspect, int column,
                        int64_t distance) {
  int64_t at = suspect.at + suspect.side * distance;
  return at >= 0 && at < watch->kept ? watch->first[at].values[column] : 0;
}

/* In a series that doubles, or grows as Fibonacci's does, every row is near a sum of others. */
static bool continues_growth(const skf_totals_watch *watch, skf_suspect suspect, int column) {
  const double unevenness = 1.25;
  double nearest = neighbour(watch, suspect, column, 1);
  double change =
      suspect.row->values[column] / nearest * (neighbour(watch, suspect, column, 2) / nearest);
  return change > 1 / unevenness && change < unevenness;
}

typedef struct {
  int column;
  double width; /* of the values that would match as well, relative to the sum */
  double chance;
} match;

/* A row of data must be the largest so far, which is no feat if they are sorted, then go on to the
 * sum through a heavy tail, and then hit it. Parts that cancel often do so by design, as in a wave
 * or a ledger, so one column of those never settles it. */
static match weigh_match(skf_totals_watch *watch, skf_suspect suspect, int column) {
  const double by_design = 3e-3;
  const skf_column_sum *parts = &suspect.parts[column];
  double value = suspect.row->values[column], miss = fabs(value - parts->sum / suspect.copies);
  match found = {.column = column,
                 .width = fmin((2 * miss + step_of(watch, column)) / fabs(value), 1)};
  double share = parts->largest / fabs(value);
  bool sorted = fabs(neighbour(watch, suspect, column, 1)) == parts->largest;
  if (share > 0.99)
    found.chance = fmax(found.width, by_design);
  else if (!sorted)
    found.chance = found.width * pow(share, 3) / parts->nonzeros;
  else
    found.chance = continues_growth(watch, suspect, column) ? 1 : found.width * share;
  return found;
}

/* The sine of the angle between two columns, in the nearest parts; NaN if those were not kept. */
static double difference_of(const skf_totals_watch *watch, skf_suspect suspect, int one,
                            int other) {
  const int sampled = 16;
  double ones = 0, others = 0, both = 0;
  for (int64_t distance = skf_min(suspect.count, sampled); distance > 0; distance--) {
    double a = neighbour(watch, suspect, one, distance) / suspect.row->values[one];
    double b = neighbour(watch, suspect, other, distance) / suspect.row->values[other];
    ones += a * a;
    others += b * b;
    both += a * b;
  }
  return sqrt(1 - both * both / (ones * others));
}

/* A row of totals may hold a mean in some column, so one that does not match only casts doubt. */
double skf_chance_of_total(skf_totals_watch *watch, skf_suspect suspect, int *column) {
  const double doubt = 2;
  match matches[SKF_WATCHED_COLUMNS];
  int count = 0;
  double chance = 1;
  for (int j = 0; j < watch->count; j++) {
    double value = suspect.row->values[j];
    if (suspect.parts[j].nonzeros < 2 * suspect.copies || value == 0) continue;
    if (!skf_is_near_sum(suspect.copies * value, &suspect.parts[j])) {
      chance *= doubt;
      continue;
    }
    match own = weigh_match(watch, suspect, j);
    int at = count++;
    for (; at > 0 && matches[at - 1].chance > own.chance; at--) matches[at] = matches[at - 1];
    matches[at] = own;
  }
  for (int i = 0; i < count; i++) {
    double own = matches[i].chance;
    /* A column that is nearly a multiple of another matches nearly whenever that one does. */
    for (int better = 0; better < i; better++) {
      double difference = difference_of(watch, suspect, matches[i].column, matches[better].column);
      own = fmax(own, matches[i].width / fmax(matches[i].width, difference));
    }
    chance *= own;
  }
  if (count) *column = matches[0].column;
  return chance;
}
