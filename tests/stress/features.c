#include "stress/features.h"

#include "support/reference.h"
#include "support/sparse.h"

enum { COLS = 6, MEMBERS = 16, SIDE = 16, SHORT = 32 };

static skf_matrix a, b, short_a, spikes_seen, kspace;
static skf_csr sparse;

void prepare_features(int64_t rows) {
  a = random_matrix(rows, COLS, SKF_FLOAT64);
  b = random_matrix(rows, 1, SKF_FLOAT64);
  sparse = compressed(thin_matrix(rows, COLS, 2, SKF_FLOAT64), (csr_form){.on_host = true});
  short_a = random_matrix(SHORT, 2 * (int64_t)SHORT, SKF_FLOAT64);
  spikes_seen =
      matrix_product(skf_col_range(short_a, 5, 2), false, random_matrix(2, 1, SKF_FLOAT64));
  kspace = random_matrix(SIDE, SIDE, SKF_COMPLEX128);
  for (int64_t i = 0; i < (int64_t)SIDE * SIDE; i += 3) skf_set(kspace, i / SIDE, i % SIDE, 0);
}

static skf_matrix reals(double *values, int64_t rows, int64_t cols) {
  return skf_view(values, rows, cols, SKF_COLUMN_MAJOR, SKF_FLOAT64);
}

static skf_status solve_by(skf_context *ctx, skf_lstsq_options options, double *values) {
  skf_matrix x = reals(values, COLS, 1);
  options.size = sizeof options;
  return skf_lstsq(ctx, &a, &b, &options, &x, NULL);
}

static skf_status exact(skf_context *ctx, double *values) {
  return solve_by(ctx, (skf_lstsq_options){0}, values);
}

static skf_status checked_qr(skf_context *ctx, double *values) {
  return solve_by(ctx, (skf_lstsq_options){.method = SKF_METHOD_QR, .ridge = 1, .check = 1},
                  values);
}

static skf_status sampled(skf_context *ctx, double *values) {
  return solve_by(ctx, (skf_lstsq_options){.method = SKF_METHOD_SAMPLE, .count = 48}, values);
}

static skf_status wide(skf_context *ctx, double *values) {
  skf_matrix x = reals(values, short_a.cols, 1), rows = skf_row_range(short_a, 0, COLS);
  skf_matrix target = skf_row_range(b, 0, COLS);
  return skf_lstsq(ctx, &rows, &target, NULL, &x, NULL);
}

static skf_status batch(skf_context *ctx, double *values) {
  int64_t rows = a.rows / 64;
  skf_batch designs = skf_batch_strided(skf_part(a, 0, 0, 4 * rows, COLS), 4 * rows);
  skf_batch targets = skf_batch_strided(skf_row_range(b, 0, 4 * rows), 4 * rows);
  skf_batch x = skf_batch_columns(reals(values, COLS, MEMBERS));
  return skf_lstsq_batched(ctx, MEMBERS, &designs, &targets, NULL, &x, NULL);
}

static skf_status scores(skf_context *ctx, double *values) {
  skf_matrix sums = reals(values, 64, 1);
  return skf_scores(ctx, &a,
                    &(skf_scores_options){sizeof(skf_scores_options), .block_rows = a.rows / 64},
                    &sums, NULL);
}

static skf_status sketch(skf_context *ctx, double *values) {
  skf_matrix sa = reals(values, SHORT, COLS);
  return skf_sketch_apply(ctx, &(skf_sketch){sizeof(skf_sketch), .rows = SHORT}, &a, NULL, &sa);
}

static skf_status job(skf_context *ctx, double *values) {
  skf_job asked = {.size = sizeof asked,
                   .data = &(skf_job_data){.a = a, .b = b},
                   .design = {&(skf_group){.outcomes = a.rows, .count = 48}, 1},
                   .scoring = &(skf_scoring){SKF_SCORING_LEVERAGE},
                   .replicates = 4,
                   .x = reals(values, COLS, 1)};
  return skf_run_jobs(ctx, 1, &asked, &(skf_job_result){.size = sizeof(skf_job_result)});
}

static skf_status stream(skf_context *ctx, double *values) {
  skf_accumulator *accumulator = NULL;
  skf_matrix x = reals(values, COLS, 1);
  skf_status status = skf_accumulator_create(ctx, COLS, 1, SKF_FLOAT64, NULL, &accumulator);
  for (int block = 0; block < 2 && status == SKF_OK; block++)
    status = skf_accumulator_add(ctx, accumulator, &a, &b, NULL);
  if (status == SKF_OK) status = skf_accumulator_solve(ctx, accumulator, NULL, &x, NULL);
  skf_accumulator_destroy(accumulator);
  return status;
}

static skf_status solve_sparse(skf_context *ctx, skf_method method, double *values) {
  skf_matrix x = reals(values, COLS, 1);
  skf_lstsq_options options = {.size = sizeof options, .method = method};
  return skf_lstsq_sparse(ctx, &sparse, &b, &options, &x, NULL);
}

static skf_status factored(skf_context *ctx, double *values) {
  return solve_sparse(ctx, SKF_METHOD_EXACT, values);
}

static skf_status iterated(skf_context *ctx, double *values) {
  return solve_sparse(ctx, SKF_METHOD_LSMR, values);
}

/* More lengths than a context keeps plans for. */
static skf_status transforms(skf_context *ctx, double *values) {
  skf_status status = SKF_OK;
  for (int64_t length = 3; length < 40 && status == SKF_OK; length += 2) {
    skf_operator *op = NULL;
    skf_transform cosine = {.size = sizeof cosine, .shape = {length}, .kind = SKF_TRANSFORM_COSINE};
    skf_matrix x = skf_row_range(b, 0, length), y = reals(values, length, 1);
    status = skf_operator_transform(ctx, &cosine, &op);
    if (status == SKF_OK) status = skf_operator_apply(ctx, op, 0, &x, &y);
    skf_operator_destroy(op);
    values += length;
  }
  return status;
}

static skf_status recover_by(skf_context *ctx, skf_recover_options options, double *values) {
  skf_operator *op = NULL;
  skf_model model = {.size = sizeof model,
                     .kind = SKF_MODEL_SPARSE,
                     .dimension = short_a.cols,
                     .sparsity = options.l1 ? 0 : 2};
  skf_matrix x = reals(values, short_a.cols, 1);
  options.size = sizeof options;
  skf_status status = skf_operator_dense(ctx, &short_a, &op);
  if (status == SKF_OK) status = skf_recover(ctx, op, &spikes_seen, &model, &options, &x, NULL);
  skf_operator_destroy(op);
  return status;
}

static skf_status pursuit(skf_context *ctx, double *values) {
  return recover_by(ctx, (skf_recover_options){0}, values);
}

static skf_status l1(skf_context *ctx, double *values) {
  return recover_by(ctx, (skf_recover_options){.l1 = 1}, values);
}

static skf_status image(skf_context *ctx, double *values) {
  skf_matrix picture = skf_view(values, SIDE, SIDE, SKF_COLUMN_MAJOR, SKF_COMPLEX128);
  skf_image_options options = {.size = sizeof options, .tolerance = 0.1, .allow_zeros = 1};
  return skf_image(ctx, &kspace, &options, &picture, NULL);
}

static skf_status regression(skf_context *ctx, double *values) {
  const skf_column columns[] = {{.name = "x", .values = a.data, .step = 1},
                                {.name = "y", .values = b.data, .step = 1}};
  skf_table table = {columns, 2, a.rows};
  skf_regression_options options = {.size = sizeof options,
                                    .targets = &columns[1].name,
                                    .target_count = 1,
                                    .degree = 2,
                                    .errors = SKF_ERRORS_HC3};
  skf_regression *fit = NULL;
  skf_status status = skf_regress(ctx, &table, &options, &fit, NULL);
  if (status == SKF_OK)
    memcpy(values, skf_regression_summarise(fit)->targets->standard_errors, 3 * sizeof *values);
  skf_regression_destroy(fit);
  return status;
}

static skf_status surrogate(skf_context *ctx, double *values) {
  const skf_input inputs[] = {{"u", {0, 1}, .law = SKF_LAW_NORMAL},
                              {"v", {0, 1}, .law = SKF_LAW_NORMAL}};
  skf_space space = {.size = sizeof space, .input_count = 2, .inputs = inputs, .degree = 2};
  skf_samples samples = {.size = sizeof samples, .points = skf_col_range(a, 0, 2), .values = b};
  skf_matrix points = skf_row_range(samples.points, 0, SIDE), predicted = reals(values, SIDE, 1);
  skf_surrogate *fitted = NULL;
  skf_status status = skf_surrogate_fit(ctx, &space, &samples, NULL, &fitted);
  if (status == SKF_OK) status = skf_surrogate_predict(ctx, fitted, &points, 0, &predicted, NULL);
  skf_surrogate_destroy(fitted);
  return status;
}

const feature features[] = {{"exact", exact},        {"checked qr", checked_qr},
                            {"sampled", sampled},    {"wide", wide},
                            {"batch", batch},        {"scores", scores},
                            {"sketch", sketch},      {"job", job},
                            {"stream", stream},      {"sparse", factored},
                            {"lsmr", iterated},      {"transforms", transforms},
                            {"pursuit", pursuit},    {"l1", l1},
                            {"image", image},        {"regression", regression},
                            {"surrogate", surrogate}};
const int feature_count = sizeof features / sizeof *features;

skf_status run_feature(int index, skf_context *ctx, feature_result *result) {
  *result = (feature_result){0};
  return features[index].run(ctx, result->values);
}

double result_difference(const feature_result *got, const feature_result *wanted) {
  return relative_error(reals((double *)got->values, FEATURE_OUTPUTS, 1),
                        reals((double *)wanted->values, FEATURE_OUTPUTS, 1));
}
