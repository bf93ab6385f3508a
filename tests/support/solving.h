/* Calls skf_lstsq on the back end under test, from host matrices. */
#ifndef TEST_SOLVING_H
#define TEST_SOLVING_H

#include <sketchfit/iterative.h>
#include <sketchfit/sparse.h>

#include "support/harness.h"
#include "support/matrices.h"

typedef struct {
  skf_matrix a, b, weights;
  skf_lstsq_options options; /* its size, weights and standard errors are filled in */
  bool statistics;
  bool from_host; /* leave the data in host memory */
  /* If one of these is set, it is A, and `a` gives only its shape and dtype. */
  const skf_csr *sparse;
  const skf_operator *op;
  const skf_iterative_options *iterative;
} request;

/* The matrices are on the host. */
typedef struct {
  skf_status status;
  skf_matrix x, standard_errors;
  skf_lstsq_report report;
} answer;

answer solve_request(request asked);

/* Ways to steer small problems down the routes that large ones take. */
typedef enum {
  ROUTE_DEFAULT,
  ROUTE_LADDER,    /* no pilot */
  ROUTE_PILOT,     /* of max(300, 8 n) rows, given four times as many */
  ROUTE_QR_BLOCKS, /* method qr, in many blocks */
  ROUTE_HOST_DATA, /* in many blocks; on a GPU, across the bus */
  ROUTE_DEVICE_ALGEBRA,
  ROUTES
} route;

/* Tunes `context` and adjusts the request. */
void take_route(route way, request *asked);

/* How many random cases to try: fewer when emulated, and SKETCHFIT_EFFORT times more. */
int trial_count(int native, int emulated);

#endif
