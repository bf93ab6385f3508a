/* Covers each density (factor k)^2 times a law by boxes, over cells that crowd towards the ends as
 * the factor's zeros do. Low factors get an envelope each. Higher ones share one for each octave,
 * which costs a few rejections but keeps the tables small. */
#include "model/basis/envelopes.h"

#include <string.h>

#include "core/matrix.h"

enum { OWN_ENVELOPES = 8 };

static int last_sharing(int k, int count) {
  return k < OWN_ENVELOPES ? k : (int)skf_min(2 * k - 1, count);
}

/* At least four for each of the factor's arches. */
static int64_t cells_for(int k) { return 1024 + 16 * (int64_t)k; }

typedef struct {
  const skf_input *input;
  const skf_standard_law *law;
  const skf_axis *axis;
  const skf_recurrence *steps;
  int first, last; /* the factors to cover */
} family;

/* Holds all but 1e-16 of each density: the Gershgorin bounds of a longer recurrence, widened. */
static void find_range(const family *of, double *low, double *high) {
  double least = INFINITY, most = -INFINITY;
  for (int k = 0; k <= 2 * of->last + 24; k++) {
    skf_recurrence step = skf_recurrence_of(of->input, k);
    least = fmin(least, (-step.offset - 1 - step.lag) / step.slope);
    most = fmax(most, (-step.offset + 1 + step.lag) / step.slope);
  }
  *low = fmax(of->law->low, least - (most - least) / 4);
  *high = fmin(of->law->high, most + (most - least) / 4);
}

/* Bounds the densities over a cell from three values each. A parabola strays past them by an eighth
 * of their second difference, and four times that is allowed. */
static skf_cap bound_cell(const family *of, double low, double high, skf_end end) {
  double t[3] = {low, (low + high) / 2, high}, roots[3], last[3] = {1, 1, 1}, before[3] = {0};
  double floor = INFINITY, top = 0;
  for (int i = 0; i < 3; i++)
    roots[i] = of->law->flat ? 1 : exp(skf_log_density(of->law, t[i], end) / 2);
  for (int k = 0; k <= of->last; k++) {
    for (int i = 0; k && i < 3; i++) {
      double next = of->axis->periodic
                        ? skf_periodic_factor(k, t[i], 0)
                        : skf_next_polynomial(of->steps[k - 1], t[i], last[i], before[i]);
      before[i] = last[i];
      last[i] = next;
    }
    if (k < of->first) continue;
    double values[3];
    for (int i = 0; i < 3; i++) values[i] = (roots[i] * last[i]) * (roots[i] * last[i]);
    double margin = fabs(values[0] - 2 * values[1] + values[2]) / 2;
    for (int i = 0; i < 3; i++) {
      if (values[i] - margin < floor) floor = values[i] - margin;
      if (values[i] + margin > top) top = values[i] + margin;
    }
  }
  if (floor < 0 || end != SKF_NO_END) floor = 0;
  return (skf_cap){.floor = floor, .height = top - floor, .width = high - low, .end = end};
}

typedef struct {
  double start, width, mass;
  int32_t cap;
} box;

/* The side takes the uniform numbers from `from` to `to`. */
static void set_side(skf_alias_slot *slot, int side, const box *chosen, double from, double to) {
  slot->stretch[side] = to > from ? chosen->width / (to - from) : 0;
  slot->origin[side] = chosen->start - from * slot->stretch[side];
  slot->cap[side] = chosen->cap;
}

/* Vose's method. `order` has the light boxes at its start, and the heavy ones at its end. */
static void fill_slots(box *boxes, int32_t count, int32_t *order, skf_alias_slot *slots) {
  double total = 0;
  for (int32_t i = 0; i < count; i++) total += boxes[i].mass;
  int32_t light = 0, heavy = count;
  for (int32_t i = 0; i < count; i++) {
    boxes[i].mass *= count / total;
    order[boxes[i].mass < 1 ? light++ : --heavy] = i;
    slots[i].chance = 1;
    set_side(&slots[i], 0, &boxes[i], 0, 1);
    set_side(&slots[i], 1, &boxes[i], 1, 1);
  }
  /* A heavy box that becomes light thereby joins the end of the light ones. */
  for (int32_t next = 0; next < heavy && heavy < count; next++) {
    box *own = &boxes[order[next]], *donor = &boxes[order[heavy]];
    skf_alias_slot *slot = &slots[order[next]];
    slot->chance = own->mass;
    set_side(slot, 0, own, 0, own->mass);
    set_side(slot, 1, donor, own->mass, 1);
    donor->mass -= 1 - own->mass;
    heavy += donor->mass < 1;
  }
}

typedef struct {
  skf_context *ctx;
  skf_alias_slot *slots; /* two for each cap; NULL while they are only counted */
  skf_cap *caps;
  int64_t cap_count;
} tables;

static skf_status cover(tables *all, const family *of, skf_envelope *envelope) {
  int64_t cells = cells_for(of->last), first_cap = all->cap_count;
  *envelope = (skf_envelope){(int32_t)(2 * first_cap), (int32_t)(2 * cells)};
  all->cap_count += cells;
  if (!all->slots) return SKF_OK;
  skf_mark mark = skf_scratch_mark(all->ctx);
  box *boxes;
  int32_t *order;
  SKF_TRY(SKF_TAKE(all->ctx, 2 * cells, &boxes));
  SKF_TRY(SKF_TAKE(all->ctx, 2 * cells, &order));
  const skf_standard_law *law = of->law;
  double low, high;
  find_range(of, &low, &high);
  double left = low;
  for (int64_t cell = 0; cell < cells; cell++) {
    double sine = sin(M_PI_2 * (double)(cell + 1) / (double)cells);
    double right = cell + 1 < cells ? low + (high - low) * sine * sine : high;
    skf_end end = SKF_NO_END;
    if (left == law->low && law->low_power < 0) end = SKF_LOW_END;
    if (right == law->high && law->high_power < 0) end = SKF_HIGH_END;
    int32_t index = (int32_t)(first_cap + cell);
    skf_cap cap = all->caps[index] = bound_cell(of, left, right, end);
    boxes[2 * cell] = (box){left, cap.width, cap.floor * cap.width, -1};
    boxes[2 * cell + 1] = (box){left, cap.width, cap.height * cap.width, index};
    if (end != SKF_NO_END) {
      double shape = 1 + (end == SKF_LOW_END ? law->low_power : law->high_power);
      boxes[2 * cell + 1] = (box){0, 1, cap.height * pow(cap.width, shape) / shape, index};
    }
    left = right;
  }
  fill_slots(boxes, envelope->slots, order, all->slots + envelope->first_slot);
  skf_scratch_rewind(all->ctx, mark);
  return SKF_OK;
}

static bool same_shape(const skf_standard_law *a, const skf_standard_law *b) {
  return a->low == b->low && a->high == b->high && a->low_power == b->low_power &&
         a->high_power == b->high_power;
}

/* Inputs whose laws differ only in their units share envelopes. */
static skf_status cover_inputs(tables *all, const skf_terms *terms, const skf_standard_law *laws,
                               skf_point_rule rule, skf_envelope *envelopes) {
  skf_envelope *by_entry = envelopes + terms->inputs;
  all->cap_count = 0;
  for (int j = 0; j < terms->inputs && rule != SKF_DRAW_ARCSINE; j++) {
    const skf_axis *axis = &terms->axes[j];
    int twin = 0, count = rule == SKF_DRAW_FROM_TERMS ? axis->count : 0;
    while (!same_shape(&laws[twin], &laws[j]) || terms->axes[twin].count < count) twin++;
    if (twin < j) {
      envelopes[j] = envelopes[twin];
      memcpy(by_entry + axis->first, by_entry + terms->axes[twin].first, count * sizeof *by_entry);
      continue;
    }
    family of = {&terms->space.inputs[j], &laws[j], axis, terms->steps + axis->first, 0, 0};
    if (!laws[j].flat) SKF_TRY(cover(all, &of, &envelopes[j]));
    for (of.first = 1; of.first <= count; of.first = of.last + 1) {
      skf_envelope shared;
      of.last = last_sharing(of.first, count);
      SKF_TRY(cover(all, &of, &shared));
      for (int k = of.first; k <= of.last; k++) by_entry[axis->first + k - 1] = shared;
    }
  }
  return SKF_OK;
}

static skf_status open_job(skf_engine *engine, const skf_terms *terms, skf_point_job *job) {
  skf_context *ctx = engine->ctx;
  int64_t envelope_count = terms->inputs + terms->entries;
  skf_standard_law *laws;
  skf_envelope *envelopes;
  SKF_TRY(SKF_TAKE(ctx, terms->inputs, &laws));
  SKF_TRY(SKF_TAKE(ctx, envelope_count, &envelopes));
  memset(envelopes, 0, envelope_count * sizeof *envelopes);
  for (int j = 0; j < terms->inputs; j++) laws[j] = skf_standard_law_of(&terms->space.inputs[j]);
  tables all = {.ctx = ctx};
  SKF_TRY(cover_inputs(&all, terms, laws, job->rule, envelopes));
  SKF_TRY(SKF_TAKE(ctx, 2 * all.cap_count, &all.slots));
  SKF_TRY(SKF_TAKE(ctx, all.cap_count, &all.caps));
  SKF_TRY(cover_inputs(&all, terms, laws, job->rule, envelopes));

  SKF_TRY(SKF_SHARE(engine, terms->axes, terms->inputs, &job->axes));
  SKF_TRY(SKF_SHARE(engine, terms->steps, terms->entries, &job->steps));
  SKF_TRY(SKF_SHARE(engine, laws, terms->inputs, &job->laws));
  SKF_TRY(SKF_SHARE(engine, envelopes, envelope_count, &job->envelopes));
  SKF_TRY(SKF_SHARE(engine, all.slots, 2 * all.cap_count, &job->slots));
  SKF_TRY(SKF_SHARE(engine, all.caps, all.cap_count, &job->caps));
  if (job->rule != SKF_DRAW_FROM_TERMS) return SKF_OK;
  SKF_TRY(SKF_SHARE(engine, terms->starts, terms->count + 1, &job->starts));
  SKF_TRY(SKF_SHARE(engine, terms->factors, terms->starts[terms->count], &job->factors));
  return SKF_SHARE(engine, terms->input_of, terms->entries, &job->input_of);
}

skf_status skf_draw_points(skf_engine *engine, const skf_terms *terms, skf_point_rule rule,
                           uint64_t seed, int64_t first, skf_matrix points) {
  skf_context *ctx = engine->ctx;
  skf_mark mark = skf_scratch_mark(ctx);
  skf_point_job job = {.seed = seed, .rule = rule, .inputs = terms->inputs, .terms = terms->count};
  SKF_TRY(open_job(engine, terms, &job));
  bool resident = points.memory == engine->ops->memory;
  int64_t height = resident ? points.rows : skf_points_at_once(engine, points.rows, points.cols);
  skf_matrix buffer = points;
  if (!resident)
    SKF_TRY(skf_scratch_like(ctx, engine->ops->memory, skf_row_range(points, 0, height), &buffer));
  for (int64_t done = 0; done < points.rows; done += height) {
    skf_matrix block = skf_row_range(buffer, 0, skf_min(height, points.rows - done));
    job.first = first + done;
    SKF_TRY(SKF_BASES(engine, draw_points, &job, block));
    if (!resident) SKF_TRY(skf_copy(ctx, block, skf_row_range(points, done, block.rows)));
  }
  skf_scratch_rewind(ctx, mark);
  return SKF_OK;
}
