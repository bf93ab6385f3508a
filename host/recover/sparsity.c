#include "recover/sparsity.h"

#include "jobs/plan.h"

skf_freedom skf_block_freedom(const skf_recovery *self, int64_t blocks) {
  int64_t width = self->model.width, all = self->map->cols / width;
  return (skf_freedom){(double)(blocks * width * skf_parts(self->map->dtype)),
                       skf_log_binomial((double)all, (double)blocks)};
}

/* The log-likelihood, less a price for each block that is above what the best of so many would gain
 * on noise. Jointly sparse columns count as one, since their residuals may be far from independent.
 */
static double criterion(const skf_recovery *self, int64_t blocks, double residual) {
  skf_evidence model = skf_first_evidence(self, skf_block_freedom(self, blocks));
  double count = model.measurements, spare = fmax(count - model.freedom.dimension, 1);
  return count * log(residual * residual / spare) + model.freedom.dimension * log(count) / 2 +
         2 * (double)blocks * skf_block_freedom(self, 1).log_pieces;
}

static bool is_enough(const skf_recovery *self, const skf_case *member, double residual) {
  return skf_fits_exactly(self, member, residual) ||
         residual <= self->options.noise * member->scale;
}

skf_search skf_begin_search(const skf_recovery *self, const skf_case *member) {
  int64_t rows = self->map->rows, cols = self->map->cols;
  /* Past half of the measurements, different sparse vectors give the same data. */
  int64_t most = skf_max((rows > cols ? cols : rows / 2) / self->model.width, 1);
  return (skf_search){.next = !is_enough(self, member, member->norm),
                      .high = most + 1,
                      .most = most,
                      .climbing = true,
                      .residual = member->norm};
}

/* Once the best is clearly no accident, two worse steps show that only noise is left. */
static bool has_peaked(const skf_recovery *self, const skf_case *member, const skf_search *search) {
  const double margin = 3;
  skf_evidence best = skf_first_evidence(self, skf_block_freedom(self, search->best));
  return self->options.noise == 0 && search->worse >= 2 &&
         skf_beats_chance(best.measurements, best.freedom,
                          margin * search->residual / member->norm);
}

bool skf_advance_search(const skf_recovery *self, const skf_case *member, double residual,
                        skf_search *search) {
  int64_t tried = search->next;
  bool climbing = search->climbing, enough = is_enough(self, member, residual);
  bool better = is_enough(self, member, search->residual)
                    ? enough && tried < search->best
                    : enough || criterion(self, tried, residual) <
                                    criterion(self, search->best, search->residual);
  if (!better) {
    if (tried < search->best) search->low = tried;
    if (tried > search->best) search->high = skf_min(search->high, tried);
    search->worse++;
  } else {
    if (tried > search->best) search->low = climbing ? search->last : search->best;
    if (tried < search->best) search->high = search->best;
    if (climbing) search->high = search->most + 1;
    if (enough) search->high = tried + 1;
    search->best = tried;
    search->residual = residual;
    search->worse = 0;
  }
  search->last = tried;
  int64_t below = search->best - search->low, above = search->high - search->best;
  search->climbing &= !enough && tried < search->most && !has_peaked(self, member, search);
  /* In an exact fit, any blocks too many hold only rounding, and are dropped. */
  if (skf_fits_exactly(self, member, residual) || (!search->climbing && below <= 1 && above <= 1))
    search->next = 0;
  else if (search->climbing)
    search->next = skf_min(tried + skf_max(tried / 2, 1), search->most);
  else
    search->next = below >= above ? search->best - below / 2 : search->best + above / 2;
  return better;
}
