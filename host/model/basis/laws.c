#include "model/basis/laws.h"

#include <float.h>

/* Normal inputs end this many standard deviations out, so that no factor overflows. */
static const double farthest = 100;

const char *skf_law_name(skf_law law) {
  static const char *const names[] = {"uniform", "arcsine", "normal",  "lognormal",
                                      "gamma",   "beta",    "periodic"};
  return (unsigned)law <= SKF_LAW_PERIODIC ? names[law] : "unknown";
}

int skf_parameter_count(skf_law law) { return law == SKF_LAW_BETA ? 4 : 2; }

int skf_most_degree(skf_law law) {
  bool tame = law == SKF_LAW_UNIFORM || law == SKF_LAW_ARCSINE || law == SKF_LAW_PERIODIC;
  return tame ? SKF_MOST_BASIS_DEGREE : SKF_MOST_OTHER_DEGREE;
}

static bool is_normal(const skf_input *input) {
  return input->law == SKF_LAW_NORMAL || input->law == SKF_LAW_LOGNORMAL;
}

/* A beta law on an interval, of which uniform and arcsine laws are cases. */
typedef struct {
  double alpha, beta, low, high;
} beta_law;

static beta_law as_beta(const skf_input *input) {
  const double *given = input->parameters;
  if (input->law == SKF_LAW_BETA) return (beta_law){given[0], given[1], given[2], given[3]};
  double shape = input->law == SKF_LAW_ARCSINE ? 0.5 : 1;
  return (beta_law){shape, shape, given[0], given[1]};
}

static bool is_shape(double value) { return value >= 1e-3 && value <= 1e6; }
static bool is_scale(double value) { return value >= 1e-300 && value <= 1e300; }

static const char *find_fault(const skf_input *input) {
  const double *given = input->parameters;
  for (int i = 0; i < skf_parameter_count(input->law); i++)
    if (!isfinite(given[i])) return "its parameters must be finite";
  if (input->law == SKF_LAW_LOGNORMAL && !(fabs(given[0]) + 10 * given[1] < 700))
    return "its mean and standard deviation are those of the logarithm, and would overflow";
  if (is_normal(input))
    return is_scale(given[1]) ? NULL : "its standard deviation must be positive";
  if (input->law == SKF_LAW_GAMMA && !is_shape(given[0]))
    return "its shape must be from 0.001 to 1e6";
  if (input->law == SKF_LAW_GAMMA) return is_scale(given[1]) ? NULL : "its scale must be positive";
  beta_law law = as_beta(input);
  if (!is_shape(law.alpha) || !is_shape(law.beta)) return "its shapes must be from 0.001 to 1e6";
  return is_scale(law.high - law.low) ? NULL : "its low end must be below its high end";
}

skf_status skf_read_law(skf_context *ctx, skf_input *input) {
  if ((unsigned)input->law > SKF_LAW_PERIODIC)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "input %s: %d is not an skf_law", input->name,
                    (int)input->law);
  double *given = input->parameters;
  if (input->law == SKF_LAW_BETA && given[2] == 0 && given[3] == 0) given[3] = 1;
  const char *fault = find_fault(input);
  if (!fault) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "input %s is %s, so %s", input->name,
                  skf_law_name(input->law), fault);
}

static double gamma_end(double shape) { return shape + farthest * (sqrt(shape) + 20); }

skf_axis skf_axis_of(const skf_input *input) {
  const double *given = input->parameters;
  if (input->law == SKF_LAW_GAMMA)
    return (skf_axis){.gain = 1 / given[1], .most = gamma_end(given[0]) * given[1]};
  if (is_normal(input)) {
    skf_axis axis = {.centre = given[0],
                     .gain = 1 / given[1],
                     .least = given[0] - farthest * given[1],
                     .most = given[0] + farthest * given[1],
                     .logarithmic = input->law == SKF_LAW_LOGNORMAL};
    if (axis.logarithmic) {
      axis.least = fmax(exp(axis.least), DBL_MIN);
      axis.most = fmin(exp(axis.most), DBL_MAX);
    }
    return axis;
  }
  beta_law law = as_beta(input);
  double width = law.high - law.low;
  if (input->law == SKF_LAW_PERIODIC)
    return (skf_axis){
        .centre = law.low, .gain = 1 / width, .least = -DBL_MAX, .most = DBL_MAX, .periodic = true};
  double rounding = FLT_EPSILON * fmax(fabs(law.low), fabs(law.high));
  double slack = 1e-6 * width + fmin(rounding, 1e-3 * width);
  return (skf_axis){.centre = law.low + width / 2,
                    .gain = 2 / width,
                    .least = law.low - slack,
                    .most = law.high + slack};
}

static double log_gamma(double value) {
  int sign;
  return lgamma_r(value, &sign);
}

skf_standard_law skf_standard_law_of(const skf_input *input) {
  skf_axis axis = skf_axis_of(input);
  skf_standard_law found = {.lowest = axis.least, .highest = axis.most};
  if (is_normal(input)) {
    found.low = -farthest;
    found.high = farthest;
    found.constant = -log(2 * M_PI) / 2;
    found.quadratic = -0.5;
    return found;
  }
  if (input->law == SKF_LAW_GAMMA) {
    double shape = input->parameters[0];
    found.high = gamma_end(shape);
    found.constant = -log_gamma(shape);
    found.low_power = shape - 1;
    found.linear = -1;
    return found;
  }
  beta_law law = as_beta(input);
  found.low = axis.periodic ? 0 : -1;
  found.high = 1;
  found.lowest = law.low;
  found.highest = law.high;
  found.low_power = law.alpha - 1;
  found.high_power = law.beta - 1;
  found.constant = log_gamma(law.alpha + law.beta) - log_gamma(law.alpha) - log_gamma(law.beta) -
                   (law.alpha + law.beta - 1) * log(found.high - found.low);
  found.flat = law.alpha == 1 && law.beta == 1;
  return found;
}

/* Row k of the Jacobi matrix: its diagonal entry, and the one to the left of that. */
static double diagonal_entry(const skf_input *input, double k) {
  if (is_normal(input)) return 0;
  if (input->law == SKF_LAW_GAMMA) return 2 * k + input->parameters[0];
  if (input->law == SKF_LAW_PERIODIC) return 0.5;
  beta_law law = as_beta(input);
  double sum = law.alpha + law.beta, difference = law.alpha - law.beta;
  if (k == 0) return difference / sum;
  return difference * (sum - 2) / ((2 * k + sum - 2) * (2 * k + sum));
}

static double left_entry(const skf_input *input, double k) {
  if (k == 0) return 0;
  if (is_normal(input)) return sqrt(k);
  if (input->law == SKF_LAW_GAMMA) return sqrt(k * (k - 1 + input->parameters[0]));
  beta_law law = as_beta(input);
  double sum = law.alpha + law.beta, middle = 2 * (k - 1) + sum;
  double ratio = k == 1 ? 1 : (k + sum - 2) / (middle - 1); /* 0 / 0 for the arcsine law */
  double root = sqrt(k * (k - 1 + law.alpha) * (k - 1 + law.beta) * ratio / (middle + 1));
  return (input->law == SKF_LAW_PERIODIC ? 1 : 2) * root / middle;
}

skf_recurrence skf_recurrence_of(const skf_input *input, int k) {
  double right = left_entry(input, k + 1);
  return (skf_recurrence){1 / right, -diagonal_entry(input, k) / right,
                          left_entry(input, k) / right};
}

double skf_gradient_damping(const skf_input *input, const skf_axis *axis, double x) {
  double t = skf_standard_form(axis, x), unit = (axis->logarithmic ? x : 1) / axis->gain;
  if (is_normal(input)) return unit;
  if (input->law == SKF_LAW_GAMMA) return unit * sqrt(t);
  if (input->law == SKF_LAW_PERIODIC) return unit / (2 * M_PI);
  return unit * sqrt(fmax((1 - t) * (1 + t), 0));
}

double skf_gradient_energy(const skf_input *input, int k) {
  if (is_normal(input) || input->law == SKF_LAW_GAMMA) return k;
  int frequency = (k + 1) / 2;
  if (input->law == SKF_LAW_PERIODIC) return frequency * frequency;
  beta_law law = as_beta(input);
  return k * (k - 1 + law.alpha + law.beta);
}

double skf_arcsine_density(const skf_standard_law *law, double t) {
  if (law->low == 0) return 1; /* periodic inputs have no ends, and are drawn evenly */
  t = fmax(fmin(t, 1 - DBL_EPSILON), DBL_EPSILON - 1);
  double own = law->flat ? 0.5 : exp(skf_log_density(law, t, SKF_NO_END));
  return 1 / (M_PI * sqrt((1 - t) * (1 + t)) * own);
}
