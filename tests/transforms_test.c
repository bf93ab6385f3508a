/* The fast transforms against their definitions, on every back end. */
#include <stdlib.h>

#include "operator/transforms.h"
#include "support/harness.h"
#include "support/operators.h"

/* Entry (k, j) of a transform along one axis of length n. */
static double complex axis_entry(const skf_transform *t, int64_t n, int64_t k, int64_t j) {
  int64_t centre = t->centred ? n / 2 : 0;
  double root = sqrt((double)n);
  if (t->kind == SKF_TRANSFORM_HADAMARD) return (__builtin_parityll(k & j) ? -1 : 1) / root;
  if (t->kind == SKF_TRANSFORM_COSINE)
    return (k ? M_SQRT2 : 1) * cos(M_PI * (double)(k * (2 * j + 1) % (4 * n)) / (double)(2 * n)) /
           root;
  return cexp(-2 * M_PI * I * (double)((k - centre) * (j - centre) % n) / (double)n) / root;
}

static double complex grid_entry(const skf_transform *t, int64_t row, int64_t col) {
  double complex entry = 1;
  for (int axis = SKF_AXES - 1; axis >= 0; axis--) {
    int64_t n = skf_max(t->shape[axis], 1);
    entry *= axis_entry(t, n, row % n, col % n);
    row /= n;
    col /= n;
  }
  return entry;
}

static int64_t size_of(const skf_transform *t) {
  describe_case("kind %d, %ld x %ld x %ld, centred %d, %d taps", t->kind, (long)t->shape[0],
                (long)t->shape[1], (long)t->shape[2], t->centred, t->taps);
  return t->shape[0] * skf_max(t->shape[1], 1) * skf_max(t->shape[2], 1);
}

static void check_by_formula(skf_transform t) {
  int64_t size = size_of(&t);
  skf_matrix entries = new_matrix(size, size, SKF_COMPLEX128);
  for (int64_t i = 0; i < size * size; i++)
    skf_set(entries, i % size, i / size, grid_entry(&t, i % size, i / size));
  check_operator(new_transform(t), entries);
  free_matrices();
}

static const int64_t shapes[][SKF_AXES] = {{1},     {2},    {13},      {16}, {6, 5},
                                           {3, 10}, {7, 1}, {3, 4, 3}, {29}, {3, 2, 4}};
enum { SHAPES = sizeof shapes / sizeof *shapes };

static skf_transform shaped(int shape, skf_transform t) {
  memcpy(t.shape, shapes[shape], sizeof t.shape);
  return t;
}

TEST(fourier_plain_and_centred) {
  for (int i = 0; i < 2 * SHAPES; i++)
    check_by_formula(shaped(i / 2, (skf_transform){.centred = i % 2}));
}

TEST(cosine) {
  for (int i = 0; i < SHAPES; i++)
    check_by_formula(shaped(i, (skf_transform){.kind = SKF_TRANSFORM_COSINE}));
}

TEST(hadamard) {
  for (int64_t n = 1; n <= 8; n *= 2)
    check_by_formula((skf_transform){.shape = {n, n > 4 ? 4 : 0}, .kind = SKF_TRANSFORM_HADAMARD});
}

/* Long enough for several tasks, stages and threads: a few outputs by formula, and all by norm. */
TEST(large_transforms) {
  const int64_t side = backend == TEST_CPU ? 256 : 32;
  const skf_transform cases[] = {
      {.shape = {side * side}},
      {.shape = {side + 1, side - 6}, .centred = 1},
      {.shape = {side * side / 4 + 3}},
      {.shape = {(side - 5) * (side - 18)}},
      {.shape = {2 * (side + 1) * (side - 6)}, .kind = SKF_TRANSFORM_COSINE},
      {.shape = {side / 8 + 1, side / 8 - 1, side / 2 + 2}, .kind = SKF_TRANSFORM_COSINE},
      {.shape = {side * side / 2}, .kind = SKF_TRANSFORM_HADAMARD},
      {.shape = {side * side / 8, 3}, .kind = SKF_TRANSFORM_COSINE},
      {.shape = {side, side}, .kind = SKF_TRANSFORM_HADAMARD},
      {.shape = {3, side * side / 8 + 3}, .kind = SKF_TRANSFORM_WAVELET}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    int64_t size = size_of(&cases[i]);
    skf_operator *op = new_transform(cases[i]);
    skf_dtype dtype = i % 2 ? SKF_COMPLEX64 : SKF_COMPLEX128;
    if (cases[i].kind != SKF_TRANSFORM_FOURIER && i < 7) dtype = skf_real_dtype(dtype);
    skf_matrix x = random_matrix(size, 1, dtype);
    skf_matrix y = applied(op, false, x);
    double rounding = 32 * skf_epsilon(x.dtype);
    CHECK_AT_MOST(fabs(frobenius_norm(y) / frobenius_norm(x) - 1), rounding);
    CHECK_AT_MOST(relative_error(applied(op, true, y), x), rounding);
    for (int trial = 0; trial < 2 && cases[i].kind != SKF_TRANSFORM_WAVELET; trial++) {
      int64_t row = random_integer(0, size - 1);
      long double complex sum = 0;
      for (int64_t col = 0; col < size; col++)
        sum += grid_entry(&cases[i], row, col) * skf_get(x, col, 0);
      CHECK_AT_MOST(cabsl(skf_get(y, row, 0) - sum), rounding);
    }
    skf_operator_destroy(op);
    free_matrices();
  }
}

/* These conditions leave only Daubechies' filters, and reflections of their roots. */
TEST(filters_are_orthonormal_with_vanishing_moments) {
  for (int taps = 2; taps <= SKF_MOST_TAPS; taps += 2) {
    skf_filters f;
    CHECK(skf_daubechies_filters(taps, &f));
    for (int k = 0; k < taps / 2; k++) {
      double overlap = -(k == 0), moment = 0;
      for (int i = 0; i < taps; i++) {
        overlap += i + 2 * k < taps ? f.low[i] * f.low[i + 2 * k] : 0;
        moment += f.high[i] * pow((double)i / taps, k);
      }
      CHECK_AT_MOST(fabs(overlap) + fabs(moment), 1e-15);
    }
    if (taps == 4) CHECK_AT_MOST(fabs(f.low[0] - (1 + sqrt(3)) / sqrt(32)), 2e-16);
  }
}

/* One level on the line of n entries, `step` apart. */
static void split_line(const skf_filters *f, double *line, int64_t n, int64_t step) {
  double out[32] = {0};
  int64_t pairs = n / 2;
  for (int64_t k = 0; k < pairs; k++)
    for (int tap = 0; tap < f->taps; tap++) {
      out[k] += f->low[tap] * line[(2 * k + tap) % (2 * pairs) * step];
      out[n - pairs + k] += f->high[tap] * line[(2 * k + tap) % (2 * pairs) * step];
    }
  if (n % 2) out[pairs] = line[(n - 1) * step];
  for (int64_t k = 0; k < n; k++) line[k * step] = out[k];
}

static void plain_wavelets(const skf_transform *t, double *signal) {
  skf_filters f;
  skf_daubechies_filters(t->taps, &f);
  int64_t box[SKF_AXES] = {t->shape[0], skf_max(t->shape[1], 1), skf_max(t->shape[2], 1)};
  const int64_t steps[SKF_AXES] = {box[1] * box[2], box[2], 1};
  for (int level = 0; level < (t->levels ? t->levels : 5); level++) {
    for (int axis = 0; axis < SKF_AXES; axis++) {
      int next = (axis + 1) % SKF_AXES, last = (axis + 2) % SKF_AXES;
      for (int64_t i = 0; i < box[next] * box[last]; i++)
        split_line(&f, signal + i % box[next] * steps[next] + i / box[next] * steps[last],
                   box[axis], steps[axis]);
    }
    for (int axis = 0; axis < SKF_AXES; axis++) box[axis] -= box[axis] / 2;
  }
}

TEST(wavelets_of_any_shape) {
  for (int i = 0; i < (backend == TEST_CPU ? 4 : 1) * SHAPES; i++) {
    skf_transform t = shaped(i % SHAPES, (skf_transform){.kind = SKF_TRANSFORM_WAVELET,
                                                         .taps = 2 + 2 * ((i + i / SHAPES) % 4),
                                                         .levels = i % 3});
    int64_t size = size_of(&t);
    skf_matrix entries = zero_matrix(size, size, SKF_FLOAT64);
    for (int64_t col = 0; col < size; col++) {
      skf_set(entries, col, col, 1);
      plain_wavelets(&t, skf_address(entries, 0, col));
    }
    check_operator(new_transform(t), entries);
    free_matrices();
  }
}

/* For sides that the levels divide, the shrinkage is the mean over all shifts of thresholding in
 * the orthonormal basis. */
TEST(image_shrinkage_is_the_mean_over_shifts) {
  enum { ROWS = 8, COLS = 20, PIXELS = ROWS * COLS, SHIFTS = 4 };
  skf_shrinkage how = {ROWS, COLS, .levels = 2, .threshold = 0.8};
  skf_filters f;
  skf_daubechies_filters(4, &f);
  for (int tap = 0; tap < 4; tap++) {
    how.low[tap] = f.low[tap] * M_SQRT1_2;
    how.high[tap] = f.high[tap] * M_SQRT1_2;
  }
  skf_matrix x = converted(random_matrix(PIXELS, 1, SKF_COMPLEX64), SKF_COMPLEX128, 0, 0);
  skf_matrix shifted = new_matrix(PIXELS, SHIFTS * SHIFTS, x.dtype);
  int64_t sources[SHIFTS * SHIFTS][PIXELS];
  for (int s = 0; s < SHIFTS * SHIFTS; s++)
    for (int i = 0; i < PIXELS; i++) {
      sources[s][i] = (i / COLS + s / SHIFTS) % ROWS * COLS + (i + s % SHIFTS) % COLS;
      skf_set(shifted, i, s, skf_get(x, sources[s][i], 0));
    }
  skf_operator *op =
      new_transform((skf_transform){.shape = {ROWS, COLS}, SKF_TRANSFORM_WAVELET, .levels = 2});
  skf_matrix details = applied(op, false, shifted), mean = zero_matrix(PIXELS, 1, x.dtype);
  for (int s = 0; s < SHIFTS * SHIFTS; s++)
    for (int i = 0; i < PIXELS; i++) {
      double complex value = skf_get(details, i, s);
      if (i / COLS >= ROWS / SHIFTS || i % COLS >= COLS / SHIFTS)
        skf_set(details, i, s, value * fmax(1 - how.threshold / cabs(value), 0));
    }
  shifted = applied(op, true, details);
  for (int s = 0; s < SHIFTS * SHIFTS; s++)
    for (int i = 0; i < PIXELS; i++)
      *(double complex *)skf_address(mean, sources[s][i], 0) +=
          skf_get(shifted, i, s) / (SHIFTS * SHIFTS);
  for (skf_dtype dtype = SKF_COMPLEX128; dtype <= SKF_COMPLEX64; dtype++) {
    skf_matrix image = placed(converted(x, dtype, SKF_COLUMN_MAJOR, 0));
    CHECK_OK(SKF_TRANSFORMS(test_engine(), shrink_image, &how, image));
    CHECK_AT_MOST(relative_error(fetched(image), mean), 16 * skf_epsilon(dtype));
    /* With no threshold to speak of, any shape and depth gives the image back. */
    for (int64_t rows = 1; rows < 40; rows += 34) {
      skf_shrinkage slight = how;
      slight.rows = rows;
      slight.cols = 3;
      slight.levels = SKF_MOST_SHRINK_LEVELS;
      slight.threshold = 1e-16;
      skf_matrix odd = random_matrix(rows * 3, 1, dtype);
      image = placed(odd);
      CHECK_OK(SKF_TRANSFORMS(test_engine(), shrink_image, &slight, image));
      CHECK_AT_MOST(relative_error(fetched(image), odd), 16 * skf_epsilon(dtype));
    }
  }
  skf_operator_destroy(op);
}

TEST(bad_transforms_are_refused) {
  const struct {
    skf_transform transform;
    const char *words;
  } cases[] = {
      {{.shape = {0}}, "shape is 0, 0, 0"},
      {{.shape = {4, 0, 4}}, "shape is 4, 0, 4"},
      {{.shape = {4, -1}}, "shape is 4, -1, 0"},
      {{.shape = {INT64_MAX, INT64_MAX}}, "at most 2^48"},
      {{.shape = {12}, .kind = SKF_TRANSFORM_HADAMARD}, "powers of two, but a length is 12"},
      {{.shape = {8}, .kind = SKF_TRANSFORM_WAVELET, .taps = 3}, "taps, not 3"},
      {{.shape = {8}, .kind = SKF_TRANSFORM_COSINE, .centred = 1}, "only a Fourier"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    skf_transform transform = cases[i].transform;
    transform.size = sizeof transform;
    skf_operator *op;
    CHECK_STATUS(skf_operator_transform(context, &transform, &op), SKF_INVALID_ARGUMENT);
    CHECK_MESSAGE(cases[i].words);
  }
}

TEST(only_the_cpu_needs_the_fftw_module) {
  skf_operator *op = new_transform((skf_transform){.shape = {4}});
  skf_matrix x = random_matrix(4, 1, SKF_COMPLEX64), y = new_matrix(4, 1, SKF_COMPLEX64);
  setenv("SKETCHFIT_FFTW_MODULE", FFTW_MODULE ".absent", 1);
  CHECK_STATUS(skf_operator_apply(context, op, 0, &x, &y),
               backend == TEST_CPU ? SKF_NO_DEVICE : SKF_OK);
  if (backend == TEST_CPU) CHECK_MESSAGE("need the FFTW module");
  if (backend != TEST_CPU) {
    skf_context *automatic;
    CHECK_OK(skf_context_create(NULL, &automatic));
    CHECK_OK(skf_operator_apply(automatic, op, 0, &x, &y));
    skf_context_destroy(automatic);
  }
  setenv("SKETCHFIT_FFTW_MODULE", FFTW_MODULE, 1);
  skf_operator_destroy(op);
}
