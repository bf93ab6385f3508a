/* sketchfit recover */
#include <inttypes.h>
#include <stddef.h>

#include "io/array_file.h"
#include "io/output.h"
#include "recover/command.h"
#include "report.h"
#include "solve/problem.h"

enum { STATUSES, STOPS, ITERATIONS, SPARSITIES, RESIDUALS, ERRORS, MEMBER_LISTS };

typedef struct {
  skf_context *ctx;
  const settings *s;
  const recover_settings *own;
  measurements data;
  loaded_network network;
  array vectors, x, signal, parameters;
  array members[MEMBER_LISTS]; /* only for a batch */
  skf_recover_report report;
  failure doubt; /* why x is not to be trusted */
  json_t *facts;
} recovery;

static bool check_request(const recovery *self, failure *why) {
  const recover_settings *own = self->own;
  skf_model_class kind = own->choice.model.kind;
  bool spanned = kind == SKF_MODEL_UNION || kind == SKF_MODEL_SUBSPACE;
  if (spanned != (own->vectors != NULL))
    return REFUSE(why, "--vectors and the models union and subspace go together");
  if ((kind == SKF_MODEL_NETWORK) != (own->layers.count > 0))
    return REFUSE(why, "--layer and the model network go together");
  const char *outputs[] = {own->output, own->parameters};
  for (int at = 0; at < 2; at++) {
    if (outputs[at]) TRY(check_array_output(outputs[at], 2, why));
    for (int operand = 0; operand < 2; operand++)
      TRY(check_not_input(outputs[at], self->s->operands[operand], why));
  }
  return true;
}

/* As many columns as B, and as many dimensions. */
static bool create_like_b(const recovery *self, int64_t rows, skf_dtype dtype, array *a,
                          failure *why) {
  const array *b = &self->data.b;
  return array_create(a, element_of(dtype), b->dimensions, (int64_t[]){rows, b->shape[1]}, why);
}

static bool create_outputs(recovery *self, skf_recover_options *options, failure *why) {
  const skf_model *model = &self->own->choice.model;
  int64_t count = self->data.b.shape[1], parameters = 1;
  TRY(create_like_b(self, self->data.cols, self->data.dtype, &self->x, why));
  if (model->kind == SKF_MODEL_NETWORK) parameters = self->network.layers[0].weights.cols;
  if (model->kind == SKF_MODEL_TONES) /* the library refuses more tones than samples */
    parameters = 2 * (model->sparsity < self->data.b.shape[0] ? model->sparsity : 1);
  if (self->own->parameters || model->kind == SKF_MODEL_NETWORK || model->kind == SKF_MODEL_TONES ||
      model->kind == SKF_MODEL_UNION)
    TRY(create_like_b(self, parameters,
                      model->kind == SKF_MODEL_TONES ? SKF_COMPLEX128 : SKF_FLOAT64,
                      &self->parameters, why));
  if (count == 1 || options->joint) return true;
  const element types[MEMBER_LISTS] = {{'i', 4, false}, {'i', 4, false}, {'i', 8, false},
                                       {'i', 8, false}, {'f', 8, false}, {'f', 8, false}};
  for (int at = 0; at < MEMBER_LISTS; at++)
    TRY(array_create(&self->members[at], types[at], 1, &count, why));
  options->statuses = (int32_t *)self->members[STATUSES].data;
  options->stops = (int32_t *)self->members[STOPS].data;
  options->iteration_counts = (int64_t *)self->members[ITERATIONS].data;
  options->sparsities = (int64_t *)self->members[SPARSITIES].data;
  options->residual_norms = (double *)self->members[RESIDUALS].data;
  options->error_estimates = (double *)self->members[ERRORS].data;
  return true;
}

/* True once x is written, sound or not. */
static bool solve(recovery *self, failure *why) {
  const recover_settings *own = self->own;
  measurements *data = &self->data;
  skf_model model = own->choice.model;
  skf_matrix vectors, points, parameters;
  skf_recover_options options = {.size = sizeof options,
                                 .noise = own->noise,
                                 .tolerance = own->tolerance,
                                 .iterations = own->iterations,
                                 .seed = self->s->seed,
                                 .joint = own->joint || own->choice.joint,
                                 .l1 = own->choice.l1,
                                 .penalty = own->penalty,
                                 .unweighted = own->unweighted,
                                 .network = own->layers.count ? &self->network.network : NULL,
                                 .starts = own->starts,
                                 .lowest_frequency = own->choice.lowest_frequency,
                                 .highest_frequency = own->choice.highest_frequency};
  model.sizes = own->choice.sizes;
  model.ranks = own->choice.ranks;
  TRY(load_network(&own->layers, &self->s->table, &self->network, why));
  if (own->vectors) {
    bool is_complex = data->b.element.kind == 'c';
    TRY(read_finite(own->vectors, &self->s->table, is_complex ? SKF_COMPLEX128 : SKF_FLOAT64,
                    &self->vectors, why));
    vectors = array_view(&self->vectors);
    model.vectors = &vectors;
  }
  if (data->points.data) {
    points = array_view(&data->points);
    options.points = &points;
  }
  TRY(create_outputs(self, &options, why));
  if (self->parameters.data) {
    parameters = array_view(&self->parameters);
    options.parameters = &parameters;
  }
  skf_matrix b = array_view(&data->b), x = array_view(&self->x);
  self->report.size = sizeof self->report;
  skf_status status = skf_recover(self->ctx, data->op, &b, &model, &options, &x, &self->report);
  if (self->report.count) {
    if (status != SKF_OK) set_failure(&self->doubt, 1, "%s", skf_message(self->ctx));
    return true;
  }
  if (status == SKF_NON_FINITE) TRY(check_finite(&data->a, why) && check_finite(&data->b, why));
  return accept_status(self->ctx, status, why);
}

/* With --basis, x is the signal and not its coefficients. */
static bool synthesise(recovery *self, failure *why) {
  if (!self->data.synthesis) return true;
  TRY(create_like_b(self, self->data.cols, self->data.dtype, &self->signal, why));
  skf_matrix from = array_view(&self->x), to = array_view(&self->signal);
  return accept_status(self->ctx,
                       skf_operator_apply(self->ctx, self->data.synthesis, 0, &from, &to), why);
}

static void collect_facts(recovery *self) {
  const skf_recover_report *report = &self->report;
  const model_choice *choice = &self->own->choice;
  skf_model_class kind = choice->model.kind;
  self->facts = json_pack(
      "{ss ss ss sI sI so so sI}", "status", skf_status_name(report->status), "stop",
      skf_recover_stop_name(report->stop), "model", choice->l1 ? "l1" : skf_model_name(kind),
      "rows", (json_int_t)self->data.b.shape[0], "cols", (json_int_t)self->data.cols,
      "residual_norm", json_number(report->residual_norm), "error_estimate",
      json_number(report->error_estimate), "iterations", (json_int_t)report->iterations);
  if (kind == SKF_MODEL_SPARSE || kind == SKF_MODEL_BLOCKS || kind == SKF_MODEL_LEVELS)
    json_object_set_new(self->facts, "sparsity", json_integer(report->sparsity));
  if (report->count > 1)
    json_object_update_new(self->facts, json_pack("{sI sI}", "members", (json_int_t)report->count,
                                                  "failed", (json_int_t)report->failed));
  json_object_set_new(self->facts, "device", json_device(report->device, report->device_index));
  json_object_set_new(self->facts, "seconds", json_number(report->seconds));
}

static const char *stop_name(const recovery *self, int64_t member) {
  return skf_recover_stop_name(((const int32_t *)self->members[STOPS].data)[member]);
}

static bool print_as_json(const recovery *self, const array *x, failure *why) {
  const array *members = self->members;
  if (members[STOPS].data) {
    json_t *stops = json_array();
    for (int64_t at = 0; at < self->report.count; at++)
      json_array_append_new(stops, json_string(stop_name(self, at)));
    json_object_set_new(self->facts, "stop", stops);
  }
  const json_list lists[] = {{"status", &members[STATUSES], true},
                             {"iterations", &members[ITERATIONS], false},
                             {"sparsity", &members[SPARSITIES], false},
                             {"residual_norm", &members[RESIDUALS], false},
                             {"error_estimate", &members[ERRORS], false},
                             {"parameters", &self->parameters, false},
                             {"x", x, false}};
  int count = (int)(sizeof lists / sizeof *lists) - (self->own->output != NULL);
  return print_json(self->facts, lists, count, why);
}

enum { SHOWN_LINES = 40, SHOWN_COLUMNS = 4 };

/* Shows the rows that are not zero, as far as there is room. */
static void print_rows(const char *title, const array *a) {
  int64_t cols = a->shape[1], lines = 0;
  int width = a->element.kind == 'c' ? 34 : 18;
  printf("\n%6s %*s\n", "index", width, title);
  for (int64_t row = 0; row < a->shape[0] && lines <= SHOWN_LINES; row++) {
    bool shown = a->shape[0] == 1;
    for (int64_t col = 0; col < cols; col++) shown |= array_entry(a, row * cols + col) != 0;
    if (!shown || lines++ == SHOWN_LINES) continue;
    printf("%6" PRId64, row);
    for (int64_t col = 0; col < cols && col < SHOWN_COLUMNS; col++)
      printf(" %*s", width,
             entry_text(a, row * cols + col, fits_single_precision(a->element) ? 7 : 10).text);
    puts(cols > SHOWN_COLUMNS ? " ..." : "");
  }
  if (lines > SHOWN_LINES || cols > SHOWN_COLUMNS)
    puts("This is only the start: --json and -o give all.");
  else if (lines < a->shape[0])
    puts("The other entries are zero.");
}

static void print_members(const recovery *self) {
  printf("\n%6s  %-13s %10s %14s\n", "member", "stop", "iterations", "residual norm");
  for (int64_t at = 0; at < self->report.count && at < SHOWN_LINES / 4; at++)
    printf("%6" PRId64 "  %-13s %10s %14s\n", at, stop_name(self, at),
           entry_text(&self->members[ITERATIONS], at, 10).text,
           entry_text(&self->members[RESIDUALS], at, 8).text);
  puts("--json gives every member, and -o all of x.");
}

static bool recover(recovery *self, failure *why) {
  const recover_settings *own = self->own;
  TRY(check_request(self, why) && load_measurements(self->ctx, self->s, &self->data, why));
  TRY(solve(self, why) && synthesise(self, why));
  const array *x = self->signal.data ? &self->signal : &self->x;
  if (own->output) TRY(write_array(own->output, x, why));
  if (own->parameters) TRY(write_array(own->parameters, &self->parameters, why));
  collect_facts(self);
  if (self->s->json) {
    TRY(print_as_json(self, x, why));
  } else {
    print_facts(self->facts);
    if (self->report.count > 1) print_members(self);
    if (self->report.count == 1 && self->parameters.data)
      print_rows("parameter", &self->parameters);
    if (self->report.count == 1 && !own->output) print_rows("x", x);
  }
  *why = self->doubt;
  return self->report.status == SKF_OK;
}

static bool run_recover(skf_context *ctx, const settings *s, failure *why) {
  recover_settings *own = s->own;
  if (!own->choice.given) parse_model_choice("sparse", &own->choice);
  recovery self = {.ctx = ctx, .s = s, .own = own};
  bool succeeded = recover(&self, why);
  json_decref(self.facts);
  measurements_free(&self.data);
  network_free(&self.network);
  array *arrays[] = {&self.vectors, &self.x, &self.signal, &self.parameters};
  for (int at = 0; at < 4; at++) array_free(arrays[at]);
  for (int at = 0; at < MEMBER_LISTS; at++) array_free(&self.members[at]);
  return succeeded;
}

#define AT(member) offsetof(recover_settings, member)

static const option_entry options[] = {
    {0, 0, "model", "M", parse_model_choice, AT(choice), "one of the classes below (sparse)"},
    {0, 'o', "output", "X", parse_text, AT(output), "write x, in any format of solve"},
    {0, 0, "noise", "N", parse_penalty, AT(noise), "the norm of the noise in a column of B"},
    {0, 0, "joint", NULL, parse_flag, AT(joint), "the columns of X share their nonzero rows"},
    {0, 0, "penalty", "L", parse_probability, AT(penalty),
     "l1: as a fraction of the least that gives x = 0"},
    {0, 0, "unweighted", NULL, parse_flag, AT(unweighted),
     "l1: do not weight each entry by its column's length"},
    {0, 0, "rows", "FILE", parse_text, AT(rows),
     "the rows of A that were sampled, or what `sample -o` wrote"},
    {0, 0, "mask", "FILE", parse_text, AT(mask),
     "nonzero where A was sampled; B may have the same shape"},
    {0, 0, "weights", "W", parse_text, AT(weights), "minimise the sum of w r^2"},
    {0, 0, "basis", "T", parse_text, AT(basis),
     "apply the model to this transform of x, as in wavelet:1024"},
    {0, 0, "vectors", "V", parse_text, AT(vectors), "union: the subspaces' bases, side by side"},
    {0, 0, "layer", "L", parse_layer, AT(layers), LAYER_HELP},
    {0, 0, "starts", "N", parse_size, AT(starts), "network: random starts (10)"},
    {0, 0, "points", "T", parse_text, AT(points),
     "tones: the signal's points, if A measures that signal"},
    {0, 0, "parameters", "FILE", parse_text, AT(parameters),
     "write the piece, latent vector, or frequencies and amplitudes"},
    {0, 0, "tolerance", "T", parse_probability, AT(tolerance),
     "a residual below this fraction of B is an exact fit (1e-10)"},
    {0, 0, "iterations", "N", parse_size, AT(iterations), "at most this many"},
    {0}};

const command recover_command = {
    .id = COMMAND_READER,
    .name = "recover",
    .usage = "recover A B [--model M] [-o X] [OPTIONS]",
    .summary = "Find a sparse, low-rank or other structured x from few measurements",
    .details =
        "The models:\n\n"
        "  sparse[:S]         S nonzeros, or as many as the data show\n"
        "  joint[:S]          the same, in rows that all columns share\n"
        "  blocks:S:WIDTH     S nonzero blocks; S may be auto\n"
        "  levels:N:S,...     S nonzeros in each run of N\n"
        "  l1                 basis pursuit, or with --noise or --penalty\n"
        "  lowrank:R:SHAPE    as in 2:30x30 or 2x2x2:10x10x10; x is in C order\n"
        "  union:D            one of D subspaces, with --vectors\n"
        "  tones:S:LOW:HIGH   a sum of S terms c exp(i f t); A holds the points t\n"
        "  network            an output of the network that --layer describes\n\n"
        "A is a file, or one of these operators; --rows or --mask takes some of its rows:\n\n"
        "  fourier:SHAPE  cosine:SHAPE  hadamard:SHAPE  wavelet:SHAPE[:TAPS]\n"
        "  entries:SHAPE  gaussian:ROWSxCOLS  signs:ROWSxCOLS\n\n"
        "Each column of B is a signal of its own. `stop` says why the solver stopped. The exit\n"
        "status is 1, and x is still written, unless the data show that x was recovered.\n\n"
        "Examples:\n"
        "  sketchfit recover A.npy b.npy --model sparse:10 -o x.npy\n"
        "  sketchfit recover fourier:65536 b.npy --rows rows.npy --model l1 --noise 0.01\n"
        "  sketchfit recover entries:30x30 M.npy --mask seen.npy --model lowrank:2:30x30\n",
    .operand_count = 2,
    .options = options,
    .own_size = sizeof(recover_settings),
    .run = run_recover};
