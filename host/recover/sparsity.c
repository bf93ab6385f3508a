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

/* The first step's fit costs about as much as a product with A. */
skf_search skf_begin_search(const skf_recovery *self, const skf_case *member) {
  const int64_t rows = self->measurements, cols = self->map->cols, width = self->model.width;
  /* Past half of the measurements, different sparse vectors give the same data. */
  int64_t most = skf_max((rows > cols ? cols : rows / 2) / width, 1);
  int64_t first =
      skf_min(rows / 32, self->map->matrix.data ? (int64_t)sqrt((double)cols) / 2 : cols);
  return (skf_search){.next = is_enough(self, member, member->norm) ? 0 : skf_max(first / width, 1),
                      .climbing = true,
                      .high = most + 1,
                      .most = most,
                      .residual = member->norm,
                      .pruned_residual = member->norm};
}

/* A fit that meets the noise level beats one that does not, and of two that do, the sparser. */
static bool is_better(const skf_recovery *self, const skf_case *member, int64_t blocks,
                      double residual, int64_t rival_blocks, double rival_residual) {
  bool enough = is_enough(self, member, residual);
  if (is_enough(self, member, rival_residual)) return enough && blocks < rival_blocks;
  return enough ||
         criterion(self, blocks, residual) < criterion(self, rival_blocks, rival_residual);
}

/* Without its weakest blocks, a fit loses their energy but for what the others can take over. */
static void prune(const skf_recovery *self, const skf_case *member, const skf_attempt *attempt,
                  int64_t blocks, skf_search *search) {
  const double well_conditioned = 4;
  double dropped = 0;
  search->pruned = search->best = blocks;
  search->pruned_residual = search->residual = attempt->residual;
  search->predictable = attempt->condition <= well_conditioned;
  search->sharp = !search->climbing;
  for (int64_t kept = blocks - 1; kept > 0; kept--) {
    dropped += attempt->energies[blocks - 1 - kept];
    double own = 1 - (double)(kept * self->model.width) / (double)self->measurements;
    double residual = sqrt(attempt->residual * attempt->residual + own * dropped);
    if (is_better(self, member, kept, residual, search->pruned, search->pruned_residual)) {
      search->pruned = kept;
      search->pruned_residual = residual;
    } else if (is_enough(self, member, search->pruned_residual)) {
      return;
    }
  }
}

/* The climb compares what its fits promise once pruned, and the rest compares them as they are. */
bool skf_weigh_attempt(const skf_recovery *self, const skf_case *member, const skf_attempt *attempt,
                       skf_search *search) {
  const int64_t tried = search->next;
  skf_search after = *search;
  prune(self, member, attempt, tried, &after);
  bool better;
  if (search->climbing) {
    better = is_better(self, member, after.pruned, after.pruned_residual, search->pruned,
                       search->pruned_residual);
  } else if (tried == search->best) {
    better = attempt->residual <= search->residual * (1 + SKF_LEAST_PROGRESS) ||
             is_enough(self, member, attempt->residual);
    search->sharp = true;
  } else {
    better = is_better(self, member, tried, attempt->residual, search->best, search->residual);
    *(tried < search->best ? &search->low : &search->high) = tried;
    if (tried > search->best) after.low = search->best;
    if (tried < search->best) after.high = search->predictable ? tried + 1 : search->best;
  }
  if (better) *search = after;
  return better;
}

/* The last step had blocks to spare, and the best so far is clearly no accident. */
bool skf_has_peaked(const skf_recovery *self, const skf_case *member, const skf_search *search) {
  const double margin = 3, spare = 1.1;
  skf_evidence best = skf_first_evidence(self, skf_block_freedom(self, search->pruned));
  return search->climbing && self->options.noise == 0 &&
         !is_enough(self, member, search->residual) &&
         (double)search->next > spare * (double)search->pruned &&
         skf_beats_chance(best.measurements, best.freedom,
                          margin * search->pruned_residual / member->norm);
}

/* Steps shorten where the measurements begin to run out. */
static int64_t next_step(const skf_recovery *self, const skf_search *search) {
  bool ample = 16 * search->next * self->model.width <= self->measurements;
  return skf_min(search->next + skf_max(search->next / (ample ? 1 : 2), 1), search->most);
}

void skf_advance_search(const skf_recovery *self, const skf_case *member, bool peaked,
                        skf_search *search) {
  bool enough = is_enough(self, member, search->residual);
  if (search->climbing && !peaked && !enough && search->next < search->most) {
    search->next = next_step(self, search);
    return;
  }
  if (search->climbing) search->high = search->best + 1;
  search->climbing = false;
  if (enough) search->high = search->best + 1;
  const int64_t below = search->best - search->low, above = search->high - search->best;
  /* In an exact fit, any blocks too many hold only rounding, and are dropped. */
  const bool exact = skf_fits_exactly(self, member, search->residual);
  const bool settled = search->pruned == search->best && (search->predictable || exact);
  if (!search->best || (exact && (search->predictable || settled)))
    search->next = 0;
  else if (search->pruned < search->best && search->pruned > search->low)
    search->next = search->pruned;
  else if (below > 1 && !settled)
    search->next = search->low ? search->best - below / 2 : search->best - 1;
  else if (above > 1)
    search->next = search->best + above / 2;
  else
    search->next = search->sharp || exact ? 0 : search->best;
}

/* By their kurtosis, which is 3 for real normal numbers and 2 for complex ones. */
bool skf_looks_like_noise(const skf_recovery *self, skf_matrix correlations, int64_t fitted) {
  const double margin = 1.05;
  const int64_t parts = skf_parts(correlations.dtype);
  double mean = 0;
  for (int64_t col = 0; col < correlations.cols; col++) {
    const double *values = skf_address(correlations, 0, col);
    double squares = 0, fourths = 0, count = (double)-fitted;
    for (int64_t row = 0; row < correlations.rows; row++) {
      if (!isnormal(self->lengths[row])) continue;
      double square = 0;
      for (int64_t part = 0; part < parts; part++)
        square += pow(values[row * parts + part] / self->lengths[row], 2);
      squares += square;
      fourths += square * square;
      count++;
    }
    if (squares > 0) mean += count * fourths / squares / squares / (double)correlations.cols;
  }
  return mean <= margin * (parts == 1 ? 3 : 2);
}
