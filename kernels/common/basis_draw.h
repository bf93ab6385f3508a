/* Exact draws of one coordinate from the density (factor k)^2 times its input's law.
 *
 * The area under that density is covered by boxes. Most lie wholly beneath it, so that one random
 * number picks a box from an alias table and a place in it. The rest, the caps, need rejection. */
#ifndef SKF_BASIS_DRAW_H
#define SKF_BASIS_DRAW_H

#include "common/basis.h"

/* Counters have the point's number as their index (see rows.h). Words 0 and 1 of draw 0 for
 * SKF_PURPOSE_POINTS pick the term; the following pairs of words each serve one input. Each test
 * under a cap takes one draw for SKF_PURPOSE_REJECTION: a height, and the next proposal. */
enum { SKF_PURPOSE_POINTS = 32, SKF_PURPOSE_REJECTION = 33 };

SKF_INLINE uint32_t skf_rejection_draw(int input, uint32_t attempt) {
  return attempt << 12 | (uint32_t)input;
}

/* Uniform on (0, 1). */
SKF_INLINE double skf_uniform_from(uint32_t low_word, uint32_t high_word) {
  return ((double)(high_word >> 1 & 0x7fffffff) + ((double)(low_word >> 11) + 0.5) * 0x1p-21) *
         0x1p-31;
}

/* A law in standard form. On (low, high) the logarithm of its density is
 *
 *   constant + low_power log(t - low) + high_power log(high - t) + linear t + quadratic t^2. */
typedef struct {
  double low, high;
  double constant, low_power, high_power, linear, quadratic;
  double lowest, highest; /* the input's range, in its own units */
  bool flat;              /* the density is constant */
} skf_standard_law;

typedef enum { SKF_NO_END = 0, SKF_LOW_END = 1, SKF_HIGH_END = 2 } skf_end;

/* Without the power of one end, if that is named. */
SKF_INLINE double skf_log_density(const skf_standard_law *law, double t, skf_end without) {
  double sum = law->constant + (law->linear + law->quadratic * t) * t;
  if (law->low_power != 0 && without != SKF_LOW_END) sum += law->low_power * log(t - law->low);
  if (law->high_power != 0 && without != SKF_HIGH_END) sum += law->high_power * log(law->high - t);
  return sum;
}

/* The density may lie from `floor` to floor + height here. At an end where it is infinite, the
 * proposal follows that end's power over `width`, and the bounds are for the rest of it. */
typedef struct {
  double floor, height, width;
  skf_end end;
} skf_cap;

/* A uniform u below `chance` takes side 0 and any other side 1, and gives origin + stretch u. */
typedef struct {
  double chance;
  double origin[2], stretch[2];
  int32_t cap[2]; /* -1: none */
} skf_alias_slot;

typedef struct {
  int32_t first_slot, slots;
} skf_envelope;

typedef enum { SKF_DRAW_FROM_LAWS, SKF_DRAW_ARCSINE, SKF_DRAW_FROM_TERMS } skf_point_rule;

/* The arrays are in the back end's memory. */
typedef struct skf_point_job {
  uint64_t seed;
  int64_t first; /* the number of the first point */
  skf_point_rule rule;
  int32_t inputs, terms;
  const skf_axis *axes;
  const skf_recurrence *steps;
  const skf_standard_law *laws;
  /* Term i has the factors factors[starts[i]] and on, as entries, in the order of their inputs. */
  const int32_t *starts, *factors;
  const int32_t *input_of;       /* by entry */
  const skf_envelope *envelopes; /* for factor 0 of each input, and then by entry */
  const skf_alias_slot *slots;
  const skf_cap *caps;
} skf_point_job;

SKF_INLINE int32_t skf_pick_term(const skf_point_job *job, double uniform) {
  return (int32_t)skf_min((int64_t)(uniform * job->terms), job->terms - 1);
}

SKF_INLINE double skf_arcsine_point(double uniform) { return skf_cos_turns(uniform / 2); }

SKF_INLINE double skf_flat_point(const skf_standard_law *law, double uniform) {
  return law->low + (law->high - law->low) * uniform;
}

/* Sets t, and returns the cap under which it must be tested, or -1 if it stands. */
SKF_INLINE int32_t skf_propose(const skf_point_job *job, int input, int k, double uniform,
                               double *t) {
  const skf_standard_law *law = &job->laws[input];
  if (job->rule == SKF_DRAW_ARCSINE && !job->axes[input].periodic) {
    *t = skf_arcsine_point(uniform);
    return -1;
  }
  if (!k && law->flat) {
    *t = skf_flat_point(law, uniform);
    return -1;
  }
  skf_envelope envelope = job->envelopes[k ? job->inputs + job->axes[input].first + k - 1 : input];
  double place = uniform * envelope.slots;
  int64_t index = skf_min((int64_t)place, envelope.slots - 1);
  const skf_alias_slot *slot = &job->slots[envelope.first_slot + index];
  place -= (double)index;
  int side = place >= slot->chance;
  *t = slot->origin[side] + slot->stretch[side] * place;
  return slot->cap[side];
}

/* Tests a proposal under a cap. At an end, the proposal is a fraction, and t is set from it. */
SKF_INLINE bool skf_accept(const skf_point_job *job, int input, int k, int32_t cap_index,
                           double uniform, double *t) {
  const skf_standard_law *law = &job->laws[input];
  const skf_axis *axis = &job->axes[input];
  skf_cap cap = job->caps[cap_index];
  if (cap.end != SKF_NO_END) {
    bool low = cap.end == SKF_LOW_END;
    double distance = cap.width * pow(*t, 1 / (1 + (low ? law->low_power : law->high_power)));
    *t = low ? law->low + distance : law->high - distance;
  }
  double last = k && axis->periodic ? skf_periodic_factor(k, *t, 0) : 1, before = 0;
  for (int step = 0; step < k && !axis->periodic; step++) {
    double next = skf_next_polynomial(job->steps[axis->first + step], *t, last, before);
    before = last;
    last = next;
  }
  double root = law->flat ? last : last * exp(skf_log_density(law, *t, cap.end) / 2);
  return cap.floor + cap.height * uniform < root * root;
}

/* Keeps rounding from leaving the input's range. */
SKF_INLINE double skf_in_own_units(const skf_axis *axis, const skf_standard_law *law, double t) {
  double x = axis->centre + t / axis->gain;
  if (axis->logarithmic) x = exp(x);
  x = x < law->lowest ? law->lowest : x;
  return x > law->highest ? law->highest : x;
}

#endif
