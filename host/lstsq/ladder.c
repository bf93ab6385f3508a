#include "lstsq/ladder.h"

#include <math.h>

#include "lstsq/algebra.h"
#include "lstsq/correction.h"
#include "lstsq/pilot.h"

enum { MOST_REFINEMENTS = 3, MOST_GRAM_PASSES = 4 };

/* How far P may outgrow the factor, or the start outgrow x: to be trusted, and to be of any use. */
static const double trusted_growth = 4, useless_growth = 1e6;

typedef struct {
  skf_source *source;
  skf_solution *solution;
  uint64_t seed;
  bool statistics;
  skf_gram gram;
  skf_correction step;
  double *seen;  /* columns of [M T] that are known not to underflow */
  bool on_pilot; /* the next Gram pass rests on the pilot's word */
  int gram_passes, refinements, most_gram_passes;
  double gain; /* |p r^+|: how much an error in the Gram matrix is magnified */
} ladder;

static skf_status survey(ladder *self) {
  self->solution->reads++;
  return skf_survey(self->source, &self->solution->columns);
}

static skf_status start_plainly(ladder *self) {
  self->gram.preconditioned = self->on_pilot = false;
  return skf_set_zero(self->solution->factor.engine, self->solution->x);
}

static skf_status start(ladder *self) {
  SKF_TRY(start_plainly(self));
  skf_pilot_result pilot;
  SKF_TRY(skf_run_pilot(self->source, self->seed, self->statistics, self->solution, &self->gram,
                        self->seen, &pilot));
  if (pilot == SKF_PILOT_UNUSABLE && !self->solution->columns.surveyed) {
    SKF_TRY(survey(self));
    return start(self);
  }
  self->on_pilot = pilot == SKF_PILOT_READY;
  self->most_gram_passes = MOST_GRAM_PASSES + self->on_pilot;
  return SKF_OK;
}

static skf_pass next_pass(ladder *self, skf_pass_kind kind) {
  self->solution->reads++;
  return (skf_pass){.kind = kind,
                    .scale = skf_pass_scale(&self->solution->columns),
                    .x = self->solution->x,
                    .gradient = self->step.gradient,
                    .squares = self->step.squares,
                    .used_rows = &self->solution->used_rows};
}

/* Finds whether some sum overflowed, and whether some column may be zero or have underflowed. */
static void examine_sums(ladder *self, bool *too_large, bool *too_small) {
  int64_t n = self->source->unknowns;
  *too_large = *too_small = false;
  for (int64_t j = 0; j < n + self->source->targets; j++) {
    double squares = j < n ? self->gram.squares[j] : self->step.squares[j - n];
    if (skf_squares_in_range(squares))
      self->seen[j] = 1;
    else if (squares < 1)
      *too_small |= !self->seen[j];
    else
      *too_large = true;
  }
}

/* Makes Gram passes until one gives a usable factor: at once, unless the data needs scaling or the
 * pilot was badly misled. */
static skf_status factor_by_pass(ladder *self) {
  skf_solution *solution = self->solution;
  for (;;) {
    SKF_TRY(skf_gram_pass(self->source, &self->gram, next_pass(self, SKF_PASS_GRAM)));
    bool too_large, too_small;
    examine_sums(self, &too_large, &too_small);
    if ((too_large || too_small) && !solution->columns.surveyed) {
      SKF_TRY(survey(self));
      if (solution->columns.rescaled) {
        SKF_TRY(start(self));
        continue;
      }
    }
    if (!too_large) SKF_TRY(skf_factor_gram(&self->gram, &solution->factor));
    if (!too_large && (!self->on_pilot || self->gram.growth <= useless_growth)) break;
    if (!self->on_pilot) return skf_reject_range(self->source);
    SKF_TRY(start_plainly(self));
  }
  self->on_pilot = false;
  self->gram_passes++;
  return SKF_OK;
}

static skf_status analyse_factor(ladder *self) {
  skf_factor *factor = &self->solution->factor;
  const skf_gram *gram = &self->gram;
  if (gram->preconditioned) SKF_TRY(skf_measure_factor(factor));
  double inaccuracy = gram->growth <= trusted_growth ? 1 : fmin(gram->growth, useless_growth);
  SKF_TRY(skf_reveal_rank(factor, inaccuracy * skf_rank_tolerance(self->source->dtype)));
  self->gain = gram->preconditioned ? gram->inverse_norm : factor->inverse_norm;
  if (!gram->preconditioned || !factor->nullity) return SKF_OK;
  SKF_TRY(skf_form_pseudo_inverse(factor));
  skf_matrix product = gram->h; /* no longer needed */
  SKF_TRY(SKF_RUN(factor->engine, multiply, 1, gram->p, false, factor->pseudo_inverse, 0, product));
  return skf_estimate_norm(factor->engine, product, &self->gain);
}

/* Whether the factor is as good as was asked for: statistics need more of it than x does. */
static bool factor_is_sharp(const ladder *self) {
  const skf_factor *factor = &self->solution->factor;
  double allowed = 8 * skf_epsilon(self->source->dtype) * factor->norm * factor->inverse_norm;
  return !self->statistics ||
         skf_gram_noise(&self->gram) * self->gain * self->gain <= fmax(allowed, 1e-12);
}

/* Predicts what the Gram matrix's own error did to the last step, so that no pass is spent on
 * checking it. */
static bool target_is_done(const ladder *self, int64_t target, skf_fit_lengths fit, bool refined) {
  const skf_factor *factor = &self->solution->factor;
  double epsilon = skf_epsilon(self->source->dtype), moved = self->step.moved[target];
  double disturbance = skf_gram_noise(&self->gram) * moved;
  bool accurate = disturbance * self->gain <= (refined ? 0.25 : 8) * epsilon * factor->norm * fit.y;
  /* By the third read a large residual may excuse it: backward stability is enough. */
  if (self->gram_passes + self->refinements >= 3)
    accurate |= disturbance * self->gram.growth <= 8 * epsilon * fit.residual;

  double allowed = 2 * epsilon * fit.size * fmax(fit.residual, epsilon * fit.size);
  if (!self->statistics) allowed = fmax(allowed, 1e-9 * fit.residual * fit.residual);
  bool residual_holds = disturbance * moved <= allowed;
  bool start_was_short = factor->norm * self->step.start[target] <= trusted_growth * fit.size;
  return accurate && residual_holds && start_was_short;
}

/* Certifies every target, and says whether x is mostly the rounding error of a start too long. */
static void judge(ladder *self, bool refined, bool *spoilt) {
  skf_solution *solution = self->solution;
  double norm = solution->factor.norm, noise = skf_gram_noise(&self->gram);
  /* No kept singular value may rest on the shift or on rounding. */
  solution->converged = noise * self->gain * self->gain <= 1.0 / 128 &&
                        self->gram.growth <= trusted_growth && factor_is_sharp(self);
  *spoilt = false;
  for (int64_t j = 0; j < self->source->targets; j++) {
    skf_fit_lengths fit = skf_corrected_fit(&solution->factor, &self->step, j);
    solution->converged &= target_is_done(self, j, fit, refined);
    *spoilt |= !(norm * self->step.start[j] <= useless_growth * fit.size);
    fit.size += norm * self->step.step[j];
    fit.slip = 16 * noise * self->gain * self->step.moved[j];
    skf_certify(solution, self->source->dtype, j, fit);
  }
}

static bool can_refine(const ladder *self) {
  const skf_factor *factor = &self->solution->factor;
  return !self->gram.preconditioned && self->gram.shift == 0 && factor_is_sharp(self) &&
         factor->norm * factor->inverse_norm <= 1e6 && self->refinements < MOST_REFINEMENTS;
}

skf_status skf_climb_ladder(skf_source *source, uint64_t seed, bool statistics,
                            skf_solution *solution) {
  skf_context *ctx = source->engine->ctx;
  skf_factor *factor = &solution->factor;
  ladder self = {.source = source, .solution = solution, .seed = seed, .statistics = statistics};
  SKF_TRY(skf_open_gram(factor, &self.gram));
  SKF_TRY(skf_open_correction(factor, source->targets, &self.step));
  SKF_TRY(skf_scratch_doubles(ctx, source->unknowns + source->targets, &self.seen));
  SKF_TRY(start(&self));
  skf_mark before_analysis = skf_scratch_mark(ctx);
  for (bool refine = false;;) {
    if (refine) {
      SKF_TRY(skf_run_pass(source, next_pass(&self, SKF_PASS_GRADIENT)));
      self.refinements++;
    } else {
      skf_scratch_rewind(ctx, before_analysis);
      SKF_TRY(factor_by_pass(&self));
      SKF_TRY(analyse_factor(&self));
    }
    SKF_TRY(skf_correct(&self.gram, factor, &self.step, solution->x));
    bool spoilt;
    judge(&self, refine, &spoilt);
    refine = can_refine(&self);
    if (solution->converged || (!refine && self.gram_passes == self.most_gram_passes)) break;
    if (!refine) SKF_TRY(skf_precondition(&self.gram, factor));
    if (spoilt) SKF_TRY(skf_set_zero(factor->engine, solution->x));
  }
  return SKF_OK;
}
