/* Says in words why a fit's numbers may mislead, for every interface to pass on. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "model/surrogate/study.h"
#include "model/surrogate/surrogate.h"

__attribute__((format(printf, 2, 3))) static void warn(skf_surrogate *self, const char *format,
                                                       ...) {
  if (self->summary.warning_count == SKF_MOST_WARNINGS) return;
  int64_t index = self->summary.warning_count++;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(self->warning_text[index], sizeof self->warning_text[index], format, arguments);
  va_end(arguments);
  self->warnings[index] = self->warning_text[index];
  self->summary.warnings = self->warnings;
}

static void warn_of_inputs(const skf_coverage *coverage, const skf_input *inputs,
                           skf_surrogate *self) {
  if (coverage->unvaried >= 0) {
    warn(self, "the input %s never varies, so its effect is unknown; vary it, or leave it out",
         inputs[coverage->unvaried].name);
  } else if (coverage->stray >= 0) {
    const skf_input *input = &inputs[coverage->stray];
    warn(self,
         "the samples of %s%s have mean %.6g and deviation %.3g, but the statistics are for its "
         "law, which has %.6g and %.3g; check the law, and that no weights were lost",
         input->law == SKF_LAW_LOGNORMAL ? "the logarithm of " : "", input->name, coverage->mean,
         coverage->deviation, coverage->law_mean, coverage->law_deviation);
  }
  if (coverage->dependent[0] >= 0)
    warn(self,
         "the samples of %s and %s have a correlation of %.2f, but the statistics are for "
         "independent inputs; if they are not, give a pool",
         inputs[coverage->dependent[0]].name, inputs[coverage->dependent[1]].name,
         coverage->correlation);
}

/* Among so few, some choice of terms often has a small error by luck. */
static bool chose_on_few_points(const skf_study *study) {
  const int64_t enough = 20;
  return (study->options.auto_degree || study->options.sparse) && study->systems[0].rows < enough;
}

static bool warn_of_error(const skf_study *study, const skf_output_summary *of,
                          skf_surrogate *self) {
  const double poor_error = 0.3, beyond_luck = 0.01, rounding = 1e-6;
  if (isinf(of->loo_error))
    warn(self, "no sample can be spared, so the error of %s is not known", of->name);
  else if (of->variance > 0 && of->loo_error > poor_error * sqrt(of->variance))
    warn(self,
         "the error of %s is %.0f%% of its standard deviation, so its sensitivities are rough",
         of->name, 100 * of->loo_error / sqrt(of->variance));
  else if (of->variance > 0 && of->loo_error > beyond_luck * sqrt(of->variance) &&
           chose_on_few_points(study))
    warn(self,
         "the error of %s may be several times the leave-one-out error, since its terms were "
         "chosen on only %" PRId64 " points",
         of->name, study->runs.points);
  else if (self->summary.space.terms == 1 && of->variance == 0 &&
           of->loo_error > rounding * hypot(of->mean[0], of->mean[1]))
    warn(self, "%s varies by %.3g, but the surrogate is a constant, and explains none of that",
         of->name, of->loo_error);
  else
    return false;
  return true;
}

void skf_write_warnings(const skf_study *study, const skf_terms *terms, skf_surrogate *self) {
  const double weak_stability = 1e-3;
  const skf_surrogate_summary *summary = &self->summary;
  warn_of_inputs(&study->coverage, terms->space.inputs, self);
  if (summary->status == SKF_RANK_DEFICIENT && summary->rank < summary->space.terms)
    warn(self,
         "the samples determine only %" PRId64 " of the %" PRId64 " terms, so predictions away "
         "from them are arbitrary; vary every input, or lower the degree",
         summary->rank, summary->space.terms);
  else if (summary->status == SKF_OK && summary->stability < weak_stability)
    warn(self,
         "the stability is only %.2g: the samples barely cover %s, so the true "
         "error may be far above the leave-one-out error",
         summary->stability, study->pool.data ? "the pool" : "the inputs' laws");
  if (study->cut_short)
    warn(self,
         "the error was still falling at degree %" PRId64 ", but the next has over %" PRId64
         " terms; set the most degree to search on",
         summary->degree, study->cut_short);
  /* Equations often leave just the boundary values, none of which could be spared. */
  for (int64_t output = 0; output < summary->output_count; output++) {
    const skf_output_summary *of = &summary->outputs[output];
    if (study->runs.given.equation_count && isinf(of->loo_error)) continue;
    if (warn_of_error(study, of, self)) break;
  }
}
