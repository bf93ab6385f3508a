/* Regression on tables, against LAPACK on a design that is built here. */
#include <sketchfit/regression.h>
#include <stdlib.h>
#include <time.h>

#include "model/distributions.h"
#include "support/harness.h"
#include "support/reference.h"
#include "support/starve.h"

enum { X, G, H, W, Y, COLUMNS, TERMS = 9 };

static const char *const target[] = {"y"};
static const char *const groups[] = {"m", "z", "unused", "a"}, *const halves[] = {"right", "left"};

/* Hands out a table, `step` rows at a time, after a block with none. */
typedef struct {
  skf_matrix values;
  int64_t step, failing_index;
  int64_t shrinkage; /* rows lost after the first pass */
  int passes;
  skf_column columns[COLUMNS];
} blocks;

static int read_block(void *user, int64_t index, skf_table *block) {
  static const char *const names[] = {"x", "g", "h", "w", "y"};
  blocks *b = user;
  b->passes += !index;
  int64_t first = skf_max(index - 1, 0) * b->step;
  int64_t rows = b->values.rows - (b->passes > 1) * b->shrinkage;
  if (first >= rows) return 0;
  for (int j = 0; j < COLUMNS; j++)
    b->columns[j] = (skf_column){.name = names[j],
                                 .values = skf_address(b->values, first, j),
                                 .step = skf_row_step(b->values),
                                 .levels = j == G ? groups : halves,
                                 .level_count = j == G ? 4 : 2 * (j == H),
                                 .type = j == G || j == H ? SKF_CATEGORIES : SKF_NUMBERS};
  *block = (skf_table){b->columns, COLUMNS, index ? skf_min(b->step, rows - first) : 0};
  return index && index == b->failing_index;
}

static double at(skf_matrix m, int64_t row, int64_t col) { return creal(skf_get(m, row, col)); }

/* Both base levels come late, and x stays near 100 until halfway. No row is both z and right. */
static skf_matrix random_table(int64_t rows, skf_layout layout) {
  skf_matrix table = padded_matrix(rows, COLUMNS, SKF_FLOAT64, layout, 1);
  for (int64_t i = 0; i < rows; i++) {
    int64_t group = i >= rows - 12 ? 3 : i >= rows / 3 && i % 3 == 0;
    skf_set(table, i, X, 2 * i < rows ? 100 + random_uniform() : 50 * random_normal(SKF_FLOAT64));
    skf_set(table, i, G, (double)group);
    skf_set(table, i, H, group == 1 || (i > rows / 4 && i % 2));
    skf_set(table, i, W, i % 17 == 5 ? 0 : 1 + random_uniform());
    skf_set(table, i, Y, 10 + (double)group + random_normal(SKF_FLOAT64));
    if (i % 23 == 7 && group != 3) skf_set(table, i, random_integer(X, Y), NAN);
  }
  return table;
}

/* [1 x x^2 g=m g=z h=right g=m:h=right g=z:h=right y] with its weights. Returns the rows dropped.
 */
static int64_t write_design(skf_matrix table, skf_matrix design) {
  int64_t dropped = 0;
  for (int64_t i = 0; i < table.rows; i++) {
    double x = at(table, i, X), m = at(table, i, G) == 0, z = at(table, i, G) == 1;
    double right = at(table, i, H) == 0, sum = 0;
    const double row[TERMS] = {1, x, x * x, m, z, right, m * right, z * right, at(table, i, Y)};
    for (int j = 0; j < COLUMNS; j++) sum += at(table, i, j);
    dropped += isnan(sum) != 0;
    for (int j = 0; j < TERMS && !isnan(sum); j++)
      skf_set(design, i, j, sqrt(at(table, i, W)) * row[j]);
  }
  return dropped;
}

static skf_regression_options usual_options(void) {
  static const char *const factors[] = {"g", "h"};
  static const skf_interaction interaction = {factors, 2};
  return (skf_regression_options){.size = sizeof(skf_regression_options),
                                  .targets = target,
                                  .target_count = 1,
                                  .weights = "w",
                                  .interactions = &interaction,
                                  .interaction_count = 1,
                                  .degree = 2};
}

static skf_matrix as_vector(const double *values, int64_t count) {
  return skf_view(values, count, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
}

static void compare_with_lapack(int64_t rows, int64_t step, skf_layout layout) {
  enum { LIVE = TERMS - 2 };
  describe_case("%d rows, %d at a time", (int)rows, (int)step);
  blocks b = {.values = random_table(rows, layout), .step = step};
  skf_matrix design = zero_matrix(rows, TERMS, SKF_FLOAT64);
  int64_t dropped = write_design(b.values, design);
  skf_regression_options options = usual_options();
  options.check = 1;
  skf_lstsq_report report = {.size = sizeof report};
  skf_regression *fit;
  if (!CHECK_STATUS(skf_regress_blocks(context, read_block, &b, &options, &fit, &report),
                    SKF_RANK_DEFICIENT))
    return;
  const skf_regression_summary *s = skf_regression_summarise(fit);
  const skf_target_summary *y = s->targets;
  CHECK(s->term_count == LIVE + 1 && s->rank == LIVE && s->rows_dropped == dropped);
  CHECK(!strcmp(s->terms[LIVE], "g=z:h=right") && !s->determined[LIVE] && s->determined[LIVE - 1]);
  CHECK(y->coefficients[LIVE] == 0 && isnan(y->standard_errors[LIVE]));
  CHECK(report.reads == 1 && (report.device == SKF_DEVICE_CPU) == (backend == TEST_CPU));

  skf_matrix x = as_vector(y->coefficients, LIVE);
  verdict v =
      judge_solution(skf_col_range(design, 0, LIVE), skf_col_range(design, TERMS - 1, 1), x);
  CHECK_AT_MOST(relative_error(x, v.exact), 1e-11);
  CHECK_AT_MOST(fabs(y->residual_norm / v.residual - 1), 1e-12);
  for (int j = 0; j < LIVE; j++)
    CHECK_AT_MOST(fabs(y->standard_errors[j] / (y->residual_sd * at(v.deviations, j, 0)) - 1),
                  1e-11);
  skf_regression_destroy(fit);
}

TEST(late_levels_and_an_empty_cell_for_any_blocks) {
  const int64_t many = backend == TEST_EMULATED ? 3000 : 150000;
  compare_with_lapack(100, 100, SKF_COLUMN_MAJOR);
  compare_with_lapack(100, backend == TEST_EMULATED ? 30 : 1, SKF_ROW_MAJOR);
  compare_with_lapack(many, many / 3 + 1, SKF_ROW_MAJOR);
  if (backend == TEST_EMULATED) return;
  compare_with_lapack(many, many, SKF_COLUMN_MAJOR);
  for (int i = 0; i < 8; i++)
    compare_with_lapack(random_integer(100, 9000), random_integer(2, 3000), i % 2);
}

TEST(a_target_far_from_zero_keeps_its_digits) {
  enum { ROWS = 1000 };
  static double t[ROWS], y[ROWS];
  for (int i = 0; i < ROWS; i++) {
    t[i] = 1.7e15 + 6e7 * i;
    y[i] = 0x1p40 + i / 4.0 + (i % 4 % 3 ? -1 : 1);
  }
  const skf_column columns[] = {{.name = "t", .values = t}, {.name = "y", .values = y}};
  skf_regression_options options = {.size = sizeof options, .targets = target, .target_count = 1};
  skf_regression *fit;
  if (!CHECK_OK(skf_regress(context, &(skf_table){columns, 2, ROWS}, &options, &fit, NULL))) return;
  const skf_target_summary *found = skf_regression_summarise(fit)->targets;
  CHECK_AT_MOST(fabs(found->coefficients[1] * 2.4e8 - 1), 1e-13);
  CHECK_AT_MOST(fabs(found->residual_norm / sqrt(ROWS) - 1), 1e-12);
  CHECK_AT_MOST(fabs(found->standard_errors[0] / 3106.925909678 - 1), 1e-11);
  skf_regression_destroy(fit);
}

static void expect_refusal(blocks b, skf_status status, const char *words) {
  skf_regression_options options = usual_options();
  options.errors = SKF_ERRORS_HC1;
  skf_regression *fit;
  CHECK_STATUS(skf_regress_blocks(context, read_block, &b, &options, &fit, NULL), status);
  CHECK_MESSAGE(words);
  CHECK(!fit);
}

TEST(bad_tables_are_refused_with_their_place) {
  skf_matrix table = random_table(100, SKF_COLUMN_MAJOR);
  blocks sound = {.values = table, .step = 30};
  expect_refusal((blocks){.values = table, .step = 30, .failing_index = 2}, SKF_CALLBACK_FAILED,
                 "block 2");
  expect_refusal((blocks){.values = table, .step = 30, .shrinkage = 1}, SKF_INVALID_ARGUMENT,
                 "changed");
  skf_set(table, 95, G, 1.5);
  expect_refusal(sound, SKF_INVALID_ARGUMENT, "row 95 of \"g\" is not the index of a level");
  skf_set(table, 64, W, -1);
  expect_refusal(sound, SKF_INVALID_ARGUMENT, "row 64 of \"w\" is a negative weight");
  skf_set(table, 33, Y, INFINITY);
  expect_refusal(sound, SKF_NON_FINITE, "row 33 of \"y\" is infinite");
  CHECK_STATUS(skf_regress(context, NULL, NULL, NULL, NULL), SKF_INVALID_ARGUMENT);
}

static skf_status load_text(const char *text, skf_regression **fit) {
  skf_model_file *file;
  *fit = NULL;
  SKF_TRY(skf_model_file_parse(context, text, strlen(text), &file));
  skf_status status = skf_regression_from_file(context, file, fit);
  skf_model_file_destroy(file);
  return status;
}

static skf_status predict_bounds(const skf_regression *fit, blocks *b, skf_matrix upper) {
  skf_table table;
  read_block(b, 1, &table);
  skf_prediction_outputs outputs = {.size = sizeof outputs, .upper = &upper};
  return skf_regression_predict(context, fit, &table, &outputs, NULL);
}

/* Any one changed character gives a refusal, or a model that can be used. */
TEST(a_saved_model_is_exact_and_damage_is_harmless) {
  blocks b = {.values = random_table(100, SKF_ROW_MAJOR), .step = 100};
  skf_regression_options options = usual_options();
  options.errors = SKF_ERRORS_HC0;
  skf_regression *fit, *copy;
  skf_model_file *file;
  const char *text;
  skf_matrix before = new_matrix(100, 1, SKF_FLOAT64), after = new_matrix(100, 1, SKF_FLOAT64);
  if (!CHECK(skf_has_answer(skf_regress_blocks(context, read_block, &b, &options, &fit, NULL))) ||
      !CHECK_OK(skf_regression_to_file(context, fit, &file)) ||
      !CHECK_OK(skf_model_file_text(context, file, &text)) || !CHECK_OK(load_text(text, &copy)))
    return;
  CHECK_OK(predict_bounds(fit, &b, before));
  CHECK_OK(predict_bounds(copy, &b, after));
  CHECK(same_bytes(before, after) && at(after, 0, 0) > 10);
  skf_regression_destroy(copy);

  char *damaged = strdup(text);
  for (int trial = 0; damaged && trial < 400; trial++) {
    int64_t place = random_integer(0, trial % 2 ? 1100 : (int64_t)strlen(text) - 1);
    damaged[place] = "0123456789,-e\" "[random_integer(0, 14)];
    skf_status status = load_text(damaged, &copy);
    if (status == SKF_OK) status = predict_bounds(copy, &b, after);
    CHECK(status == SKF_OK || status == SKF_INVALID_ARGUMENT);
    skf_regression_destroy(copy);
    damaged[place] = text[place];
  }
  free(damaged);
  skf_model_file_destroy(file);
  skf_regression_destroy(fit);
}

TEST(distributions_match_closed_forms) {
  for (int power = -8; power <= 8; power++) {
    double t = pow(3, power), root = sqrt(2 + t * t);
    describe_case("t = %g", t);
    CHECK_AT_MOST(fabs(skf_t_tails(-t, 1) / (atan(1 / t) / M_PI_2) - 1), 1e-14);
    CHECK_AT_MOST(fabs(skf_t_tails(t, 2) * root * (root + t) / 2 - 1), 1e-14);
    if (t > 100) continue;
    for (int digits = 1; digits <= 9; digits += 4) {
      double df = pow(10, digits);
      CHECK_AT_MOST(fabs(skf_f_tail(t, 2, df) / exp(-df / 2 * log1p(2 * t / df)) - 1), 2e-9);
    }
    if (t < 30)
      CHECK_AT_MOST(fabs(skf_normal_quantile(erfc(t * M_SQRT1_2) / 2) + t), 1e-14 * (1 + t));
  }
  CHECK_AT_MOST(fabs(skf_t_width(0.95, 1) / tan(0.95 * M_PI_2) - 1), 1e-13);
  CHECK_AT_MOST(fabs(skf_t_width(0.95, 1e9) - skf_normal_quantile(0.975)), 1e-8);
  CHECK(skf_t_tails(INFINITY, 3) == 0 && skf_t_tails(0, 3) == 1 && isnan(skf_t_tails(1, 0)));
}

typedef struct {
  blocks table;
  skf_regression_options options;
  skf_matrix outputs;
} starved_fit;

/* Fits, saves, loads and predicts. */
static skf_status use_regression(skf_context *ctx, void *user) {
  starved_fit *s = user;
  skf_regression *fit = NULL, *loaded = NULL;
  skf_model_file *file = NULL, *parsed = NULL;
  const char *text;
  skf_table all = {s->table.columns, COLUMNS, 2};
  skf_prediction_outputs outputs = {.size = sizeof outputs, .standardised = &s->outputs};
  if (s->options.count)
    outputs = (skf_prediction_outputs){.size = sizeof outputs, .values = &s->outputs};
  skf_status status = skf_regress_blocks(ctx, read_block, &s->table, &s->options, &fit, NULL);
  if (skf_has_answer(status)) status = skf_regression_to_file(ctx, fit, &file);
  if (status == SKF_OK) status = skf_model_file_text(ctx, file, &text);
  if (status == SKF_OK) status = skf_model_file_parse(ctx, text, strlen(text), &parsed);
  if (status == SKF_OK) status = skf_regression_from_file(ctx, parsed, &loaded);
  if (status == SKF_OK) status = skf_regression_predict(ctx, loaded, &all, &outputs, NULL);
  skf_model_file_destroy(file);
  skf_model_file_destroy(parsed);
  skf_regression_destroy(fit);
  skf_regression_destroy(loaded);
  return status;
}

TEST(every_allocation_may_fail) {
  starved_fit s = {{.values = random_table(60, SKF_ROW_MAJOR), .step = 30},
                   usual_options(),
                   zero_matrix(2, 1, SKF_FLOAT64)};
  s.options.errors = SKF_ERRORS_HC2;
  check_allocation_failures(use_regression, &s);
  if (backend == TEST_EMULATED) return;
  s.options = (skf_regression_options){.size = sizeof s.options,
                                       .targets = target,
                                       .target_count = 1,
                                       .method = SKF_METHOD_SAMPLE,
                                       .count = 40};
  check_allocation_failures(use_regression, &s);
}

TEST(dates_match_the_c_library) {
  for (int trial = 0; trial < 2000; trial++) {
    time_t seconds = random_integer(-30000000000, 250000000000);
    char text[32];
    size_t length = strftime(text, sizeof text, "%FT%T", gmtime(&seconds));
    describe_case("%s", text);
    CHECK_AT_MOST(fabs(skf_parse_date(text, length) - (double)seconds / 86400), 1e-9);
    CHECK(skf_parse_date(text, 10) == floor((double)seconds / 86400));
  }
  static const char *const wrong[] = {"1900-02-29", "2024-04-31",     "2024-13-01",
                                      "2024-1-1",   "2024-01-01T",    "2024-01-01 24:01",
                                      "20240101",   "2024-01-01 1:00"};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
    CHECK(isnan(skf_parse_date(wrong[i], strlen(wrong[i]))));
  CHECK(skf_parse_date("1970-01-01T00:00:00.0-0600", 26) == 0.25);
}
