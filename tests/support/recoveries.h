/* Problems for the recovery tests, and a short way to solve them. Matrices are in host memory. */
#ifndef TEST_RECOVERIES_H
#define TEST_RECOVERIES_H

#include <sketchfit/recover.h>

#include "support/harness.h"
#include "support/reference.h"
#include "support/solving.h"

typedef struct {
  skf_status status;
  skf_recover_report report;
  skf_matrix x;
} recovered;

/* Both place the data on the back end under test, and set the structs' sizes. */
recovered recover_by(const skf_operator *a, int64_t cols, skf_matrix b, skf_model model,
                     skf_recover_options options);
recovered recover_dense(skf_matrix a, skf_matrix b, skf_model model, skf_recover_options options);

/* Whether x is within 1e-6 of the truth. A check fails unless the status says the same. */
bool is_recovered(recovered found, skf_matrix truth);

/* Fills `count` more blocks of `width` zero rows with +-1, or with normal numbers. */
void add_nonzeros(skf_matrix x, int64_t count, int64_t width, bool signs);

/* One column, or with `cols` several that share their nonzero rows. */
skf_matrix sparse_signal(int64_t rows, int64_t cols, int64_t nonzeros, skf_dtype dtype);

skf_matrix multiple_of(double factor, skf_matrix m);

/* Adds normal noise whose norm is this fraction of b's. */
skf_matrix with_noise(skf_matrix b, double fraction);

int64_t count_nonzeros(skf_matrix x);

#define SPARSE(count) ((skf_model){.kind = SKF_MODEL_SPARSE, .sparsity = (count)})
#define DEFAULTS ((skf_recover_options){0})

#endif
