/* Learns the whole solution of a parametric differential equation from a few hundred solves.
 *
 * On 0 < x < 1, -(a u')' = heat, with u(0) = u(1) = 0. The conductivity a has an uncertain value in
 * each third of the rod, and the heat is uncertain too. A sample is the vector of u at the nodes,
 * and the finite elements' mass matrix makes every norm that of a function. */
#include <math.h>
#include <sketchfit/surrogate.h>
#include <stdio.h>

enum { INPUTS = 4, NODES = 59, RUNS = 400, CHECKS = 200 };

static const double width = 1.0 / (NODES + 1);

static const skf_input inputs[INPUTS] = {
    {.name = "left", .law = SKF_LAW_UNIFORM, .parameters = {1, 3}},
    {.name = "middle", .law = SKF_LAW_LOGNORMAL, .parameters = {0, 0.2}},
    {.name = "right", .law = SKF_LAW_BETA, .parameters = {2, 2, 0.5, 1.5}},
    {.name = "heat", .law = SKF_LAW_NORMAL, .parameters = {10, 1}}};

/* The "expensive simulator": linear elements, and elimination down the three diagonals. */
static void simulate(const double point[INPUTS], double u[NODES]) {
  double ratios[NODES];
  for (int i = 0; i < NODES; i++) {
    double before = point[3 * i / (NODES + 1)], after = point[3 * (i + 1) / (NODES + 1)];
    double pivot = before + after - (i ? before * ratios[i - 1] : 0);
    ratios[i] = after / pivot;
    u[i] = (point[3] * width * width + (i ? before * u[i - 1] : 0)) / pivot;
  }
  for (int i = NODES - 2; i >= 0; i--) u[i] += ratios[i] * u[i + 1];
}

static skf_csr mass_matrix(void) {
  static int32_t offsets[NODES + 1], columns[3 * NODES];
  static double entries[3 * NODES];
  int32_t count = 0;
  for (int row = 0; row < NODES; offsets[++row] = count)
    for (int col = row ? row - 1 : 0; col <= row + 1 && col < NODES; col++) {
      columns[count] = col;
      entries[count++] = (col == row ? 4 : 1) * width / 6;
    }
  return (skf_csr){.offsets = offsets,
                   .columns = columns,
                   .values = entries,
                   .rows = NODES,
                   .cols = NODES,
                   .entries = count};
}

static skf_matrix by_rows(const void *data, int64_t rows, int64_t cols) {
  return skf_view(data, rows, cols, SKF_ROW_MAJOR, SKF_FLOAT64);
}

static double points[RUNS][INPUTS], weights[RUNS], solutions[RUNS][NODES];

static skf_status learn(skf_context *ctx, skf_space space, skf_surrogate **surrogate) {
  skf_samples samples = {.size = sizeof samples,
                         .points = by_rows(points, RUNS, INPUTS),
                         .values = by_rows(solutions, RUNS, NODES),
                         .weights = by_rows(weights, RUNS, 1)};
  skf_status status = skf_choose_points(ctx, &space, NULL, &samples.points, &samples.weights, NULL);
  if (status != SKF_OK) return status;
  for (int run = 0; run < RUNS; run++) simulate(points[run], solutions[run]);
  skf_csr mass = mass_matrix();
  skf_surrogate_options options = {
      .size = sizeof options, .auto_degree = 1, .most_degree = space.degree, .sparse_mass = &mass};
  return skf_surrogate_fit(ctx, &space, &samples, &options, surrogate);
}

/* The root mean square of the error's norm, at fresh points from the inputs' laws. */
static skf_status measure(skf_context *ctx, skf_space space, const skf_surrogate *surrogate,
                          double *error) {
  skf_points_options options = {.size = sizeof options, .seed = 1, .sampling = SKF_SAMPLING_INPUTS};
  skf_matrix fresh = by_rows(points, CHECKS, INPUTS), unused = by_rows(weights, CHECKS, 1);
  skf_matrix predicted = by_rows(solutions, CHECKS, NODES);
  skf_status status = skf_choose_points(ctx, &space, &options, &fresh, &unused, NULL);
  if (status == SKF_OK) status = skf_surrogate_predict(ctx, surrogate, &fresh, 0, &predicted, NULL);
  double sum = 0, u[NODES];
  for (int run = 0; status == SKF_OK && run < CHECKS; run++) {
    simulate(points[run], u);
    for (int i = 0; i < NODES; i++) sum += width * pow(u[i] - solutions[run][i], 2);
  }
  *error = sqrt(sum / CHECKS);
  return status;
}

static void print_summary(const skf_surrogate_summary *summary, double error) {
  const skf_output_summary *whole = &summary->whole;
  printf("%d runs gave degree %d, with %d terms and stability %.2f\n", RUNS, (int)summary->degree,
         (int)summary->terms, summary->stability);
  printf("norm of the mean %.4f, standard deviation %.4f\n", whole->mean[0], sqrt(whole->variance));
  printf("error %.1e by leaving one out, and %.1e at fresh points\n", whole->loo_error, error);
  for (int j = 0; j < INPUTS; j++)
    printf("  %-7s causes %4.1f%% of the variance alone, and %4.1f%% with others\n", inputs[j].name,
           100 * whole->sobol_first[j], 100 * whole->sobol_total[j]);
}

int main(void) {
  skf_space space = {.size = sizeof space, .input_count = INPUTS, .inputs = inputs, .degree = 5};
  skf_surrogate_summary summary = {.size = sizeof summary};
  skf_surrogate *surrogate = NULL;
  skf_context *ctx;
  double error = INFINITY;
  skf_status status = skf_context_create(NULL, &ctx);
  if (status == SKF_OK) status = learn(ctx, space, &surrogate);
  if (status == SKF_OK) status = skf_surrogate_describe(ctx, surrogate, &summary);
  if (status == SKF_OK) status = measure(ctx, space, surrogate, &error);
  if (status == SKF_OK)
    print_summary(&summary, error);
  else
    fprintf(stderr, "%s\n", skf_message(ctx));
  skf_surrogate_destroy(surrogate);
  skf_context_destroy(ctx);
  return !(error < 1e-3 && error < 2 * summary.whole.loo_error);
}
