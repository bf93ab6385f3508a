/* FFTW has no vector code for large prime factors. Lengths with one become a convolution with a
 * chirp (Bluestein's method), whose own length has none. */
#include "cpu/transforms/lines.h"

#include <complex.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/bands.h"
#include "cpu/transforms/transforms.h"

enum { KEPT_PLANS = 32, LARGEST_PLAIN_FACTOR = 23, TURNING_RUN = 32, ALIGNMENT = 64 };

/* to = a b factor, entry by entry. All are complex, and in one precision but for the factor. */
typedef void product(const void *a, const void *b, double complex factor, int64_t count, void *to);

#define DEFINE_PRODUCT(name, REAL, TARGET)                                                         \
  TARGET static void name(const void *a, const void *b, double complex factor, int64_t count,      \
                          void *to) {                                                              \
    typedef REAL real;                                                                             \
    const real *restrict x = a, *restrict y = b;                                                   \
    const real re = (real)creal(factor), im = (real)cimag(factor);                                 \
    real *restrict z = to;                                                                         \
    if (factor == 1) {                                                                             \
      for (int64_t i = 0; i < 2 * count; i += 2) {                                                 \
        z[i] = x[i] * y[i] - x[i + 1] * y[i + 1];                                                  \
        z[i + 1] = x[i + 1] * y[i] + x[i] * y[i + 1];                                              \
      }                                                                                            \
      return;                                                                                      \
    }                                                                                              \
    for (int64_t i = 0; i < 2 * count; i += 2) {                                                   \
      real first = y[i] * re - y[i + 1] * im, second = y[i + 1] * re + y[i] * im;                  \
      z[i] = x[i] * first - x[i + 1] * second;                                                     \
      z[i + 1] = x[i + 1] * first + x[i] * second;                                                 \
    }                                                                                              \
  }
DEFINE_PRODUCT(product_double, double, )
DEFINE_PRODUCT(product_single, float, )
DEFINE_PRODUCT(product_wide_double, double, SKF_WIDE)
DEFINE_PRODUCT(product_wide_single, float, SKF_WIDE)

struct skf_line_plan {
  skf_line_transform lines;
  int64_t whole, entry_bytes;
  const skf_fftw_module *fftw;
  product *multiply;
  void *ways[2];  /* FFTW's plan; or those for the convolution, there and back */
  int64_t padded; /* the convolution's length, or 0 */
  char *chirp, *spectrum;
  /* A power of the whole's root is one of the first 2^shift of these times one of the rest. */
  double complex *roots;
  int shift;
};

struct skf_cpu_plans {
  skf_line_plan kept[KEPT_PLANS];
  size_t made;
};

bool skf_cpu_attach_fftw(skf_device_state *state, const skf_fftw_module *module) {
  if (module) state->fftw = module;
  return state->fftw;
}

static void forget(skf_line_plan *plan) {
  for (int way = 0; way < 2; way++)
    if (plan->ways[way]) plan->fftw->destroy(plan->ways[way], plan->lines.single);
  free(plan->chirp);
  free(plan->spectrum);
  free(plan->roots);
  *plan = (skf_line_plan){0};
}

void skf_cpu_forget_plans(skf_device_state *state) {
  for (int i = 0; state->plans && i < KEPT_PLANS; i++) forget(&state->plans->kept[i]);
  free(state->plans);
}

/* Untimed plans are good for powers of two times 1, 5 or 25, and poor with a factor of 3. */
int64_t skf_padded_length(int64_t length) {
  static const int64_t multiples[] = {16, 20, 25};
  int64_t rest = length / (length & -length);
  for (int64_t factor = 3; factor <= LARGEST_PLAIN_FACTOR && rest > LARGEST_PLAIN_FACTOR;
       factor += 2)
    while (rest % factor == 0) rest /= factor;
  for (int64_t power = 1; rest > LARGEST_PLAIN_FACTOR; power *= 2)
    for (int at = 0; at < 3; at++)
      if (multiples[at] * power >= 2 * length - 1) return multiples[at] * power;
  return 0;
}

static int64_t entry_bytes_of(skf_line_transform lines) {
  return skf_entry_bytes(lines.single ? SKF_COMPLEX64 : SKF_COMPLEX128);
}

int64_t skf_line_room_bytes(skf_line_transform lines) {
  return 2 * skf_round_up(skf_padded_length(lines.length) * entry_bytes_of(lines), ALIGNMENT);
}

static double complex root_of_unity(const skf_line_plan *plan, int64_t power, int64_t order) {
  double turns = (double)(2 * power > order ? power - order : power) / (double)order;
  return cexp((plan->lines.adjoint ? 2 : -2) * M_PI * turns * I);
}

static void write_entry(const skf_line_plan *plan, void *line, int64_t at, double complex value) {
  if (plan->lines.single)
    ((float complex *)line)[at] = (float complex)value;
  else
    ((double complex *)line)[at] = value;
}

/* `room` and `other` each hold a padded line. */
static bool plan_convolution(skf_line_plan *plan, char *room, char *other) {
  const int64_t length = plan->lines.length, padded = plan->padded;
  for (int way = 0; way < 2; way++)
    plan->ways[way] = plan->fftw->plan(
        (skf_line_transform){padded, 1, padded, plan->lines.single, way}, room, other);
  plan->chirp = malloc(length * plan->entry_bytes);
  plan->spectrum = malloc(padded * plan->entry_bytes);
  if (!plan->ways[0] || !plan->ways[1] || !plan->chirp || !plan->spectrum) return false;
  memset(room, 0, padded * plan->entry_bytes);
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
    double complex value = root_of_unity(plan, square, 2 * length);
    write_entry(plan, plan->chirp, k, value);
    write_entry(plan, room, k, conj(value) / (double)padded);
    write_entry(plan, room, (padded - k) % padded, conj(value) / (double)padded);
  }
  plan->fftw->run(plan->ways[0], plan->lines.single, room, other);
  memcpy(plan->spectrum, other, padded * plan->entry_bytes);
  return true;
}

static bool plan_turning(skf_line_plan *plan) {
  while (INT64_C(1) << 2 * plan->shift < plan->whole) plan->shift++;
  const int64_t fine = INT64_C(1) << plan->shift;
  plan->roots = malloc(2 * fine * sizeof *plan->roots);
  for (int64_t k = 0; plan->roots && k < fine; k++) {
    plan->roots[k] = root_of_unity(plan, k, plan->whole);
    plan->roots[fine + k] = root_of_unity(plan, k * fine % plan->whole, plan->whole);
  }
  return plan->roots;
}

static skf_status fail_to_plan(const skf_device_state *state, skf_line_transform lines) {
  return state->services->fail(state->services->ctx, SKF_OUT_OF_MEMORY,
                               "could not plan a Fourier transform of length %" PRId64,
                               lines.length);
}

static skf_status make_plan(skf_device_state *state, skf_line_transform lines, int64_t whole,
                            char *room, skf_line_plan *place) {
  static product *const products[2][2] = {{product_double, product_single},
                                          {product_wide_double, product_wide_single}};
  skf_line_plan plan = {.lines = lines,
                        .whole = whole,
                        .entry_bytes = entry_bytes_of(lines),
                        .fftw = state->fftw,
                        .multiply = products[skf_runs_wide(state)][lines.single],
                        .padded = skf_padded_length(lines.length)};
  int64_t entries = plan.padded ? plan.padded : lines.count * lines.pitch;
  int64_t bytes = skf_round_up(entries * plan.entry_bytes, ALIGNMENT);
  if (!plan.padded) plan.ways[0] = plan.fftw->plan(lines, room, room + bytes);
  bool made = plan.padded ? plan_convolution(&plan, room, room + bytes) : plan.ways[0] != NULL;
  if (!made || (whole && !plan_turning(&plan))) {
    forget(&plan);
    return fail_to_plan(state, lines);
  }
  forget(place);
  *place = plan;
  return SKF_OK;
}

static bool are_equal(skf_line_transform a, skf_line_transform b) {
  return a.length == b.length && a.count == b.count && a.pitch == b.pitch && a.single == b.single &&
         a.adjoint == b.adjoint;
}

skf_status skf_plan_lines(skf_device_state *state, skf_line_transform lines, int64_t whole,
                          char *room, const skf_line_plan **plan) {
  if (!state->plans) state->plans = calloc(1, sizeof *state->plans);
  if (!state->plans) return fail_to_plan(state, lines);
  skf_line_plan *kept = state->plans->kept;
  for (*plan = kept; *plan < kept + KEPT_PLANS; ++*plan)
    if (are_equal((*plan)->lines, lines) && (*plan)->whole == whole) return SKF_OK;
  skf_line_plan *place = &kept[state->plans->made++ % KEPT_PLANS];
  *plan = place;
  return make_plan(state, lines, whole, room, place);
}

void skf_run_lines(const skf_line_plan *plan, const char *from, char *to, char *room) {
  const skf_line_transform lines = plan->lines;
  const int64_t bytes = plan->entry_bytes;
  char *other = room + skf_round_up(plan->padded * bytes, ALIGNMENT);
  if (!plan->padded) plan->fftw->run(plan->ways[0], lines.single, from, to);
  for (int64_t line = 0; plan->padded && line < lines.count; line++) {
    plan->multiply(from + line * lines.pitch * bytes, plan->chirp, 1, lines.length, room);
    memset(room + lines.length * bytes, 0, (plan->padded - lines.length) * bytes);
    plan->fftw->run(plan->ways[0], lines.single, room, other);
    plan->multiply(other, plan->spectrum, 1, plan->padded, room);
    plan->fftw->run(plan->ways[1], lines.single, room, other);
    plan->multiply(other, plan->chirp, 1, lines.length, to + line * lines.pitch * bytes);
  }
}

static double complex power_of_root(const skf_line_plan *plan, int64_t power) {
  const int64_t fine = INT64_C(1) << plan->shift;
  return plan->roots[power & (fine - 1)] * plan->roots[fine + (power >> plan->shift)];
}

void skf_turn_line(const skf_line_plan *plan, int64_t part, const char *from, char *to) {
  const int64_t length = plan->lines.length, bytes = plan->entry_bytes;
  union {
    double complex wide[TURNING_RUN];
    float complex narrow[TURNING_RUN];
  } first_turns;
  for (int64_t k = 0; k < skf_min(TURNING_RUN, length); k++)
    write_entry(plan, &first_turns, k, power_of_root(plan, part * k));
  for (int64_t k = 0; k < length; k += TURNING_RUN)
    plan->multiply(from + k * bytes, &first_turns, power_of_root(plan, part * k),
                   skf_min(TURNING_RUN, length - k), to + k * bytes);
}
