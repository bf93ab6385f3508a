#include "options.h"

#include <getopt.h>
#include <string.h>

enum { SOLVE = COMMAND_SOLVE, FIT = COMMAND_FIT, SOLVERS = SOLVE | FIT, ALL = ~0 };
enum {
  LEVERAGE = COMMAND_LEVERAGE,
  SAMPLE = COMMAND_SAMPLE,
  SKETCH = COMMAND_SKETCH,
  PLAN = COMMAND_PLAN
};
enum { READERS = SOLVERS | LEVERAGE | SAMPLE | SKETCH | PLAN | COMMAND_RUN | COMMAND_READER };
#define AT(member) offsetof(settings, member)

static const option_entry entries[] = {
    {SOLVE, 'o', "output", "X", parse_text, AT(output),
     "write x to .npy, .mtx, .csv, .tsv or .txt, perhaps with .gz"},
    {SOLVE, 0, "weights", "W", parse_text, AT(weights), "minimise the sum of w r^2"},
    {SOLVE, 0, "intercept", NULL, parse_flag, AT(intercept),
     "put a column of ones before A; it gives the first row of x"},
    {SOLVE, 0, "statistics", NULL, parse_flag, AT(statistics), "also report standard errors"},
    {SOLVERS, 0, "ridge", "L", parse_penalty, AT(ridge), "add L |x|^2, never for an intercept"},
    {FIT, 0, "method", "M", parse_method, AT(method), "exact (default), qr, sketch or sample"},
    {SOLVE, 0, "method", "M", parse_method, AT(method),
     "exact (default), qr, sketch, sample or lsmr"},
    {SOLVE, 0, "tolerance", "T", parse_probability, AT(tolerance),
     "lsmr: the relative error wanted in x (1e-10)"},
    {SOLVE, 0, "max-iterations", "N", parse_size, AT(most_iterations),
     "lsmr: the most iterations for each solve (10000)"},
    {SOLVE | PLAN, 0, "epsilon", "E", parse_positive, AT(epsilon),
     "aim for a squared residual within 1 + E of the best (0.1)"},
    {SOLVE | PLAN, 0, "failure", "P", parse_probability, AT(failure),
     "the probability of missing that aim (0.05)"},
    {FIT, 0, "epsilon", "E", parse_positive, AT(epsilon),
     "as in solve; the exact answer is cheaper here, and meets any E"},
    {FIT, 0, "failure", "P", parse_probability, AT(failure), "as in solve; it meets any P too"},
    {SOLVERS, 0, "count", "M", parse_size, AT(count), "sketch or sample: force one draw of M rows"},
    {SOLVE, 0, "no-full-pass", NULL, parse_flag, AT(no_full_pass),
     "sketch or sample: do not measure the residual"},
    {LEVERAGE, 'o', "output", "FILE", parse_text, AT(output),
     "write the scores, in any format of solve"},
    {LEVERAGE, 0, "approximate", NULL, parse_flag, AT(approximate),
     "estimate them from a sketch, where that is faster"},
    {LEVERAGE, 0, "weights", "W", parse_text, AT(weights), "multiply each row by the root of w"},
    {SAMPLE, 0, "count", "M", parse_size, AT(count), "how many to draw (Bernoulli: on average)"},
    {SAMPLE | PLAN, 0, "scores", "S", parse_text, AT(scores),
     "uniform (default), norm, leverage, approximate or a file"},
    {SAMPLE, 0, "scheme", "S", parse_scheme, AT(rule), "iid (default) or bernoulli"},
    {SAMPLE, 0, "fixed", "M1", parse_count, AT(fixed),
     "always take the first M1; they count towards M"},
    {SAMPLE, 0, "levels", "R:D,...", parse_levels, AT(levels), "draw D from each run of R rows"},
    {SAMPLE | PLAN, 0, "allow-zeros", NULL, parse_flag, AT(allow_zeros),
     "accept the bias of scores of 0 in a file"},
    {SAMPLE, 0, "no-distortion", NULL, parse_flag, AT(no_distortion),
     "do not measure the draw, which takes a factorisation of A"},
    {SAMPLE, 'o', "output", "FILE", parse_text, AT(output), "write two columns: rows and weights"},
    {LEVERAGE | SAMPLE, 0, "target", "B", parse_text, AT(target), "use the scores of [A B]"},
    {LEVERAGE | SAMPLE | PLAN, 0, "block", "K", parse_size, AT(block_rows),
     "treat each K consecutive rows as one"},
    {SKETCH, 0, "rows", "M", parse_size, AT(count), "of the sketch"},
    {SKETCH, 0, "kind", "K", parse_sketch_kind, AT(sketch_kind),
     "sparse (default), gaussian, or sample (uniform rows)"},
    {SKETCH, 0, "nonzeros", "Z", parse_size, AT(nonzeros), "sparse: in each column of S (8)"},
    {SKETCH, 'o', "output", "SA", parse_text, AT(output), "write S A, in any format of solve"},
    {PLAN, 0, "model", "M", parse_model, AT(model), "one of the classes below (subspace)"},
    {PLAN, 0, "dimension", "N", parse_size, AT(dimension), "see below"},
    {PLAN, 0, "sparsity", "S", parse_size, AT(sparsity), "see below"},
    {PLAN, 0, "width", "K", parse_size, AT(width), "see below"},
    {PLAN, 0, "pieces", "D", parse_positive, AT(pieces), "see below"},
    {PLAN, 0, "levels", "N:S,...", parse_levels, AT(levels), "see below"},
    {PLAN, 0, "shape", "AxB", parse_sides, AT(shape), "see below"},
    {PLAN, 0, "rank", "R", parse_sides, AT(ranks), "see below"},
    {PLAN, 0, "variation", "PHI", parse_positive, AT(variation),
     "of the class under the design (default: the least possible)"},
    {PLAN, 0, "coherence", "MU", parse_positive, AT(coherence),
     "the variation of vectors with one nonzero (1)"},
    {PLAN, 0, "alpha", "A", parse_positive, AT(alpha), "the design's lower bound (1)"},
    {PLAN, 0, "beta", "B", parse_positive, AT(beta), "the design's upper bound (1)"},
    {PLAN, 0, "measurement", "M", parse_measurement, AT(measurement),
     "rows (default), gaussian, subgaussian or entries"},
    {PLAN, 0, "matrix", "A", parse_text, AT(matrix), "find those four from the rows of A"},
    {PLAN, 0, "vectors", "V", parse_text, AT(vectors),
     "with --matrix: bases of a union, or differences of a network's outputs"},
    {PLAN, 'o', "output", "FILE", parse_text, AT(output),
     "with --matrix: write the best probabilities"},
    {SOLVERS | COMMAND_RUN, 0, "check", NULL, parse_flag, AT(check),
     "solve again by LAPACK, and compare"},
    {ALL, 0, "device", "D", parse_device, AT(device), "auto (default), cpu, cuda or cuda:N"},
    {READERS, 0, "seed", "S", parse_seed, AT(seed), "of all random choices (0)"},
    {READERS, 0, "memory", "SIZE", parse_bytes, AT(memory), "limit the working memory, as in 512M"},
    {READERS, 0, "delimiter", "C", parse_delimiter, AT(table.delimiter),
     "of text: a sign, tab or space (default: detected)"},
    {READERS, 0, "decimal", "C", parse_decimal_mark, AT(table.decimal_mark),
     "the decimal mark of text: . or , (default: detected)"},
    {READERS, 0, "encoding", "E", parse_text, AT(table.encoding),
     "of text, as in windows-1252 or utf-16 (default: UTF-8)"},
    {READERS, 0, "skip", "N", parse_count, AT(table.skip), "ignore the first N lines of text"},
    {READERS, 0, "skip-last", "N", parse_count, AT(table.skip_last),
     "ignore the last N lines that are not blank, such as totals"},
    {READERS, 0, "header", "[=ROWS]", parse_header, AT(table.header_rows),
     "text starts with a header; its first row has the names"},
    {READERS, 0, "no-header", NULL, parse_no_header, AT(table.header_rows),
     "text starts with data"},
    {ALL, 0, "json", NULL, parse_flag, AT(json), "print one JSON object"},
    {ALL, 'h', "help", NULL, parse_flag, AT(help), "print this help"},
};

/* getopt_long returns FIRST_ENTRY plus an entry's position. */
enum { SHARED_COUNT = sizeof entries / sizeof *entries, FIRST_ENTRY = 256 };

option_list options_of(const command *c) {
  option_list list = {0};
  for (const option_entry *own = c->options; own && own->name; own++)
    list.entries[list.count++] = own;
  for (int i = 0; i < SHARED_COUNT; i++)
    if (entries[i].commands & c->id) list.entries[list.count++] = &entries[i];
  return list;
}

bool is_optional(const option_entry *entry) {
  return entry->value_name && strncmp(entry->value_name, "[=", 2) == 0;
}

static void describe_to_getopt(const option_list *list, struct option *names, char *letters) {
  *letters++ = ':';
  for (int i = 0; i < list->count; i++) {
    const option_entry *entry = list->entries[i];
    int takes = entry->value_name ? required_argument : no_argument;
    if (is_optional(entry)) takes = optional_argument;
    *names++ = (struct option){entry->name, takes, NULL, FIRST_ENTRY + i};
    if (entry->letter) *letters++ = entry->letter;
    if (entry->letter && entry->value_name) *letters++ = ':';
  }
}

static const option_entry *find_entry(const option_list *list, int code) {
  for (int i = 0; i < list->count; i++)
    if (code == FIRST_ENTRY + i || code == list->entries[i]->letter) return list->entries[i];
  return NULL;
}

static bool refuse_option(const command *c, const option_list *list, int code, const char *given,
                          failure *why) {
  if (code == ':') return REFUSE(why, "%s needs a value", given);
  if (optopt >= FIRST_ENTRY)
    return REFUSE(why, "--%s takes no value", find_entry(list, optopt)->name);
  char letter[] = {'-', (char)optopt, '\0'};
  suggestion meant = {.word = given + strspn(given, "-")};
  for (int i = 0; i < list->count && !optopt; i++) suggestion_offer(&meant, list->entries[i]->name);
  if (meant.best)
    return REFUSE(why, "%s has no option %s; did you mean --%s?", c->name, given, meant.best);
  return REFUSE(why, "%s has no option %s; see `sketchfit %s --help`", c->name,
                optopt ? letter : given, c->name);
}

bool parse_options(const command *c, int count, char **arguments, settings *s, failure *why) {
  option_list list = options_of(c);
  struct option names[MOST_OPTIONS + 1] = {0};
  char letters[2 * MOST_OPTIONS + 2] = {0};
  describe_to_getopt(&list, names, letters);
  for (int code; (code = getopt_long(count, arguments, letters, names, NULL)) != -1;) {
    const option_entry *entry = find_entry(&list, code);
    if (!entry) return refuse_option(c, &list, code, arguments[optind - 1], why);
    char *values = entry->commands ? (char *)s : s->own;
    const char *expected = entry->parse(optarg, values + entry->offset);
    if (expected) return REFUSE(why, "--%s takes %s, not \"%s\"", entry->name, expected, optarg);
  }
  s->operands = arguments + optind;
  if (s->help || count - optind == c->operand_count) return true;
  return REFUSE(why, "%s takes %d file%s, not %d; usage: sketchfit %s", c->name, c->operand_count,
                plural(c->operand_count), count - optind, c->usage);
}

void split_pairs(const number_list *list, int64_t *firsts, int64_t *seconds) {
  for (int64_t i = 0; i < list->count; i++) (i % 2 ? seconds : firsts)[i / 2] = list->values[i];
}

skf_context_options context_options(const settings *s) {
  return (skf_context_options){.size = sizeof(skf_context_options),
                               .device = s->device.kind,
                               .device_index = s->device.index,
                               .memory_limit = s->memory};
}

skf_lstsq_options solver_options(const settings *s) {
  return (skf_lstsq_options){.size = sizeof(skf_lstsq_options),
                             .seed = s->seed,
                             .ridge = s->ridge,
                             .method = s->method,
                             .check = s->check,
                             .epsilon = s->epsilon,
                             .failure = s->failure,
                             .count = s->count,
                             .skip_full_pass = s->no_full_pass};
}

void print_command_help(const command *c) {
  printf("Usage: sketchfit %s\n\n%s.\n\nOptions:\n", c->usage, c->summary);
  option_list list = options_of(c);
  for (int i = 0; i < list.count; i++) {
    const option_entry *entry = list.entries[i];
    int width = entry->letter ? printf("  -%c, ", entry->letter) : printf("  ");
    width += printf("--%s", entry->name);
    if (entry->value_name)
      width += printf("%s%s", is_optional(entry) ? "" : " ", entry->value_name);
    printf("%*s%s\n", width < 22 ? 22 - width : 1, "", entry->help);
  }
  printf("\n%s", c->details);
}
