/* Calls skf_lstsq_batched on the back end under test, from host matrices, and judges the answers.
 */
#ifndef TEST_BATCHES_H
#define TEST_BATCHES_H

#include "support/harness.h"
#include "support/matrices.h"

/* One member. Its weights have NULL data for none; then they must in all members of the batch. */
typedef struct {
  skf_matrix a, b, weights;
  double ridge;
} member_problem;

/* How the members are laid out. Only FORM_VIEWS takes members of different sizes. */
typedef enum {
  FORM_C_ORDER,
  FORM_FORTRAN_ORDER,
  FORM_STRIDED,  /* column-major, with gaps */
  FORM_POINTERS, /* row-major, with gaps, last member first */
  FORM_VIEWS,    /* both layouts in turn */
  FORMS
} batch_form;

typedef struct {
  const member_problem *members;
  int64_t count;
  batch_form form;
  bool from_host;                /* leave the data in host memory */
  bool shared_a, shared_weights; /* member 0's serve all */
  bool shared_b;
  bool plain; /* ask for X and statuses only, and no report */
  bool check;
  const skf_row_lists *lists; /* in host memory */
} batch_request;

/* The matrices are on the host. */
typedef struct {
  skf_status status;
  int32_t rank, minimum_norm;
  double condition;
  skf_matrix x, standard_errors, r, residual_norms;
} member_answer;

typedef struct {
  skf_status status;
  skf_batched_report report;
  member_answer *members;
} batch_answer;

/* Also checks that the inputs, and the gaps in the outputs, are left alone. */
batch_answer solve_members(batch_request asked);

/* Zeroed host memory that lasts as the test's matrices do. */
void *new_array(int64_t count, size_t size);

/* A copy in the back end's memory, of a multiple of 4 bytes. */
void *placed_array(const void *host, size_t bytes);

/* Normal entries, and with `weighted` weights from 0.1 to 2 of which about a tenth are 0. */
member_problem random_member(int64_t m, int64_t n, int64_t k, skf_dtype dtype, bool weighted);

skf_matrix low_rank_matrix(int64_t m, int64_t n, int64_t rank, skf_dtype dtype);

/* The most columns of A and B together that the batch kernels take. */
int64_t batch_width(skf_dtype dtype);

/* Holds every output to LAPACK's answer. The member's singular values must have a gap at the rank
 * tolerance, and if it is deficient or wide, its columns must be of like sizes. */
void check_member(const member_problem *problem, const member_answer *got);

/* check_member for each, after checking that the call gave an answer. */
void check_answers(const member_problem *members, int64_t count, batch_answer got);
void check_all(batch_request asked);

/* That it failed with this status, and has NaN for an answer. */
void check_failed_member(const member_answer *got, skf_status status);

bool same_answer(const member_answer *first, const member_answer *second);

#endif
