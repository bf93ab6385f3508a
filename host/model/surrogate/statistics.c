/* Means, variances and Sobol indices, in the user's units and free of rounding noise. */
#include <string.h>

#include "lstsq/algebra.h"
#include "model/surrogate/study.h"
#include "model/surrogate/surrogate.h"

/* What is known of one output, or of the whole vector, times `scale`. */
typedef struct {
  double scale, error, variance;
  double noise, gain;     /* as from skf_rounding_level and skf_trial */
  const double *energies; /* each term's share of the variance; NULL if that is not known */
} evidence;

static void add_up_indices(const skf_terms *terms, const double *energies, double *variance,
                           double *first, double *total) {
  *variance = 0;
  for (int j = 0; j < terms->inputs; j++) first[j] = total[j] = 0;
  for (int32_t term = 0; term < terms->count; term++) {
    int32_t start = terms->starts[term], end = terms->starts[term + 1];
    if (end > start) *variance += energies[term];
    if (end == start + 1) first[terms->input_of[terms->factors[start]]] += energies[term];
    for (int32_t at = start; at < end; at++)
      total[terms->input_of[terms->factors[at]]] += energies[term];
  }
}

static void conclude(const skf_terms *terms, evidence of, skf_output_summary *summary) {
  /* Shares need the deviation to stand this far above the noise. With a larger gain, a deviation
   * within the noise does not show that the output is constant. */
  const double clearance = 16, harmless_gain = 1e4;
  double *first = (double *)summary->sobol_first, *total = (double *)summary->sobol_total;
  double noise = of.noise * of.noise;
  if (of.energies) add_up_indices(terms, of.energies, &of.variance, first, total);
  bool divisible = of.energies && of.variance > clearance * clearance * noise;
  for (int j = 0; j < terms->inputs; j++) {
    first[j] = !divisible ? NAN : first[j] > noise ? first[j] / of.variance : 0;
    total[j] = !divisible ? NAN : total[j] > noise ? total[j] / of.variance : 0;
  }
  if (of.variance <= noise && of.variance > 0) of.variance = of.gain < harmless_gain ? 0 : NAN;
  summary->variance = isnan(of.gain) ? NAN : of.variance / of.scale / of.scale;
  summary->loo_error = sqrt(of.error) / of.scale;
  if (isnan(of.gain)) summary->mean[0] = summary->mean[1] = NAN;
}

static double scaled_mean(const skf_study *study, const skf_terms *terms, const skf_trial *trial,
                          int64_t column) {
  if (!skf_is_orthonormal(study, terms)) return trial->means[column];
  return terms->constant < 0 ? 0 : skf_real_entry(trial->coefficients, terms->constant, column);
}

skf_status skf_summarise(const skf_study *study, const skf_terms *terms, const skf_trial *trial,
                         skf_surrogate *surrogate) {
  const skf_runs *runs = &study->runs;
  bool orthonormal = skf_is_orthonormal(study, terms);
  double *energies, *noises, *means;
  SKF_TRY(SKF_TAKE(study->ctx, terms->count, &energies));
  SKF_TRY(SKF_TAKE(study->ctx, runs->columns, &noises));
  SKF_TRY(SKF_TAKE(study->ctx, runs->columns, &means));
  evidence whole = {.scale = study->mass.scale,
                    .error = trial->whole_error,
                    .variance = trial->whole_variance,
                    .energies = orthonormal ? energies : NULL};
  for (int64_t output = 0; output < runs->outputs; output++) {
    skf_output_summary *summary = &surrogate->outputs[output];
    evidence own = {.energies = whole.energies};
    memset(energies, 0, terms->count * sizeof *energies);
    for (int64_t part = 0; part < runs->parts; part++) {
      int64_t column = output * runs->parts + part;
      const double *coefficients = skf_address(trial->coefficients, 0, column);
      for (int32_t term = 0; term < terms->count; term++)
        energies[term] += coefficients[term] * coefficients[term];
      double mean = scaled_mean(study, terms, trial, column);
      own.scale = runs->scale[column];
      own.gain = trial->gains[column];
      own.error += trial->errors[column];
      own.variance += trial->variances[column];
      noises[column] = pow(skf_rounding_level(study, terms, trial, column), 2);
      own.noise = sqrt(own.noise * own.noise + noises[column]);
      summary->mean[part] = runs->shift[column] + mean / own.scale;
      means[column] = runs->shift[column] * own.scale + mean;
    }
    skf_raise(&whole.gain, own.gain);
    conclude(terms, own, summary);
  }

  double square;
  skf_matrix mean = skf_view(means, 1, runs->columns, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  SKF_TRY(skf_mass_squares(&study->mass, mean, &square));
  surrogate->summary.whole.mean[0] = sqrt(square) / whole.scale;
  if (orthonormal) SKF_TRY(skf_mass_squares(&study->mass, trial->coefficients, energies));
  whole.noise = sqrt(skf_diagonal_square(&study->mass, noises));
  conclude(terms, whole, &surrogate->summary.whole);
  return SKF_OK;
}
