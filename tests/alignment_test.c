/* A caller's complex data need be aligned only as its parts are, but a GPU faults on a misaligned
 * load of a whole entry. The emulator stops a vendor routine that is given such data, and the
 * sanitizer a kernel. */
#include <sketchfit/sketchfit.h>
#include <string.h>

#include "support/harness.h"
#include "support/matrices.h"

enum { A, B, X, VIEWS };

typedef skf_status call(skf_matrix *views);

static skf_status solve(skf_matrix *v) {
  return skf_lstsq(context, &v[A], &v[B], NULL, &v[X], NULL);
}

static skf_status sketch(skf_matrix *v) {
  skf_sketch signs = {.size = sizeof signs, .rows = v[X].rows};
  return skf_sketch_apply(context, &signs, &v[A], NULL, &v[X]);
}

static skf_batch batch_of(skf_matrix m) {
  return (skf_batch){m.data,          m.rows,          m.cols,           0,
                     skf_row_step(m), skf_col_step(m), .dtype = m.dtype, .memory = m.memory};
}

static skf_status solve_batch(skf_matrix *v) {
  skf_batch a = batch_of(v[A]), b = batch_of(v[B]), x = batch_of(v[X]);
  return skf_lstsq_batched(context, 1, &a, &b, NULL, &x, NULL);
}

static skf_status apply_and_destroy(skf_operator *op, skf_matrix *v) {
  skf_status status = skf_operator_apply(context, op, 1, &v[B], &v[X]);
  skf_operator_destroy(op);
  return status;
}

static skf_status apply_dense(skf_matrix *v) {
  skf_operator *op;
  SKF_TRY(skf_operator_dense(context, &v[A], &op));
  return apply_and_destroy(op, v);
}

static skf_status apply_diagonal(skf_matrix *v) {
  skf_operator *op;
  SKF_TRY(skf_operator_diagonal(context, &v[A], &op));
  return apply_and_destroy(op, v);
}

static skf_status apply_fourier(skf_matrix *v) {
  skf_operator *op;
  skf_transform transform = {.size = sizeof transform, .shape = {v[B].rows}};
  SKF_TRY(skf_operator_transform(context, &transform, &op));
  return apply_and_destroy(op, v);
}

static skf_status iterate(skf_matrix *v) {
  skf_operator *op;
  SKF_TRY(skf_operator_dense(context, &v[A], &op));
  skf_status status = skf_lstsq_operator(context, op, &v[B], NULL, NULL, &v[X], NULL);
  skf_operator_destroy(op);
  return status;
}

/* B is A's first column. */
static skf_status recover(skf_matrix *v) {
  skf_operator *op;
  skf_model model = {.size = sizeof model, .kind = SKF_MODEL_SPARSE, .sparsity = 1};
  skf_matrix b = skf_col_range(v[A], 0, 1);
  SKF_TRY(skf_operator_dense(context, &v[A], &op));
  skf_status status = skf_recover(context, op, &b, &model, NULL, &v[X], NULL);
  skf_operator_destroy(op);
  return status;
}

/* `form` within a buffer of real numbers, after `skipped` of them. */
static skf_matrix within(skf_matrix buffer, int skipped, skf_matrix form) {
  form.data = skf_address(buffer, skipped, 0);
  form.memory = buffer.memory;
  return form;
}

static skf_matrix answer(call *run, const skf_matrix *host, int skipped) {
  skf_matrix buffers[VIEWS], views[VIEWS];
  for (int i = 0; i < VIEWS; i++) {
    int64_t entries = host[i].rows * host[i].cols;
    skf_matrix buffer = new_matrix(2 * entries + skipped, 1, skf_real_dtype(host[i].dtype));
    memcpy(skf_address(buffer, skipped, 0), host[i].data, entries * skf_entry_bytes(host[i].dtype));
    buffers[i] = placed(buffer);
    views[i] = within(buffers[i], skipped, host[i]);
  }
  CHECK_OK(run(views));
  return within(fetched(buffers[X]), skipped, host[X]);
}

TEST(complex_data_may_start_between_entries) {
  static const struct {
    const char *name;
    call *run;
    int64_t shapes[VIEWS][2];
  } cases[] = {{"a tall solve", solve, {{700, 5}, {700, 2}, {5, 2}}},
               {"a wide solve", solve, {{4, 90}, {4, 1}, {90, 1}}},
               {"a batch", solve_batch, {{40, 5}, {40, 2}, {5, 2}}},
               {"a sketch", sketch, {{90, 3}, {1, 1}, {16, 3}}},
               {"a dense product", apply_dense, {{9, 5}, {9, 2}, {5, 2}}},
               {"a diagonal", apply_diagonal, {{9, 1}, {9, 1}, {9, 1}}},
               {"a transform", apply_fourier, {{1, 1}, {12, 1}, {12, 1}}},
               {"an iterative solve", iterate, {{20, 3}, {20, 1}, {3, 1}}},
               {"a recovery", recover, {{20, 30}, {1, 1}, {30, 1}}}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    for (int form = 0; form < 4; form++) {
      skf_dtype dtype = form % 2 ? SKF_COMPLEX64 : SKF_COMPLEX128;
      skf_layout layout = form / 2 ? SKF_ROW_MAJOR : SKF_COLUMN_MAJOR;
      if (cases[i].run == apply_fourier && backend == TEST_CPU) continue; /* FFTW is optional */
      describe_case("%s of %s, in layout %d", cases[i].name, skf_dtype_name(dtype), (int)layout);
      skf_matrix host[VIEWS];
      for (int view = 0; view < VIEWS; view++) {
        const int64_t *shape = cases[i].shapes[view];
        host[view] = converted(random_matrix(shape[0], shape[1], dtype), dtype, layout, 0);
      }
      CHECK_AT_MOST(relative_error(answer(cases[i].run, host, 1), answer(cases[i].run, host, 0)),
                    100 * skf_epsilon(dtype));
      free_matrices();
    }
}
