/* Decides whether a fit is a recovery. A small residual counts only if chance cannot explain it. */
#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "jobs/plan.h"
#include "recover/problem.h"

const char *skf_recover_stop_name(skf_recover_stop stop) {
  static const char *const names[] = {"exact",     "within_noise", "settled", "optimal",
                                      "ambiguous", "stalled",      "limit",   "non_finite"};
  return (unsigned)stop <= SKF_RECOVER_NON_FINITE ? names[stop] : "unknown";
}

/* The squared fraction of a random direction that lies outside one subspace has a beta law. This is
 * Chernoff's bound on its tail, with a union bound over the subspaces, at a chance of 1%. */
static double excess_over_chance(double measurements, skf_freedom freedom, double left) {
  double usual = 1 - freedom.dimension / measurements, divergence = usual * log(usual / left);
  if (usual < 1) divergence += (1 - usual) * log((1 - usual) / (1 - left));
  return divergence - 2 * (freedom.log_pieces + log(100)) / measurements;
}

bool skf_beats_chance(double measurements, skf_freedom freedom, double fraction) {
  double left = fraction * fraction;
  return left < 1 - freedom.dimension / measurements &&
         excess_over_chance(measurements, freedom, left) >= 0;
}

/* The largest fraction that beats chance, from below, by Newton's method on its logarithm. */
static double chance_level(double measurements, skf_freedom freedom) {
  const double usual = 1 - freedom.dimension / measurements;
  double left = DBL_EPSILON * DBL_EPSILON;
  if (!skf_beats_chance(measurements, freedom, DBL_EPSILON)) return 0;
  for (double step = 1; step > 1e-3;) {
    step = excess_over_chance(measurements, freedom, left) * (1 - left) / (usual - left);
    if (usual == 1) return fmin(sqrt(left * exp(step)), 1);
    left *= exp(step);
  }
  return sqrt(left);
}

skf_evidence skf_first_evidence(const skf_recovery *self, skf_freedom freedom) {
  double measurements = (double)(self->measurements * skf_parts(self->map->dtype));
  return (skf_evidence){.freedom = freedom, .measurements = measurements, .decoy = 1};
}

/* The planner's count leaves room for unlucky draws, which the other evidence would reveal. */
skf_status skf_find_scarcity(const skf_recovery *self, const skf_model *model, bool *scarce) {
  skf_plan plan;
  SKF_TRY(skf_count_samples(self->ctx, model, &(skf_plan_options){0}, &plan));
  *scarce = 3 * self->measurements < 2 * skf_min(plan.practical, self->map->cols);
  return SKF_OK;
}

/* Whether the fit would still tell, were its residual `margin` times as large. For generic
 * measurements, the relative error of x is then below about 1 / margin. */
static bool is_convincing(const skf_recovery *self, const skf_case *member,
                          const skf_evidence *evidence, double margin) {
  if (evidence->ambiguous) return false;
  double unknowns = (double)(self->map->cols * skf_parts(self->map->dtype));
  /* A class that is the whole space is determined by as many measurements. */
  bool whole = evidence->freedom.dimension == unknowns && evidence->measurements >= unknowns;
  double fraction = margin * fmax(member->residual / member->norm, DBL_EPSILON);
  if (whole && skf_fits_exactly(self, member, member->residual)) return true;
  return (whole || fraction <= evidence->decoy) &&
         skf_beats_chance(evidence->measurements, evidence->freedom, fraction);
}

/* The residual may all be the trace of a part of x that the fit lacks. The fit can hide no more of
 * that trace than it can of any other vector. */
static double estimate_error(const skf_case *member, const skf_evidence *evidence) {
  if (member->norm == 0) return member->residual == 0 ? 0 : NAN;
  double level = fmin(chance_level(evidence->measurements, evidence->freedom), evidence->decoy);
  if (evidence->ambiguous || level == 0) return NAN;
  return fmax(member->residual / member->norm, DBL_EPSILON) / level;
}

skf_recover_stop skf_judge(const skf_recovery *self, const skf_case *member,
                           const skf_evidence *evidence) {
  /* Scarce measurements still settle on data that were only rounded, as to single precision. */
  const double exact_margin = 100, settled_margin = evidence->scarce ? 1e4 : 1.5;
  double noise = self->options.noise * member->scale;
  if (member->norm == 0) return member->residual == 0 ? SKF_RECOVER_EXACT : SKF_RECOVER_STALLED;
  if (skf_fits_exactly(self, member, member->residual)) {
    if (is_convincing(self, member, evidence, exact_margin)) return SKF_RECOVER_EXACT;
    if (member->residual > noise) return SKF_RECOVER_AMBIGUOUS;
  }
  if (member->residual <= noise) {
    bool nothing_fitted = evidence->freedom.dimension == 0;
    return nothing_fitted || is_convincing(self, member, evidence, 1) ? SKF_RECOVER_WITHIN_NOISE
                                                                      : SKF_RECOVER_AMBIGUOUS;
  }
  if (evidence->exhausted) return SKF_RECOVER_LIMIT;
  bool settled =
      noise == 0 && !evidence->unexplained && is_convincing(self, member, evidence, settled_margin);
  if (settled && evidence->most_error > 0)
    settled = estimate_error(member, evidence) <= evidence->most_error;
  return settled ? SKF_RECOVER_SETTLED : SKF_RECOVER_STALLED;
}

void skf_conclude(const skf_recovery *self, skf_case *member, const skf_evidence *evidence) {
  member->stop = skf_judge(self, member, evidence);
  member->error = skf_stop_status(member->stop) == SKF_OK ? estimate_error(member, evidence) : NAN;
}

skf_status skf_explain_stop(const skf_recovery *self, const skf_recover_report *report) {
  const skf_case *member = &self->cases[report->first_failed];
  double fraction = member->residual / member->norm;
  bool takes_data_as_exact = self->options.l1 && self->options.noise + self->options.penalty == 0;
  const char *hint =
      takes_data_as_exact ? ". If the data are noisy, l1 needs the noise level or a penalty" : "";
  char which[96] = "";
  if (self->count > 1)
    snprintf(which, sizeof which,
             "%" PRId64 " of %" PRId64 " members failed, first member %" PRId64 ": ",
             report->failed, self->count, report->first_failed);
  switch (member->stop) {
  case SKF_RECOVER_NON_FINITE:
    return skf_fail(self->ctx, SKF_NON_FINITE, "%sits column of B is not finite", which);
  case SKF_RECOVER_AMBIGUOUS:
    return skf_fail(
        self->ctx, SKF_NOT_CONVERGED,
        "%sx fits the data, but these %" PRId64 " measurements%s cannot tell it from "
        "other members of the model; take more or less regular ones, or use a smaller model%s",
        which, self->measurements, skf_note_on_zero_rows(self), hint);
  case SKF_RECOVER_LIMIT:
    return skf_fail(self->ctx, SKF_NOT_CONVERGED,
                    "%sthe limit of %" PRId64
                    " iterations came first, at a residual of %.3g of |b|%s",
                    which, member->iterations, fraction, hint);
  default:
    return skf_fail(
        self->ctx, SKF_NOT_CONVERGED, "%sthe solver stalled at a residual of %.3g of |b|%s", which,
        fraction,
        self->options.noise > 0
            ? ", above the noise level; the model may be too small, or the "
              "measurements too few"
            : "; the model may be too small, or the measurements too few or too alike. If noise "
              "explains this, give its level");
  }
}
