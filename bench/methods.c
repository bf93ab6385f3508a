#include "methods.h"

#include "devices/entries.h"
#include "sampling/sampling.h"

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const char *reason = (call);                                                                   \
    if (reason) return reason;                                                                     \
  } while (0)

static const char *ours_exact(bench_problem *problem) {
  return bench_solve(problem, (skf_lstsq_options){.method = SKF_METHOD_EXACT});
}

static const char *ours_qr(bench_problem *problem) {
  return bench_solve(problem, (skf_lstsq_options){.method = SKF_METHOD_QR});
}

static const char *read_matrix(const bench_device *device, const bench_group *group) {
  return device->read(group->resident.a);
}

static const char *read_once(const bench_device *device, const bench_group *group) {
  if (group->resident.weights.data) TRY(device->read(group->resident.weights));
  TRY(device->read(group->resident.a));
  return device->read(group->resident.b);
}

static const char *upload(const bench_device *device, const bench_group *group) {
  const bench_inputs *from = &group->given, *to = &group->resident;
  if (to->weights.data)
    TRY(device->transfer(to->weights.data, from->weights.data, bench_bytes(to->weights)));
  TRY(device->transfer(to->a.data, from->a.data, bench_bytes(to->a)));
  return device->transfer(to->b.data, from->b.data, bench_bytes(to->b));
}

/* The vendors' routines take no weights, so scaling the rows is part of their time. */
static const char *weigh(const bench_device *device, const bench_group *group, bench_stack *a,
                         bench_stack *b) {
  if (!group->roots.data) return NULL;
  bench_stack scaled_a = bench_placed_in(group->spare_a, *a);
  bench_stack scaled_b = bench_placed_in(group->spare_b, *b);
  TRY(device->scale_rows(group->roots, *a, scaled_a));
  TRY(device->scale_rows(group->roots, *b, scaled_b));
  *a = scaled_a;
  *b = scaled_b;
  return NULL;
}

/* Reads either layout in place. Row-major data gives the conjugate equations and answer. */
static const char *normal_equations(const bench_device *device, const bench_group *group,
                                    bool by_syrk) {
  bench_stack a = group->resident.a, b = group->resident.b;
  TRY(weigh(device, group, &a, &b));
  bench_form form = a.layout == SKF_ROW_MAJOR ? BENCH_RIGHT_ADJOINT : BENCH_LEFT_ADJOINT;
  a = bench_as_stored(a);
  TRY(by_syrk ? device->gram(form, a, group->gram) : device->multiply(form, a, a, 0, group->gram));
  TRY(device->multiply(form, a, bench_as_stored(b), 0, group->normal_x));
  return device->cholesky_solve(group->gram, group->normal_x);
}

static const char *normal_by_gemm(const bench_device *device, const bench_group *group) {
  return normal_equations(device, group, false);
}

static const char *normal_by_syrk(const bench_device *device, const bench_group *group) {
  return normal_equations(device, group, true);
}

static const char *copy_by_columns(const bench_device *device, bench_stack from, bench_stack to) {
  if (from.layout != to.layout && from.cols > 1) return device->rearrange(from, to);
  return device->transfer(to.data, from.data, bench_bytes(to));
}

/* QR overwrites its input and wants columns, so it gets a fresh column-major copy for nothing. */
static const char *copy_inputs(const bench_device *device, const bench_group *group) {
  TRY(copy_by_columns(device, group->resident.a, group->spare_a));
  return copy_by_columns(device, group->resident.b, group->spare_b);
}

static const char *weigh_copies(const bench_device *device, const bench_group *group) {
  bench_stack a = group->spare_a, b = group->spare_b;
  return weigh(device, group, &a, &b);
}

static const char *qr_factor(const bench_device *device, const bench_group *group) {
  TRY(weigh_copies(device, group));
  return device->qr_factor(group->spare_a);
}

static const char *qr_solve(const bench_device *device, const bench_group *group) {
  TRY(weigh_copies(device, group));
  return device->qr_solve(group->spare_a, group->spare_b);
}

static const char *dx_solve(const bench_device *device, const bench_group *group) {
  TRY(weigh_copies(device, group));
  return device->dx_solve(group->spare_a, group->spare_b);
}

#define ON_BOTH(work) (BENCH_ON_CPU(work) | BENCH_ON_GPU(work))

enum {
  APPROXIMATE = ON_BOTH(BENCH_SKETCH_SOLVE) | ON_BOTH(BENCH_SAMPLE_SOLVE),
  TALL = BENCH_CPU_TALL | BENCH_GPU_TALL,
  BATCH = BENCH_CPU_BATCH | BENCH_GPU_BATCH,
  FROM_HOST = BENCH_FROM_PINNED | BENCH_FROM_PAGEABLE
};

#define OURS(function) .answer = BENCH_IN_X, .solve = function
#define NORMAL(function) .when = BENCH_AS_PEER, .answer = BENCH_IN_NORMAL_X, .run = function
#define CHECKED(function, judge) .solve = (function), .check = (judge)
#define QR(function) .answer = BENCH_IN_SPARE_B, .prepare = copy_inputs, .run = function

const bench_method bench_methods[] = {
    {BENCH_OURS, "sketchfit", .kinds = TALL | FROM_HOST, OURS(ours_exact)},
    {BENCH_OURS, "sketchfit", .kinds = BATCH, OURS(bench_solve_batch)},
    {BENCH_OURS, "sketchfit", .kinds = APPROXIMATE, OURS(bench_forced_approximation)},
    {BENCH_OURS, "sketchfit", .kinds = ON_BOTH(BENCH_LEVERAGE),
     CHECKED(bench_our_leverage, bench_check_scores)},
    {BENCH_OURS, "sketchfit", .kinds = ON_BOTH(BENCH_SKETCH),
     CHECKED(bench_our_sketch, bench_check_sketch)},
    {BENCH_OURS, "sketchfit", .kinds = ON_BOTH(BENCH_DRAWS),
     CHECKED(bench_our_draws, bench_check_draws)},
    {BENCH_OURS, "sketchfit", .kinds = ON_BOTH(BENCH_JOBS),
     CHECKED(bench_our_jobs, bench_check_our_jobs)},
    {"sketchfit_exact", "exact solve", .kinds = APPROXIMATE, OURS(ours_exact)},
    {"sketchfit_unforced", "unforced", .kinds = APPROXIMATE, OURS(bench_unforced_approximation)},
    {"sketchfit_qr", "sketchfit qr", .kinds = TALL | FROM_HOST, BENCH_WITH_QR, OURS(ours_qr)},
    {"read", "one read", .kinds = TALL | BATCH | APPROXIMATE, .run = read_once},
    {"read", "one read", .kinds = ON_BOTH(BENCH_LEVERAGE) | ON_BOTH(BENCH_SKETCH),
     .run = read_matrix},
    {"copy", "pinned cudaMemcpy", .kinds = BENCH_FROM_PINNED, .run = upload},
    {"copy", "pageable cudaMemcpy", .kinds = BENCH_FROM_PAGEABLE, .run = upload},
    {"normal", "normal equations", "gemm", TALL | BATCH | APPROXIMATE, NORMAL(normal_by_gemm)},
    {"normal", "normal equations", "syrk", TALL | APPROXIMATE, NORMAL(normal_by_syrk)},
    {"geqrf", "Xgeqrf alone", .kinds = BENCH_GPU_TALL | BENCH_ON_GPU(BENCH_LEVERAGE), BENCH_AS_PEER,
     .prepare = copy_inputs, .run = qr_factor},
    {"qr", "LAPACK gels", .kinds = BENCH_CPU_TALL, BENCH_AS_PEER, QR(qr_solve)},
    {"qr", "cuSOLVER QR solve", .kinds = BENCH_GPU_TALL, BENCH_AS_PEER, QR(qr_solve)},
    {"qr", "LAPACK gels loop", .kinds = BENCH_CPU_BATCH, BENCH_AS_PEER, QR(qr_solve)},
    {"qr", "cuBLAS gelsBatched", .kinds = BENCH_GPU_BATCH, BENCH_AS_PEER, QR(qr_solve)},
    {"cusolverdx", "cuSolverDx gels", .kinds = BENCH_GPU_BATCH, BENCH_WITH_DX, QR(dx_solve)},
    {"qr", "LAPACK geqrf + orgqr", .kinds = BENCH_ON_CPU(BENCH_LEVERAGE), .prepare = copy_inputs,
     CHECKED(bench_lapack_leverage, bench_check_basis)},
    {"spmm", "CSR product", .kinds = BENCH_ON_CPU(BENCH_SKETCH),
     CHECKED(bench_sketch_by_rows, bench_check_sketch)},
    {"spmm", "cuSPARSE SpMM", "ALG1", BENCH_ON_GPU(BENCH_SKETCH),
     CHECKED(bench_sketch_by_columns, bench_check_sketch)},
    {"spmm", "cuSPARSE SpMM", "ALG2", BENCH_ON_GPU(BENCH_SKETCH),
     CHECKED(bench_sketch_by_rows, bench_check_sketch)},
    {"search", "scan and search", .kinds = BENCH_ON_CPU(BENCH_DRAWS),
     CHECKED(bench_scan_and_search, bench_check_draws)},
    {"search", "Thrust scan and search", .kinds = BENCH_ON_GPU(BENCH_DRAWS),
     CHECKED(bench_scan_and_search, bench_check_draws)},
    {"qr", "gather and gels loop", .kinds = BENCH_ON_CPU(BENCH_JOBS),
     CHECKED(bench_gather_and_solve, bench_check_gathered_jobs)},
    {"qr", "gather and gelsBatched", .kinds = BENCH_ON_GPU(BENCH_JOBS),
     CHECKED(bench_gather_and_solve, bench_check_gathered_jobs)},
    {0}};
