/* The leaves named BASIS_LEAVES, for VECTORS registers of LANES doubles. A lane is a point. */
#include <string.h>

#include "cpu/basis/basis.h"
#include "cpu/random.h"

#define INLINE static inline __attribute__((always_inline))
/* Loops over v, and over i. */
#define EACH_VECTOR _Pragma("GCC unroll 8") for (int v = 0; v < VECTORS; v++)
#define EACH_LANE _Pragma("omp simd") for (int i = 0; i < TILE; i++)

enum { TILE = LANES * VECTORS };

typedef double vector __attribute__((vector_size(8 * LANES), may_alias));
typedef double unaligned __attribute__((vector_size(8 * LANES), may_alias, aligned(8)));

INLINE const vector *entry_of(const double *table, int64_t entry) {
  return (const vector *)(table + entry * TILE);
}

/* Spare lanes repeat the first point. Returns whether any is outside the axis. */
static bool load_input(skf_matrix points, int input, const skf_axis *axis, double *x) {
  if (points.rows == TILE && points.dtype == SKF_FLOAT64) {
    const double *from = skf_address(points, 0, input);
    int64_t step = skf_row_step(points);
    for (int i = 0; i < TILE; i++) x[i] = from[i * step];
  } else {
    for (int i = 0; i < TILE; i++) x[i] = skf_real_entry(points, i < points.rows ? i : 0, input);
  }
  int64_t outside = 0;
  for (int i = 0; i < TILE; i++) outside |= skf_is_outside(axis, x[i]);
  return outside;
}

/* skf_fill_factors, with the loop over points innermost. It overwrites x. */
static void fill_factors(skf_axis axis, const skf_recurrence *steps, double *x, double *table) {
  for (int i = 0; axis.logarithmic && i < TILE; i++) x[i] = log(x[i]);
  axis.logarithmic = false;
  EACH_LANE x[i] = skf_standard_form(&axis, x[i]);
  const double *last = table, *before = table; /* the first step has no lag */
  for (int k = 0; k < axis.count; k++) {
    double *next = table + (int64_t)(axis.first + k) * TILE;
    skf_recurrence step = steps[k];
    if (axis.periodic) {
      EACH_LANE next[i] = skf_periodic_factor(k + 1, x[i], 0);
    } else {
      EACH_LANE next[i] = skf_next_polynomial(step, x[i], last[i], before[i]);
    }
    before = last;
    last = next;
  }
}

static void fill_table(const skf_basis_program *program, skf_matrix points, double *table) {
  double x[TILE], chain[TILE];
  EACH_LANE table[i] = chain[i] = 1;
  for (int input = 0; input < program->inputs; input++) {
    const skf_axis *axis = &program->axes[input];
    const skf_recurrence *steps = program->steps + axis->first;
    int order = program->orders ? program->orders[input] : 0;
    if (load_input(points, input, axis, x) && program->outside)
      __atomic_store_n(program->outside, 1, __ATOMIC_RELAXED);
    for (int i = 0; order && i < TILE; i++) {
      if (program->waves)
        chain[i] *= skf_wave_chain(program, input, x[i]);
      else
        skf_fill_derivatives(axis, steps, order, x[i], table + (int64_t)axis->first * TILE + i,
                             TILE);
    }
    if (!order || program->waves) fill_factors(*axis, steps, x, table);
  }
  if (program->waves) memcpy(table, chain, sizeof chain);
}

static void evaluate_wave(const skf_basis_program *program, int64_t term, const double *table,
                          vector *values) {
  const double *wave = program->waves + term * (SKF_WAVE_FREQUENCIES + program->inputs);
  vector turns[VECTORS];
  EACH_VECTOR turns[v] = wave[SKF_WAVE_PHASE] + (vector){0};
  for (int input = 0; input < program->inputs; input++) {
    const vector *factor = entry_of(table, 1 + input);
    EACH_VECTOR turns[v] += wave[SKF_WAVE_FREQUENCIES + input] * factor[v];
  }
  EACH_VECTOR values[v] = turns[v];
  double *lanes = (double *)values, amplitude = wave[SKF_WAVE_AMPLITUDE];
  EACH_LANE lanes[i] = amplitude * table[i] * skf_cos_turns(lanes[i]);
}

INLINE void apply_shared(const skf_basis_program *program, const skf_term_group *group,
                         const double *table, vector *product) {
  for (int32_t at = group[0].first_shared; at < group[1].first_shared; at++) {
    const vector *factor = entry_of(table, program->shared[at]);
    EACH_VECTOR product[v] *= factor[v];
  }
}

INLINE void write_column(const vector *left, const vector *right, bool add, skf_matrix to,
                         int64_t col) {
  double *out = (double *)to.data + col * to.ld;
  if (to.rows == TILE) {
    unaligned *whole = (unaligned *)out;
    if (add) {
      EACH_VECTOR whole[v] += left[v] * right[v];
    } else {
      EACH_VECTOR whole[v] = left[v] * right[v];
    }
    return;
  }
  vector products[VECTORS];
  EACH_VECTOR products[v] = left[v] * right[v];
  const double *lanes = (const double *)products;
  for (int64_t i = 0; i < to.rows; i++) out[i] = add ? out[i] + lanes[i] : lanes[i];
}

static void evaluate(const skf_basis_program *program, skf_matrix points, const double *factors,
                     bool add, skf_matrix to, double *table) {
  vector start[VECTORS], values[VECTORS];
  for (int i = 0; i < TILE; i++) ((double *)start)[i] = factors && i < to.rows ? factors[i] : 1;
  fill_table(program, points, table);
  for (int32_t g = 0; g < program->groups; g++) {
    if (program->waves) {
      evaluate_wave(program, g, table, values);
      write_column(start, values, add, to, g);
      continue;
    }
    const skf_term_group *group = &program->group[g];
    vector product[VECTORS];
    EACH_VECTOR product[v] = start[v];
    apply_shared(program, group, table, product);
    for (int32_t at = group[0].first_member; at < group[1].first_member; at++) {
      skf_group_member member = program->members[at];
      write_column(product, entry_of(table, member.entry), add, to, member.column);
    }
  }
}

static void sum_waves(const skf_basis_program *program, const double *coefficients,
                      const double *table, vector *sums) {
  vector values[VECTORS];
  EACH_VECTOR sums[v] = (vector){0};
  for (int32_t term = 0; term < program->terms; term++) {
    evaluate_wave(program, term, table, values);
    EACH_VECTOR sums[v] += coefficients[term] * values[v];
  }
}

/* A group's shared factors multiply its sum, so most terms cost one load and one multiply-add. */
static void sum_products(const skf_basis_program *program, const double *coefficients,
                         const double *table, vector *sums) {
  vector total[VECTORS];
  EACH_VECTOR total[v] = (vector){0};
  for (const skf_term_group *group = program->group; group < program->group + program->groups;
       group++) {
    vector part[VECTORS];
    EACH_VECTOR part[v] = (vector){0};
    for (int32_t at = group[0].first_member; at < group[1].first_member; at++) {
      skf_group_member member = program->members[at];
      const vector *factor = entry_of(table, member.entry);
      double coefficient = coefficients[member.column];
      EACH_VECTOR part[v] += coefficient * factor[v];
    }
    apply_shared(program, group, table, part);
    EACH_VECTOR total[v] += part[v];
  }
  EACH_VECTOR sums[v] = total[v];
}

enum { MOST_CONVOLVED_DEGREE = 15 };

/* Sums by total degree are a convolution over the inputs, which costs far less than the terms. */
static void sum_degrees(const skf_basis_program *program, const double *coefficients,
                        const double *table, vector *sums) {
  int degree = program->total_degree;
  vector totals[MOST_CONVOLVED_DEGREE + 1][VECTORS];
  for (int level = 0; level <= degree; level++) {
    EACH_VECTOR totals[level][v] = (double)!level + (vector){0};
  }
  for (int input = 0; input < program->inputs; input++)
    for (int level = degree; level > 0; level--)
      for (int k = 1; k <= level; k++) {
        const vector *factor = entry_of(table, program->axes[input].first + k - 1);
        EACH_VECTOR totals[level][v] += factor[v] * totals[level - k][v];
      }
  EACH_VECTOR sums[v] = (vector){0};
  for (int64_t level = 0, terms = 1; level <= degree; level++) {
    EACH_VECTOR sums[v] += coefficients[terms - 1] * totals[level][v];
    terms = terms * (program->inputs + level + 1) / (level + 1);
  }
}

static void combine(const skf_basis_program *program, skf_matrix points, skf_matrix coefficients,
                    bool squared, skf_real_columns to, int64_t first, double *table) {
  fill_table(program, points, table);
  for (int64_t at = 0; squared && at < (int64_t)program->entries * TILE; at++)
    table[at] *= table[at];
  for (int64_t col = 0; col < coefficients.cols; col++) {
    vector sums[VECTORS];
    const double *column = (const double *)coefficients.data + col * coefficients.ld;
    if (squared && program->total_degree && program->total_degree <= MOST_CONVOLVED_DEGREE)
      sum_degrees(program, column, table, sums);
    else
      (program->waves ? sum_waves : sum_products)(program, column, table, sums);
    int64_t place = skf_real_place(to, first, col);
    for (int64_t i = 0; i < points.rows; i++)
      skf_put_real(to, place + i * to.row_step, ((const double *)sums)[i]);
  }
}

/* Fills two neighbouring rows of the table with uniform numbers. */
static void draw_uniforms(uint64_t seed, int64_t first, uint32_t draw, double *rows) {
  for (int i = 0; i < TILE; i++) {
    philox4x32_ctr_t words = skf_random_words(seed, first + i, draw, SKF_PURPOSE_POINTS);
    rows[i] = skf_uniform_from(words.v[0], words.v[1]);
    rows[TILE + i] = skf_uniform_from(words.v[2], words.v[3]);
  }
}

INLINE double draw_standard(const skf_point_job *job, int64_t point, int input, int k,
                            double uniform) {
  double t;
  for (uint32_t attempt = 0;; attempt++) {
    int32_t cap = skf_propose(job, input, k, uniform, &t);
    if (cap < 0) break;
    philox4x32_ctr_t words = skf_random_words(job->seed, point, skf_rejection_draw(input, attempt),
                                              SKF_PURPOSE_REJECTION);
    if (skf_accept(job, input, k, cap, skf_uniform_from(words.v[0], words.v[1]), &t)) break;
    uniform = skf_uniform_from(words.v[2], words.v[3]);
  }
  return t;
}

/* From the input's own law, or the arcsine law. Neither a flat law nor that needs a branch. */
static void draw_column(const skf_point_job *job, int64_t first, int input, const double *uniforms,
                        skf_matrix points) {
  skf_axis axis = job->axes[input];
  skf_standard_law law = job->laws[input];
  double x[TILE], *out = skf_address(points, 0, input);
  if (job->rule == SKF_DRAW_ARCSINE && !axis.periodic) {
    for (int i = 0; i < TILE; i++) x[i] = skf_arcsine_point(uniforms[i]);
  } else if (law.flat) {
    for (int i = 0; i < TILE; i++) x[i] = skf_flat_point(&law, uniforms[i]);
  } else {
    for (int i = 0; i < TILE; i++) x[i] = draw_standard(job, first + i, input, 0, uniforms[i]);
  }
  for (int i = 0; i < TILE; i++) x[i] = skf_in_own_units(&axis, &law, x[i]);
  for (int64_t i = 0, step = skf_row_step(points); i < points.rows; i++) out[i * step] = x[i];
}

/* Most inputs are absent from a point's term. So each is first drawn from its own law, in a loop
 * with few surprises, and then the term's inputs are drawn again. */
static void draw(const skf_point_job *given, int64_t first, skf_matrix points, double *table) {
  const skf_point_job job = *given;
  int64_t row_step = skf_row_step(points), col_step = skf_col_step(points);
  double *out = points.data;
  for (int64_t pair = 0; 2 * pair <= job.inputs; pair++)
    draw_uniforms(job.seed, first, (uint32_t)pair, table + 2 * pair * TILE);
  for (int input = 0; input < job.inputs; input++)
    draw_column(&job, first, input, table + (int64_t)(1 + input) * TILE, points);
  for (int64_t i = 0; job.rule == SKF_DRAW_FROM_TERMS && i < points.rows; i++) {
    int32_t term = skf_pick_term(&job, table[i]);
    for (int32_t at = job.starts[term]; at < job.starts[term + 1]; at++) {
      int32_t entry = job.factors[at], input = job.input_of[entry];
      double t = draw_standard(&job, first + i, input, entry - job.axes[input].first + 1,
                               table[(int64_t)(1 + input) * TILE + i]);
      out[i * row_step + input * col_step] =
          skf_in_own_units(&job.axes[input], &job.laws[input], t);
    }
  }
}

const skf_basis_leaves BASIS_LEAVES = {
    .tile = TILE, .evaluate = evaluate, .combine = combine, .draw = draw};
