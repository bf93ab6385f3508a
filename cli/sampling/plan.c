/* sketchfit plan */
#include <math.h>

#include "io/array_file.h"
#include "recover/layers.h"
#include "sampling/work.h"

enum { BEST, VECTORS };

typedef struct {
  skf_model model;
  int64_t sizes[LONGEST_LIST], ranks[LONGEST_LIST];
} described_model;

/* An option that would be ignored is more likely a mistake, such as a forgotten --model. */
static bool check_options_apply(const settings *s, failure *why) {
  bool layers = ((const layer_list *)s->own)->count > 0;
  enum {
    SUBSPACE = 1 << SKF_MODEL_SUBSPACE,
    UNION = 1 << SKF_MODEL_UNION,
    SPARSE = 1 << SKF_MODEL_SPARSE,
    BLOCKS = 1 << SKF_MODEL_BLOCKS,
    LEVELS = 1 << SKF_MODEL_LEVELS,
    LOW_RANK = 1 << SKF_MODEL_LOW_RANK,
    NETWORK = 1 << SKF_MODEL_NETWORK,
    TONES = 1 << SKF_MODEL_TONES,
    PROJECTION = 1 << SKF_MODEL_PROJECTION
  };
  const struct {
    const char *name;
    bool given;
    int models;
  } options[] = {{"dimension", s->dimension > 0, ~(LEVELS | LOW_RANK | TONES)},
                 {"sparsity", s->sparsity > 0, SPARSE | BLOCKS | TONES},
                 {"width", s->width > 0, BLOCKS},
                 {"pieces", s->pieces > 0, UNION | PROJECTION},
                 {"levels", s->levels.count > 0, LEVELS},
                 {"shape", s->shape.count > 0, LOW_RANK},
                 {"rank", s->ranks.count > 0, LOW_RANK},
                 {"vectors", s->vectors != NULL, UNION | NETWORK},
                 {"layer", layers, NETWORK},
                 {"epsilon", s->epsilon > 0, SUBSPACE}};
  for (size_t i = 0; i < sizeof options / sizeof *options; i++)
    if (options[i].given && !(options[i].models & 1 << s->model))
      return REFUSE(why, "--model %s takes no --%s; see `sketchfit plan --help`",
                    skf_model_name(s->model), options[i].name);
  if (layers && (!s->matrix || s->vectors))
    return REFUSE(why, "--layer needs --matrix, and takes the place of --vectors");
  if (s->matrix && (s->variation > 0 || s->coherence > 0))
    return REFUSE(why,
                  "--variation and --coherence cannot go with --matrix, which determines them");
  if (!s->matrix && (s->output || s->scores || s->allow_zeros || s->vectors || s->block_rows))
    return REFUSE(why, "-o, --scores, --allow-zeros, --vectors and --block need --matrix");
  return true;
}

static bool describe_model(const settings *s, described_model *d, failure *why) {
  d->model = (skf_model){.size = sizeof d->model,
                         .kind = s->model,
                         .dimension = s->dimension,
                         .sparsity = s->sparsity,
                         .width = s->width,
                         .pieces = (int64_t)fmin(s->pieces, 0x1p62),
                         .log_pieces = s->pieces > 0 ? log(s->pieces) : 0,
                         .parts = s->levels.count / 2,
                         .sizes = d->sizes,
                         .ranks = d->ranks};
  split_pairs(&s->levels, d->sizes, d->ranks);
  if (s->model != SKF_MODEL_LOW_RANK) return true;
  if (!s->shape.count || (s->ranks.count != 1 && s->ranks.count != s->shape.count))
    return REFUSE(why, "lowrank needs --shape, and --rank with one number or one for each side");
  d->model.parts = s->shape.count;
  for (int64_t i = 0; i < s->shape.count; i++) {
    d->sizes[i] = s->shape.values[i];
    d->ranks[i] = s->ranks.values[i % s->ranks.count];
  }
  return true;
}

static bool find_differences(work *w, skf_model *model, loaded_network *loaded, failure *why) {
  const int64_t count = 256;
  array *differences = &w->results[VECTORS];
  TRY(load_network(w->s->own, &w->s->table, loaded, why));
  TRY(array_create(differences, w->data.a.element, 2, (int64_t[]){w->data.cols, count}, why));
  skf_matrix vectors = array_view(differences);
  model->dimension = loaded->layers[0].weights.cols;
  return accept_status(
      w->ctx, skf_network_differences(w->ctx, &loaded->network, w->s->seed, &vectors), why);
}

static bool plan_for_matrix(work *w, skf_model model, skf_plan_options options, skf_plan *plan,
                            failure *why) {
  const settings *s = w->s;
  skf_group group;
  TRY(load_work(w, s->matrix, why) && whole_group(w, &group, why));
  group.count = 1;
  if (!model.dimension && !s->vectors) model.dimension = w->data.cols;
  skf_matrix a = array_view(&w->data.a), vectors, best;
  if (s->vectors) {
    array *given = &w->results[VECTORS];
    TRY(read_array(s->vectors, &s->table, given, why));
    if (given->dimensions == 3 || (given->element.kind == 'c' && w->data.a.element.kind != 'c'))
      return REFUSE(why, "%s must be a matrix, and real unless A is complex", given->name);
    TRY(array_convert(given, a.dtype, why));
    vectors = array_view(given);
    model.vectors = &vectors;
  }
  if (((const layer_list *)s->own)->count) {
    loaded_network loaded = {0};
    bool found = find_differences(w, &model, &loaded, why);
    network_free(&loaded);
    TRY(found);
    vectors = array_view(&w->results[VECTORS]);
    model.vectors = &vectors;
  }
  if (s->output) {
    TRY(array_create(&w->results[BEST], element_of(SKF_FLOAT64), 1, &group.outcomes, why));
    best = array_view(&w->results[BEST]);
    options.best = &best;
  }
  TRY(accept_work(w, skf_plan_design(w->ctx, &model, &a, &(skf_design){&group, 1}, &options, plan),
                  why));
  return !s->output || write_array(s->output, &w->results[BEST], why);
}

static json_t *json_count(int64_t count) { return count ? json_integer(count) : json_null(); }

static bool make_plan(work *w, failure *why) {
  const settings *s = w->s;
  described_model d;
  TRY(check_options_apply(s, why) && describe_model(s, &d, why));
  skf_plan_options options = {
      .size = sizeof options,
      .epsilon = s->epsilon > 0 || s->model != SKF_MODEL_SUBSPACE ? s->epsilon : 0.1,
      .failure = s->failure,
      .variation = s->variation,
      .coherence = s->coherence,
      .alpha = s->alpha,
      .beta = s->beta,
      .measurement = s->measurement};
  skf_plan plan = {.size = sizeof plan};
  if (s->matrix)
    TRY(plan_for_matrix(w, d.model, options, &plan, why));
  else
    TRY(accept_status(w->ctx, skf_plan_counts(w->ctx, &d.model, &options, &plan), why));
  json_object_update_new(
      w->facts,
      json_pack("{ss so so so so so so so}", "model", skf_model_name(d.model.kind), "practical",
                json_count(plan.practical), "guaranteed", json_count(plan.guaranteed), "two_sided",
                json_count(plan.two_sided), "variation", json_number(plan.variation),
                "best_variation", json_number(plan.best_variation), "alpha",
                json_number(plan.alpha), "beta", json_number(plan.beta)));
  if (*plan.note) json_object_set_new(w->facts, "note", json_string(plan.note));
  return print_work(w, NULL, 0, why);
}

static bool run_plan(skf_context *ctx, const settings *s, failure *why) {
  return run_work(ctx, s, make_plan, why);
}

static const option_entry own_options[] = {
    {0, 0, "layer", "L", parse_layer, 0, "with --matrix: a layer of the network, as in recover"},
    {0}};

const command plan_command = {
    .id = COMMAND_PLAN,
    .name = "plan",
    .usage = "plan --model M [OPTIONS]",
    .summary = "Say how many samples a model class needs",
    .details =
        "`guaranteed` is proved to be enough. `practical` was enough in experiments: use it.\n\n"
        "  subspace    --dimension N\n"
        "  union       --dimension N --pieces D            one of D subspaces\n"
        "  sparse      --dimension N --sparsity S\n"
        "  blocks      --dimension N --sparsity S --width K\n"
        "  levels      --levels N:S,...                    S nonzeros in each run of N\n"
        "  lowrank     --shape 30x30 --rank 2              or 10x10x10 and 2x2x2\n"
        "  network     --dimension N                       latent variables\n"
        "  tones       --sparsity S\n"
        "  projection  --dimension N --pieces D            differences lie in D subspaces\n\n"
        "Examples:\n"
        "  sketchfit plan --model subspace --dimension 20 --variation 20\n"
        "  sketchfit plan --model sparse --dimension 256 --sparsity 10\n"
        "  sketchfit plan --matrix A.npy --scores uniform -o best.npy\n",
    .options = own_options,
    .own_size = sizeof(layer_list),
    .run = run_plan};
