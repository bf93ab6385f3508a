/* Bases and index sets, against the classical polynomials in extended precision. */
#include "support/spaces.h"

/* The textbook Hermite, Laguerre or Jacobi polynomial, not normalised. */
static long double classical(const skf_input *input, int degree, long double t) {
  bool is_beta = input->law == SKF_LAW_BETA;
  long double even = input->law == SKF_LAW_ARCSINE ? -0.5 : 0, last = 1, before = 0;
  long double a = is_beta ? input->parameters[1] - 1.0L : even;
  long double b = is_beta ? input->parameters[0] - 1.0L : even;
  for (int n = 1; n <= degree; n++) {
    long double next, c = 2 * n + a + b, shape = input->parameters[0];
    if (input->law == SKF_LAW_NORMAL || input->law == SKF_LAW_LOGNORMAL)
      next = t * last - (n - 1) * before;
    else if (input->law == SKF_LAW_GAMMA)
      next = ((2 * n - 2 + shape - t) * last - (n - 2 + shape) * before) / n;
    else if (n == 1)
      next = (a - b + c * t) / 2;
    else
      next = ((c - 1) * (c * (c - 2) * t + a * a - b * b) * last -
              2 * (n + a - 1) * (n + b - 1) * c * before) /
             (2 * n * (n + a + b) * (c - 2));
    before = last;
    last = next;
  }
  return last;
}

static bool is_bounded(const skf_input *input) {
  return input->law < SKF_LAW_NORMAL || input->law > SKF_LAW_GAMMA;
}

/* From a position between 0 and 1 to the standard variable, with the zeros about evenly spread. */
static long double standard_at(const skf_input *input, long double position) {
  if (is_bounded(input)) return -cosl(M_PIl * position);
  return input->law == SKF_LAW_GAMMA ? 200 * position * position : 27 * position - 13.4L;
}

static double in_units(const skf_input *input, long double t) {
  const double *p = input->parameters + (input->law == SKF_LAW_BETA ? 2 : 0);
  if (is_bounded(input)) return (double)(p[0] + (p[1] - (long double)p[0]) * (t + 1) / 2);
  if (input->law == SKF_LAW_GAMMA) return (double)(p[1] * t);
  return (double)(input->law == SKF_LAW_NORMAL ? p[0] + p[1] * t : expl(p[0] + p[1] * t));
}

/* The weights go as 1 / (p'(t) p_{n-1}(t)), where p'(t) goes as p_{n-1}(t) / (1 - t^2), or / t. */
static skf_samples gauss_rule(const skf_input *input, int count) {
  skf_samples rule = {.points = new_matrix(count, 1, SKF_FLOAT64),
                      .weights = new_matrix(count, 1, SKF_FLOAT64)};
  long double weights[128], total = 0;
  int found = 0, cells = 8 * count;
  for (int cell = 0; cell < cells && found < count; cell++) {
    long double low = standard_at(input, (long double)cell / cells);
    long double high = standard_at(input, (cell + 1.0L) / cells);
    bool rising = classical(input, count, low) < 0;
    if ((classical(input, count, high) < 0) == rising) continue;
    for (int step = 0; step < 60; step++)
      *((classical(input, count, (low + high) / 2) < 0) == rising ? &low : &high) =
          (low + high) / 2;
    long double factor = is_bounded(input) ? 1 - low * low : input->law == SKF_LAW_GAMMA ? low : 1;
    total += weights[found] = factor / powl(classical(input, count - 1, low), 2);
    skf_set(rule.points, found++, 0, in_units(input, low));
  }
  CHECK(found == count);
  for (int i = 0; i < found; i++) skf_set(rule.weights, i, 0, (double)(weights[i] / total));
  return rule;
}

static skf_samples even_rule(const skf_input *input, int count) {
  skf_samples rule = {.points = new_matrix(count, 1, SKF_FLOAT64),
                      .weights = new_matrix(count, 1, SKF_FLOAT64)};
  for (int i = 0; i < count; i++) {
    skf_set(rule.points, i, 0, in_units(input, 2.0L * i / count - 1));
    skf_set(rule.weights, i, 0, 1.0 / count);
  }
  return rule;
}

TEST(every_family_is_orthonormal_under_gauss_quadrature) {
  for (const skf_input *input = every_law; input < every_law + LAW_COUNT; input++) {
    describe_case("%s", input->name);
    int degree = is_bounded(input) ? 100 : 40;
    skf_space space = space_of(input, 1, degree);
    skf_samples rule =
        input->law == SKF_LAW_PERIODIC ? even_rule(input, 201) : gauss_rule(input, degree + 1);
    skf_matrix a = basis_at(&space, rule.points, NULL);
    const double *values = a.data, *weights = rule.weights.data;
    double worst = 0;
    for (int64_t first = 0; first < a.cols; first++)
      for (int64_t second = 0; second <= first; second++) {
        double sum = 0;
        for (int64_t i = 0; i < a.rows; i++)
          sum += weights[i] * values[i + first * a.ld] * values[i + second * a.ld];
        if (!(fabs(sum - (first == second)) <= worst)) worst = fabs(sum - (first == second));
      }
    CHECK_AT_MOST(worst, 1e-12);
  }
}

static skf_matrix points_from_laws(const skf_space *space, int64_t count) {
  return design_of(space, count, (skf_points_options){.sampling = SKF_SAMPLING_INPUTS}).points;
}

static int32_t *indices_of(const skf_space *space) {
  int32_t *indices = new_matrix(count_terms(space), space->input_count, SKF_FLOAT32).data;
  CHECK_OK(skf_space_indices(context, space, indices));
  return indices;
}

TEST(index_sets_hold_exactly_their_members) {
  const skf_input inputs[] = {every_law[0], every_law[LAW_COUNT - 1], every_law[2]};
  for (skf_index_set set = 0; set < SKF_INDICES_CUSTOM; set++)
    for (int degree = 0; degree <= 7; degree++) {
      describe_case("%s, degree %d", skf_index_set_name(set), degree);
      skf_space space = space_of(inputs, 3, degree);
      space.index_set = set;
      int listed[8][15][8] = {0};
      const int32_t *index = indices_of(&space);
      for (int64_t left = count_terms(&space); left > 0; left--, index += 3)
        listed[index[0]][index[1]][index[2]]++;
      for (int code = 0; code < 8 * 15 * 8; code++) {
        int a = code % 8, b = (code / 8 % 15 + 1) / 2, c = code / 120;
        const int levels[] = {a + b + c, (a + 1) * (b + 1) * (c + 1) - 1,
                              (int)skf_max(a, skf_max(b, c))};
        if (!CHECK(listed[a][code / 8 % 15][c] == (levels[set] <= degree))) return;
      }
    }
}

/* Against products of the one-dimensional bases. */
static void check_products(const skf_space *space, skf_matrix points, const int32_t *orders) {
  skf_matrix got = basis_at(space, points, orders);
  skf_matrix wanted = new_matrix(got.rows, got.cols, SKF_FLOAT64);
  const int32_t *indices = indices_of(space);
  for (int64_t j = 0; j < space->input_count; j++) {
    skf_space line = space_of(space->inputs + j, 1, skf_max(space->degree, 5));
    skf_matrix column = converted(skf_col_range(points, j, 1), SKF_FLOAT64, SKF_COLUMN_MAJOR, 0);
    skf_matrix factors = basis_at(&line, column, orders ? orders + j : NULL);
    for (int64_t term = 0; term < got.cols; term++)
      for (int64_t i = 0; i < got.rows; i++)
        skf_set(wanted, i, term,
                (j ? creal(skf_get(wanted, i, term)) : 1) *
                    creal(skf_get(factors, i, indices[term * space->input_count + j])));
  }
  CHECK_AT_MOST(relative_error(got, wanted), 1e-13);
}

TEST_EVERY_LEVEL(terms_are_products_of_their_factors) {
  const int32_t orders[LAW_COUNT] = {0, 0, 1, 0, 2};
  const int32_t listed[] = {0, 3, 0, 0, 5, 0, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 1, 0, 4, 0, 4};
  skf_space space = space_of(every_law, LAW_COUNT, 3);
  skf_matrix points = points_from_laws(&space, 133);
  check_products(&space, points, NULL);
  check_products(&space, converted(points, SKF_FLOAT32, SKF_ROW_MAJOR, 3), orders);
  space.index_set = SKF_INDICES_CUSTOM;
  space.terms = 3;
  space.indices = listed;
  check_products(&space, converted(points, SKF_FLOAT64, SKF_ROW_MAJOR, 0), NULL);
}

TEST(a_hundred_inputs_work) {
  skf_space space = space_of(NULL, 100, 3);
  space.index_set = SKF_INDICES_HYPERBOLIC;
  CHECK(count_terms(&space) == 1 + 300 + 4950);
  check_products(&space, points_from_laws(&space, 3), NULL);
}

/* On a GPU this table does not fit in shared memory. */
TEST(the_highest_degree_matches_the_closed_form) {
  skf_input input = {.parameters = {-1, 1}, .law = SKF_LAW_ARCSINE};
  skf_space space = space_of(&input, 1, SKF_MOST_BASIS_DEGREE);
  skf_matrix points = points_from_laws(&space, 70), got = basis_at(&space, points, NULL);
  skf_matrix wanted = new_matrix(got.rows, got.cols, SKF_FLOAT64);
  for (int64_t i = 0; i < got.rows; i++)
    for (int k = 0; k < got.cols; k++)
      skf_set(wanted, i, k, k ? M_SQRT2 * cos(k * acos(creal(skf_get(points, i, 0)))) : 1);
  CHECK_AT_MOST(relative_error(got, wanted), 1e-11);
}

/* Each order is the slope of the one below. */
static void check_derivatives(const skf_space *space, int input, int most_order) {
  const double steps[LAW_COUNT] = {1e-3, 1e-8, 1e-5, 1e-5, 1e-3, 1e-5, 1e-4};
  int32_t orders[LAW_COUNT] = {0};
  skf_matrix points = points_from_laws(space, 9);
  double step = steps[space->inputs[input].law];
  for (int order = 1; order <= most_order; order++) {
    describe_case("%s, order %d", space->inputs[input].name, order);
    skf_matrix sides[2];
    for (int side = 0; side < 2; side++) {
      skf_matrix moved = converted(points, SKF_FLOAT64, SKF_COLUMN_MAJOR, 0);
      for (int64_t i = 0; i < points.rows; i++)
        skf_set(moved, i, input, skf_get(points, i, input) + (side ? step : -step));
      sides[side] = basis_at(space, moved, orders);
    }
    double *slopes = sides[1].data;
    for (int64_t at = 0; at < sides[1].rows * sides[1].cols; at++)
      slopes[at] = (slopes[at] - ((double *)sides[0].data)[at]) / (2 * step);
    orders[input] = order;
    CHECK_AT_MOST(relative_error(basis_at(space, points, orders), sides[1]), 1e-7);
  }
}

TEST_EVERY_LEVEL(derivatives_are_in_physical_units) {
  skf_space features = space_of(every_law, LAW_COUNT - 1, 0);
  features.kind = SKF_BASIS_FEATURES;
  features.terms = 12;
  for (int j = 0; j < LAW_COUNT; j++) {
    skf_space line = space_of(every_law + j, 1, 6);
    check_derivatives(&line, 0, SKF_MOST_DERIVATIVE);
    if (j < features.input_count) check_derivatives(&features, j, j == SKF_LAW_LOGNORMAL ? 1 : 2);
  }
}

TEST_EVERY_LEVEL(random_features_approach_their_gaussian_kernel) {
  skf_space space = space_of(every_law + SKF_LAW_NORMAL, 1, 0);
  space.kind = SKF_BASIS_FEATURES;
  space.terms = 20000;
  space.length_scale = 0.5;
  const double x[] = {-7, -6, -4.5, 0};
  skf_matrix a = basis_at(&space, listed_matrix(4, 1, x), NULL);
  skf_matrix kernel = product_of(a, skf_transposed(a));
  for (int i = 0; i < 4; i++) {
    double wanted = exp(-pow((x[i] - x[0]) / 2.5 / 0.5, 2) / 2);
    CHECK_AT_MOST(cabs(skf_get(kernel, 0, i) / 20000 - wanted), 0.03);
    CHECK_AT_MOST(cabs(skf_get(a, i, 0) - 1), 1e-15);
  }
}

static void check_refused(skf_space space, const char *words) {
  int64_t terms;
  CHECK_STATUS(skf_space_terms(context, &space, &terms), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE(words);
}

TEST(bad_spaces_and_points_are_named) {
  check_refused(space_of(NULL, 100, 5), "more terms than the limit of 1000000");
  check_refused(space_of(every_law, 3, 129), "normal input normal allows at most 128");
  check_refused(space_of(NULL, 0, 1), "0 inputs");
  check_refused(space_of(&(skf_input){"a", {2, 2}, SKF_LAW_UNIFORM, 0}, 1, 1), "a is uniform, so");
  check_refused(space_of(&(skf_input){"a", {0, -1}, SKF_LAW_NORMAL, 0}, 1, 1), "must be positive");
  check_refused(space_of((skf_input[]){every_law[0], every_law[0]}, 2, 1), "two inputs are named");
  skf_space space = space_of(NULL, 100, 1);
  space.index_set = SKF_INDICES_TENSOR;
  check_refused(space, "tensor index set of degree 1 in 100 inputs");
  space = space_of(every_law, 2, 1);
  space.index_set = SKF_INDICES_CUSTOM;
  space.terms = 3;
  space.indices = (int32_t[]){1, 2, 0, 0, 1, 2};
  check_refused(space, "of the indices are equal");

  space = space_of(every_law, 2, 1);
  skf_matrix points = placed(listed_matrix(2, 2, (double[]){500, 1e-3, 0, 5e-3}));
  skf_matrix values = new_matrix(2, 3, SKF_FLOAT64);
  CHECK_STATUS(skf_evaluate_basis(context, &space, &points, NULL, &values), SKF_INVALID_ARGUMENT);
  CHECK_MESSAGE("row 1 of the points has arcsine = 0.005, outside the range");
}
