/* The scalars have the names that they have in Fong and Saunders's paper. u and v are left with
 * their lengths beta and alpha, which saves a sweep over each. */
#include "lstsq/lsmr.h"

#include "lstsq/algebra.h"

skf_status skf_open_lsmr(skf_scaled_system *system, bool adjoint, skf_lsmr *lsmr) {
  skf_engine *engine = system->engine;
  *lsmr = (skf_lsmr){.system = system, .adjoint = adjoint, .norm = 1};
  int64_t rows = adjoint ? system->cols : system->rows,
          cols = adjoint ? system->rows : system->cols;
  SKF_TRY(skf_new_block(engine, rows, 1, system->a.dtype, &lsmr->u));
  SKF_TRY(skf_new_block(engine, cols, 1, system->a.dtype, &lsmr->v));
  SKF_TRY(skf_new_block(engine, cols, 1, system->a.dtype, &lsmr->h));
  SKF_TRY(skf_new_block(engine, cols, 1, system->a.dtype, &lsmr->averaged));
  return skf_new_scalars(engine, 1, &lsmr->x_squares);
}

typedef struct {
  double alpha, beta;
  double alpha_bar, rho, theta;                                /* the first factorisation */
  double rho_bar, c_bar, s_bar, zeta, zeta_bar;                /* the second */
  double beta_dot, beta_dots, rho_dot, theta_tilde, tau_tilde; /* the third, for the residual */
  double residual;
  double column_squares, inverse_squares; /* of the inverse of the first factor */
  double averaging, step, turning;        /* the coefficients of the vectors' updates */
} recurrence;

static void track_residual(recurrence *r, double c, double s, double theta_bar, double old_zeta) {
  double beta_hat = c * r->beta_dots;
  r->beta_dots *= -s;
  double rho_tilde = hypot(r->rho_dot, theta_bar);
  double c_tilde = skf_over(r->rho_dot, rho_tilde), s_tilde = skf_over(theta_bar, rho_tilde);
  r->tau_tilde = skf_over(old_zeta - r->theta_tilde * r->tau_tilde, rho_tilde);
  r->theta_tilde = s_tilde * r->rho_bar;
  r->rho_dot = c_tilde * r->rho_bar;
  r->beta_dot = c_tilde * beta_hat - s_tilde * r->beta_dot;
  double tau_dot = skf_over(r->zeta - r->theta_tilde * r->tau_tilde, r->rho_dot);
  r->residual = hypot(r->beta_dot - tau_dot, r->beta_dots);
}

/* Takes in the new alpha and beta. */
static void rotate(recurrence *r) {
  double old_rhos = r->rho * r->rho_bar, old_zeta = r->zeta;
  r->rho = hypot(r->alpha_bar, r->beta);
  r->column_squares = skf_over(1 + r->theta * r->theta * r->column_squares, r->rho * r->rho);
  r->inverse_squares += r->column_squares;
  double c = skf_over(r->alpha_bar, r->rho), s = skf_over(r->beta, r->rho);
  r->theta = s * r->alpha;
  r->alpha_bar = c * r->alpha;

  double theta_bar = r->s_bar * r->rho;
  r->rho_bar = hypot(r->c_bar * r->rho, r->theta);
  r->c_bar = skf_over(r->c_bar * r->rho, r->rho_bar);
  r->s_bar = skf_over(r->theta, r->rho_bar);
  r->zeta = r->c_bar * r->zeta_bar;
  r->zeta_bar *= -r->s_bar;

  r->averaging = skf_over(theta_bar * r->rho, old_rhos);
  r->step = skf_over(r->zeta, r->rho * r->rho_bar);
  r->turning = skf_over(r->theta, r->rho);
  track_residual(r, c, s, theta_bar, old_zeta);
}

static skf_status bidiagonalise(skf_lsmr *lsmr, bool follows, recurrence *r) {
  double alpha = r->alpha;
  SKF_TRY(skf_bidiagonalise(lsmr->system, lsmr->adjoint, follows, lsmr->u, lsmr->v, &r->alpha,
                            &r->beta));
  lsmr->norm = fmax(lsmr->norm, hypot(alpha, r->beta));
  return SKF_OK;
}

static skf_status advance(const skf_lsmr *lsmr, const recurrence *r, skf_matrix x, double *length) {
  skf_engine *engine = lsmr->system->engine;
  SKF_TRY(skf_add_scaled(engine, 1, lsmr->h, -r->averaging, lsmr->averaged, lsmr->averaged));
  skf_sum moved = {{{.x = x, .factor = 1}, {.x = lsmr->averaged, .factor = r->step}}};
  SKF_TRY(SKF_VECTORS(engine, combine, &moved, x, lsmr->x_squares));
  SKF_TRY(skf_add_scaled(engine, skf_over(1, r->alpha), lsmr->v, -r->turning, lsmr->h, lsmr->h));
  SKF_TRY(skf_fetch_scalars(engine, lsmr->x_squares, 1, length));
  *length = sqrt(*length);
  return SKF_OK;
}

static void judge(skf_lsmr *lsmr, const recurrence *r, skf_lsmr_goal goal, double x_length,
                  skf_lsmr_result *result) {
  if (lsmr->condition > 0) lsmr->inverse_norm = lsmr->condition / lsmr->norm;
  double epsilon = skf_epsilon(lsmr->u.dtype) / (goal.thorough ? 8 : 1),
         gradient = fabs(r->zeta_bar);
  double length = fmax(goal.length, x_length), inverse = lsmr->inverse_norm;
  result->residual = r->residual;
  result->inverse_squares = r->inverse_squares;
  result->error = inverse * fmin(r->residual, inverse * gradient);
  bool orthogonal = goal.angle == 0 || gradient <= goal.angle * r->residual;
  result->stopped = (inverse > 0 && orthogonal && result->error <= goal.tolerance * length) ||
                    (result->iterations && x_length < goal.vanished) ||
                    r->residual <= 2 * epsilon * (lsmr->norm * length + goal.target) ||
                    gradient <= 8 * epsilon * lsmr->norm * r->residual;
}

skf_status skf_run_lsmr(skf_lsmr *lsmr, double residual, skf_lsmr_goal goal, skf_matrix x,
                        skf_lsmr_result *result) {
  const skf_matrix none = {0};
  skf_engine *engine = lsmr->system->engine;
  recurrence r = {.beta = residual,
                  .rho = 1,
                  .rho_bar = 1,
                  .c_bar = 1,
                  .beta_dots = residual,
                  .rho_dot = 1,
                  .residual = residual};
  SKF_TRY(skf_apply_system(lsmr->system, !lsmr->adjoint, skf_over(1, r.beta), lsmr->u, 0, none,
                           lsmr->v, &r.alpha));
  r.alpha_bar = r.alpha;
  r.zeta_bar = r.alpha * r.beta;
  SKF_TRY(skf_add_scaled(engine, skf_over(1, r.alpha), lsmr->v, 0, none, lsmr->h));
  SKF_TRY(skf_add_scaled(engine, 0, lsmr->v, 0, none, lsmr->averaged));
  *result = (skf_lsmr_result){0};
  for (double length = 0;; result->iterations++, lsmr->iterations_left--) {
    judge(lsmr, &r, goal, length, result);
    if (result->stopped) return SKF_OK;
    if (goal.pace > 0 && length > goal.vanished * pow(goal.pace, (double)lsmr->iterations_left))
      lsmr->iterations_left = 0;
    if (!lsmr->iterations_left) return SKF_OK;
    SKF_TRY(bidiagonalise(lsmr, result->iterations > 0, &r));
    rotate(&r);
    SKF_TRY(advance(lsmr, &r, x, &length));
  }
}
