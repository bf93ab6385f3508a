/* Low rank, the caller's projection, unions, networks and tones. */
#include "support/recoveries.h"

/* A random core times a random factor on each side, flattened in C order. */
static skf_matrix low_rank(const skf_model *model, skf_dtype dtype) {
  int64_t count = 1;
  for (int64_t side = 0; side < model->parts; side++) count *= model->ranks[side];
  skf_matrix entries = random_matrix(count, 1, dtype);
  for (int64_t side = model->parts - 1; side >= 0; side--) {
    entries.ld = entries.rows = model->ranks[side];
    entries.cols = count / entries.rows;
    skf_matrix factor = orthonormal_basis(random_matrix(model->sizes[side], entries.rows, dtype));
    entries = converted(skf_transposed(matrix_product(factor, false, entries)), dtype,
                        SKF_COLUMN_MAJOR, 0);
    count = entries.rows * entries.cols;
  }
  return skf_view(entries.data, count, 1, SKF_COLUMN_MAJOR, dtype);
}

static skf_model low_rank_model(int64_t parts, const int64_t *sizes, const int64_t *ranks) {
  return (skf_model){.kind = SKF_MODEL_LOW_RANK, .parts = parts, .sizes = sizes, .ranks = ranks};
}

static int count_low_rank_hits(skf_model model, int64_t rows, skf_dtype dtype, int trials) {
  int hits = 0;
  for (int trial = 0; trial < trials; trial++) {
    skf_matrix x = multiple_of(1e-9, low_rank(&model, dtype)),
               a = random_matrix(rows, x.rows, dtype);
    hits += is_recovered(recover_dense(a, matrix_product(a, false, x), model, DEFAULTS), x);
    free_matrices();
  }
  return hits;
}

TEST(matrices_and_tensors_of_low_rank_are_recovered) {
  const int64_t twos[] = {2, 2, 2}, square[] = {30, 30}, cube[] = {10, 10, 10};
  const int64_t uneven[] = {4, 3, 5}, mixed[] = {2, 1, 2};
  int trials = trial_count(4, 0);
  CHECK_AT_MOST(0.8 * trials,
                count_low_rank_hits(low_rank_model(2, square, twos), 464, SKF_FLOAT64, trials));
  CHECK_AT_MOST(0.8 * trials,
                count_low_rank_hits(low_rank_model(3, cube, twos), 224, SKF_FLOAT64, trials));
  CHECK(count_low_rank_hits(low_rank_model(3, uneven, mixed), 55, SKF_COMPLEX128, 1));
}

TEST(a_matrix_is_completed_unless_a_row_is_unseen) {
  const int64_t sizes[] = {12, 9}, ranks[] = {1, 1};
  skf_model model = low_rank_model(2, sizes, ranks);
  skf_matrix x = low_rank(&model, SKF_FLOAT64);
  for (int64_t first = 0; first <= 9; first += 9) {
    int64_t indices[108], count = 0;
    skf_matrix b = new_matrix(108, 1, SKF_FLOAT64);
    for (int64_t at = first; at < 108; at++) {
      if (at % 4 == 0) continue;
      skf_set(b, count, 0, skf_get(x, at, 0));
      indices[count++] = at;
    }
    skf_operator *entries;
    CHECK_OK(skf_operator_entries(context, 108, count, indices, NULL, &entries));
    recovered found = recover_by(entries, 108, skf_row_range(b, 0, count), model, DEFAULTS);
    CHECK(is_recovered(found, x) == !first);
    CHECK(found.report.stop == (first ? SKF_RECOVER_AMBIGUOUS : SKF_RECOVER_EXACT));
    skf_operator_destroy(entries);
  }
}

TEST(one_unseen_row_of_many_shows_in_single_precision) {
  enum { ROWS = 400, COLS = 300, SIZE = ROWS * COLS };
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  const int64_t sizes[] = {ROWS, COLS}, ranks[] = {1, 1};
  skf_model model = low_rank_model(2, sizes, ranks);
  skf_matrix x = low_rank(&model, SKF_FLOAT64), b = new_matrix(SIZE, 1, SKF_FLOAT32);
  int64_t *indices = new_matrix(SIZE, 1, SKF_FLOAT64).data, count = 0;
  for (int64_t at = COLS; at < SIZE; at += random_integer(1, 3)) {
    skf_set(b, count, 0, skf_get(x, at, 0));
    indices[count++] = at;
  }
  skf_operator *entries;
  CHECK_OK(skf_operator_entries(context, SIZE, count, indices, NULL, &entries));
  CHECK(recover_by(entries, SIZE, skf_row_range(b, 0, count), model, DEFAULTS).report.stop ==
        SKF_RECOVER_AMBIGUOUS);
  skf_operator_destroy(entries);
}

TEST(completion_finds_small_singular_values_and_a_rank_below_the_models) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  const int64_t sizes[] = {40, 50}, ranks[] = {4, 4};
  skf_matrix left = random_matrix(50, 3, SKF_FLOAT64), b = new_matrix(2000, 1, SKF_FLOAT64);
  for (int64_t at = 0; at < 150; at++)
    skf_set(left, at % 50, at / 50,
            skf_get(left, at % 50, at / 50) * (at < 50    ? 1
                                               : at < 100 ? 0.03
                                                          : 1e-3));
  skf_matrix x = matrix_product(left, false, random_matrix(3, 40, SKF_FLOAT64));
  x = skf_view(x.data, 2000, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  int64_t indices[2000], count = 0;
  for (int64_t at = 0; at < 2000; at++) {
    if (random_integer(0, 1)) continue;
    skf_set(b, count, 0, skf_get(x, at, 0));
    indices[count++] = at;
  }
  skf_operator *entries;
  CHECK_OK(skf_operator_entries(context, 2000, count, indices, NULL, &entries));
  CHECK(is_recovered(recover_by(entries, 2000, skf_row_range(b, 0, count),
                                low_rank_model(2, sizes, ranks), DEFAULTS),
                     x));
  skf_operator_destroy(entries);
}

TEST(noise_is_told_from_a_rank_too_low) {
  if (backend == TEST_EMULATED) return skip_test("too slow to emulate");
  const int64_t sizes[] = {14, 12}, ranks[] = {2, 2}, ones[] = {1, 1};
  skf_model model = low_rank_model(2, sizes, ranks), small = low_rank_model(2, sizes, ones);
  skf_matrix a = random_matrix(160, 168, SKF_FLOAT64), x = low_rank(&model, a.dtype);
  recovered found =
      recover_dense(a, with_noise(matrix_product(a, false, x), 0.02), model, DEFAULTS);
  CHECK(found.report.stop == SKF_RECOVER_SETTLED && relative_error(found.x, x) < 0.03);
  skf_matrix faint = low_rank(&small, a.dtype);
  for (int64_t row = 0; row < 168; row++)
    skf_set(x, row, 0, skf_get(x, row, 0) + 0.02 * skf_get(faint, row, 0));
  CHECK(recover_dense(a, matrix_product(a, false, x), model, DEFAULTS).report.stop ==
        SKF_RECOVER_STALLED);
}

/* The box from 1000 to 2000, which does not hold zero and is not closed under scaling. */
static int clip(void *user, const skf_matrix *x, void *stream) {
  (void)stream;
  CHECK_STATUS(skf_context_set_stream(context, NULL), SKF_INVALID_ARGUMENT);
  double *entries = x->data;
  for (int64_t row = 0; row < x->rows; row++) entries[row] = fmin(fmax(entries[row], 1000), 2000);
  return *(int *)user;
}

TEST(the_callers_projection_works_in_the_callers_units) {
  skf_matrix a = random_matrix(32, 40, SKF_FLOAT64), x = new_matrix(40, 1, SKF_FLOAT64);
  for (int64_t row = 0; row < 40; row++) skf_set(x, row, 0, 1000 * random_integer(1, 2));
  skf_matrix b = matrix_product(a, false, x);
  int code = 0;
  skf_model model = {.kind = SKF_MODEL_PROJECTION};
  skf_recover_options options = {.project = clip, .user = &code};
  CHECK(is_recovered(recover_dense(a, b, model, options), x));
  /* Inside the box, other points fit as well. */
  for (int64_t row = 0; row < 40; row++) skf_set(x, row, 0, 1400 + 200 * random_uniform());
  CHECK(recover_dense(a, matrix_product(a, false, x), model, options).report.stop ==
        SKF_RECOVER_AMBIGUOUS);
  code = 7;
  CHECK_STATUS(recover_dense(a, b, model, options).status, SKF_CALLBACK_FAILED);
  CHECK_MESSAGE("projection callback returned 7");
}

TEST(the_members_of_a_batch_find_their_own_pieces) {
  enum { COUNT = 19, BAD = 2 };
  skf_matrix a = random_matrix(10, 15, SKF_FLOAT64), vectors = random_matrix(15, 6, a.dtype);
  skf_matrix mix = zero_matrix(6, COUNT, a.dtype);
  for (int64_t at = 0; at < COUNT; at++)
    add_nonzeros(skf_part(mix, at % 3 * 2, at, 2, 1), 2, 1, false);
  skf_matrix x = matrix_product(vectors, false, mix), b = matrix_product(a, false, x);
  skf_set(b, 4, BAD, NAN);
  skf_model model = {.kind = SKF_MODEL_UNION, .pieces = 3, .vectors = &vectors};
  recovered found = recover_dense(a, b, model, DEFAULTS);
  CHECK(found.report.failed == 1 && found.report.first_failed == BAD);
  for (int64_t at = 0; at < COUNT; at++)
    if (at != BAD)
      CHECK_AT_MOST(relative_error(skf_col_range(found.x, at, 1), skf_col_range(x, at, 1)), 1e-13);
}

TEST(a_union_finds_its_piece) {
  for (int trial = 0; trial < trial_count(20, 2); trial++) {
    skf_dtype dtype = trial % 2 ? SKF_COMPLEX128 : SKF_FLOAT64;
    int64_t piece = random_integer(0, 29);
    skf_matrix bases = random_matrix(60, 30 * 4, dtype), vectors = placed(bases);
    skf_matrix x =
        matrix_product(skf_col_range(bases, 4 * piece, 4), false, random_matrix(4, 1, dtype));
    skf_matrix a = random_matrix(8, 60, dtype), index = new_matrix(1, 1, SKF_FLOAT32);
    skf_model model = {.kind = SKF_MODEL_UNION, .pieces = 30, .vectors = &vectors};
    skf_matrix b = matrix_product(a, false, x);
    CHECK(is_recovered(recover_dense(a, b, model, (skf_recover_options){.parameters = &index}), x));
    CHECK(skf_get(index, 0, 0) == piece);
    /* With as many rows as dimensions, every piece fits. */
    recovered found =
        recover_dense(skf_row_range(a, 0, 4), skf_row_range(b, 0, 4), model, DEFAULTS);
    CHECK(found.report.stop == SKF_RECOVER_AMBIGUOUS);
    free_matrices();
  }
}

static double activated(skf_activation activation, double value) {
  switch (activation) {
  case SKF_ACTIVATION_RELU: return fmax(value, 0);
  case SKF_ACTIVATION_LEAKY_RELU: return fmax(value, 0.2 * value);
  case SKF_ACTIVATION_TANH: return tanh(value);
  case SKF_ACTIVATION_SIGMOID: return 0.5 + tanh(value / 2) / 2;
  default: return value;
  }
}

static skf_matrix through_two_layers(const skf_layer *layers, skf_matrix values) {
  for (const skf_layer *layer = layers; layer < layers + 2; layer++) {
    values = matrix_product(layer->weights, false, values);
    for (int64_t row = 0; row < values.rows; row++) {
      double bias = layer->bias.data ? creal(skf_get(layer->bias, row, 0)) : 0;
      skf_set(values, row, 0, activated(layer->activation, creal(skf_get(values, row, 0)) + bias));
    }
  }
  return values;
}

static int generate(void *user, const skf_matrix *latent, const skf_matrix *output,
                    const skf_matrix *jacobian, void *stream) {
  (void)stream;
  memcpy(output->data, through_two_layers(user, *latent).data, output->rows * sizeof(double));
  return jacobian ? 3 : 0;
}

TEST(the_range_of_a_network_is_recovered) {
  const skf_model model = {.kind = SKF_MODEL_NETWORK};
  int trials = trial_count(20, 1), hits = 0;
  for (int trial = 0; trial < trials; trial++) {
    skf_layer layers[] = {{random_matrix(40, 5, SKF_FLOAT64), .activation = SKF_ACTIVATION_RELU},
                          {.weights = random_matrix(256, 40, SKF_FLOAT64)}};
    skf_network network = {sizeof network, .layer_count = 2, .layers = layers};
    skf_matrix a = random_matrix(30, 256, SKF_FLOAT64);
    skf_matrix x = through_two_layers(layers, random_matrix(5, 1, SKF_FLOAT64));
    hits += is_recovered(recover_dense(a, matrix_product(a, false, x), model,
                                       (skf_recover_options){.network = &network}),
                         x);
    free_matrices();
  }
  CHECK_AT_MOST(0.8 * trials, hits);
}

/* Twenty rows that say no more than two leave a curve of latent vectors that fit. */
TEST(a_network_seen_through_dependent_rows_is_not_recovered) {
  skf_layer layers[] = {{random_matrix(12, 3, SKF_FLOAT64), .activation = SKF_ACTIVATION_RELU},
                        {.weights = random_matrix(30, 12, SKF_FLOAT64)}};
  skf_network network = {sizeof network, .layer_count = 2, .layers = layers};
  skf_matrix a =
      matrix_product(random_matrix(20, 2, SKF_FLOAT64), false, random_matrix(2, 30, SKF_FLOAT64));
  skf_matrix x = through_two_layers(layers, random_matrix(3, 1, SKF_FLOAT64));
  for (int noisy = 0; noisy < (backend == TEST_EMULATED ? 1 : 2); noisy++) {
    recovered found = recover_dense(a, with_noise(matrix_product(a, false, x), noisy * 1e-3),
                                    (skf_model){.kind = SKF_MODEL_NETWORK},
                                    (skf_recover_options){.network = &network});
    CHECK(found.report.stop == (noisy ? SKF_RECOVER_STALLED : SKF_RECOVER_AMBIGUOUS));
  }
}

TEST(every_activation_and_a_callback_give_the_latent_vector) {
  const skf_model model = {.kind = SKF_MODEL_NETWORK};
  for (skf_activation kind = SKF_ACTIVATION_LEAKY_RELU; kind <= SKF_ACTIVATION_SIGMOID; kind++) {
    skf_layer layers[] = {
        {random_matrix(9, 2, SKF_FLOAT32), random_matrix(9, 1, SKF_FLOAT64), kind, 0},
        {random_matrix(20, 9, SKF_FLOAT64), random_matrix(20, 1, SKF_FLOAT64), kind, 0}};
    skf_matrix latent = random_matrix(2, 1, SKF_FLOAT64), found = new_matrix(2, 1, SKF_FLOAT64);
    skf_matrix a = random_matrix(10, 20, SKF_COMPLEX128);
    skf_matrix x = converted(through_two_layers(layers, latent), a.dtype, SKF_COLUMN_MAJOR, 0);
    skf_matrix b = matrix_product(a, false, x);
    skf_network network = {sizeof network, .layer_count = 2, .layers = layers};
    skf_recover_options options = {.network = &network, .parameters = &found};
    CHECK(is_recovered(recover_dense(a, b, model, options), x));
    CHECK_AT_MOST(relative_error(found, latent), 1e-6);
    network = (skf_network){sizeof network, .generate = generate, .user = layers, .latent = 2,
                            .differences = 1};
    CHECK(is_recovered(recover_dense(a, b, model, options), x));
    network.differences = 0;
    CHECK_STATUS(recover_dense(a, b, model, options).status, SKF_CALLBACK_FAILED);
  }
}

/* A network that moves only four entries needs samples only of those. */
TEST(a_networks_differences_give_its_sampling_distribution) {
  skf_layer layer = {zero_matrix(10, 2, SKF_FLOAT64), random_matrix(10, 1, SKF_FLOAT64),
                     SKF_ACTIVATION_TANH, 0};
  skf_matrix identity = zero_matrix(10, 10, SKF_FLOAT64), best = new_matrix(10, 1, SKF_FLOAT64);
  for (int64_t at = 0; at < 10; at++) skf_set(identity, at, at, 1);
  for (int64_t at = 0; at < 4; at++) skf_set(layer.weights, at, at % 2, 1);
  skf_network network = {sizeof network, .layer_count = 1, .layers = &layer};
  skf_matrix vectors = placed(new_matrix(10, 20, SKF_FLOAT64));
  CHECK_OK(skf_network_differences(context, &network, 1, &vectors));
  skf_model model = {sizeof model, SKF_MODEL_NETWORK, .dimension = 2, .vectors = &vectors};
  skf_plan plan = {.size = sizeof plan};
  skf_plan_options options = {sizeof options, .best = &best};
  CHECK_OK(skf_plan_design(context, &model, &identity, NULL, &options, &plan));
  for (int64_t at = 0; at < 10; at++)
    CHECK(at < 4 ? creal(skf_get(best, at, 0)) > 0.1
                 : fabs(creal(skf_get(best, at, 0)) - 0.01) < 1e-12);
}

static skf_matrix sum_of_tones(skf_matrix points, const double *frequencies, int count) {
  skf_matrix x = zero_matrix(points.rows, 1, SKF_COMPLEX128);
  for (int64_t row = 0; row < points.rows; row++)
    for (int at = 0; at < count; at++)
      skf_set(x, row, 0, skf_get(x, row, 0) + cexp(I * frequencies[at] * skf_get(points, row, 0)));
  return x;
}

TEST(four_tones_come_from_forty_points) {
  const double frequencies[] = {-71.3, -20.7, 5.2, 48.9};
  int trials = trial_count(20, 1), hits = 0;
  for (int trial = 0; trial < trials; trial++) {
    skf_matrix points = new_matrix(40, 1, SKF_FLOAT64), a = zero_matrix(40, 40, SKF_FLOAT64);
    for (int64_t row = 0; row < 40; row++) {
      double angle = M_PI * random_uniform();
      skf_set(points, row, 0, cos(angle));
      skf_set(a, row, row, sqrt(sin(angle)));
    }
    skf_matrix x = sum_of_tones(points, frequencies, 4), found = new_matrix(8, 1, SKF_COMPLEX128);
    skf_recover_options options = {.points = &points,
                                   .lowest_frequency = -100,
                                   .highest_frequency = 100,
                                   .parameters = &found};
    skf_matrix b = matrix_product(converted(a, x.dtype, a.layout, 0), false, x);
    hits +=
        is_recovered(
            recover_dense(a, b, (skf_model){.kind = SKF_MODEL_TONES, .sparsity = 4}, options), x) &&
        relative_error(skf_row_range(found, 0, 4), listed_matrix(4, 1, frequencies)) < 1e-6;
    free_matrices();
  }
  CHECK_AT_MOST(0.8 * trials, hits);
}

/* At steps of 0.1, frequencies 62.8 apart give the same samples. */
TEST(a_tone_with_an_alias_in_the_range_is_ambiguous) {
  skf_matrix points = new_matrix(20, 1, SKF_FLOAT64);
  for (int64_t row = 0; row < 20; row++) skf_set(points, row, 0, 3 + 0.1 * (double)(7 * row % 23));
  skf_matrix x = sum_of_tones(points, &(double){5}, 1);
  skf_model model = {.kind = SKF_MODEL_TONES, .sparsity = 1};
  skf_recover_options options = {
      .points = &points, .lowest_frequency = -50, .highest_frequency = 60};
  CHECK(is_recovered(recover_by(NULL, 20, x, model, options), x));
  options.highest_frequency = 70;
  CHECK(recover_by(NULL, 20, x, model, options).report.stop == SKF_RECOVER_AMBIGUOUS);
}

TEST(tones_keep_their_units_and_are_told_from_noise) {
  const double frequencies[] = {0.021, 0.075};
  skf_matrix points = new_matrix(50, 1, SKF_FLOAT64), found = new_matrix(6, 1, SKF_COMPLEX128);
  for (int64_t row = 0; row < 50; row++) skf_set(points, row, 0, 5000 + 1000 * random_uniform());
  skf_matrix x = multiple_of(1e-7, sum_of_tones(points, frequencies, 2));
  skf_model model = {.kind = SKF_MODEL_TONES, .sparsity = 3};
  skf_recover_options options = {.points = &points, .highest_frequency = 0.1, .parameters = &found};
  CHECK(is_recovered(recover_by(NULL, 50, x, model, options), x));
  for (int at = 0; at < 2; at++) {
    CHECK_AT_MOST(cabs(skf_get(found, at, 0) / frequencies[at] - 1), 1e-9);
    CHECK_AT_MOST(cabs(skf_get(found, 3 + at, 0) / 1e-7 - 1), 1e-7);
  }
  CHECK(isnan(creal(skf_get(found, 2, 0))) && skf_get(found, 5, 0) == 0);
  options.parameters = NULL;
  model.sparsity = 2;
  CHECK(recover_by(NULL, 50, with_noise(x, 0.1), model, options).report.stop ==
        SKF_RECOVER_SETTLED);
  model.sparsity = 1;
  CHECK(recover_by(NULL, 50, x, model, options).report.stop == SKF_RECOVER_STALLED);
}
