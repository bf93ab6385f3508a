#include "options.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MISUSE(...) errx(BENCH_EXIT_USAGE, __VA_ARGS__)

static void print_help(void) {
  puts("Times sketchfit beside one read of the data, the normal equations and Householder QR.\n"
       "\n"
       "  sketchfit-bench [SUITE...] [OPTION...]         named cases; by default, overview\n"
       "  sketchfit-bench --shape 1000000x50 [OPTION...]  your own cases\n"
       "  sketchfit-bench demo                           one large solve, checked by LAPACK\n"
       "\n"
       "Suites:");
  for (const bench_suite *suite = bench_suites; suite->heading.name; suite++)
    printf("  %-10s %s\n", suite->heading.name, suite->heading.summary);
  puts("  targets    All of these but overview\n"
       "\n"
       "Your own cases:\n"
       "  --shape ROWSxCOLS,...  or COLS alone, with rows to fill --bytes\n"
       "  --batch COUNT|auto     members of that shape; auto fills --bytes\n"
       "  --dtype TYPE           float64 (default), float32, complex128 or complex64\n"
       "  --layout LAYOUT        column (default), row or both\n"
       "  --condition NUMBER     of A (default 2)\n"
       "  --residual SHARE       |r| / |b| (default 0.1)\n"
       "  --rhs COUNT            right-hand sides (default 1)\n"
       "  --weights              give the rows weights\n"
       "  --data PLACE           for one problem on a GPU: device (default), pinned or pageable\n"
       "  --mixed                batch members of five sizes around the shape\n"
       "  --deficient SHARE      of batch members that lack one rank\n"
       "  --work WORK            solve (default), sketch-solve, sample-solve, or in plain float64\n"
       "                         jobs, leverage, sketch or draws (from a shape ROWSx1 of scores)\n"
       "  --count ROWS           of the sketch, or to draw (default: chosen from the shape)\n"
       "  --epsilon NUMBER       for sketch-solve and sample-solve (default 0.5)\n"
       "  --nonzeros COUNT       in each column of a sketch (default 8)\n"
       "  --replicates COUNT     for jobs (default 1000)\n"
       "\n"
       "Options:\n"
       "  --device DEVICE        auto (default: the GPU if there is one), cpu or cuda[:N]\n"
       "  --bytes SIZE           of A, such as 512M or 4G\n"
       "  --qr                   also time sketchfit's qr method\n"
       "  --seconds TIME         to spend repeating each method (default 0.2)\n"
       "  --seed SEED            of the data\n"
       "  --json, --markdown     in place of the table\n"
       "  --chart FILE.svg       draw your own cases, or else the first suite\n"
       "\n"
       "OMP_NUM_THREADS sets the threads. The exit status is 1 if sketchfit failed to answer a "
       "case,\n"
       "2 for bad usage, and otherwise 0, whether or not the targets were met.");
}

static double parse_number(const char *option, const char *text, double least, double most) {
  char *end = NULL;
  double value = strtod(text, &end);
  if (end == text || *end || !(value >= least && value <= most))
    MISUSE("--%s takes a number from %g to %g, not '%s'", option, least, most, text);
  return value;
}

static uint64_t parse_whole(const char *option, const char *text, uint64_t least, uint64_t most) {
  char *end = NULL;
  long double value = strtold(text, &end); /* holds 64 bits, and takes 1e6 */
  if (!isdigit((unsigned char)*text) || *end || value != floorl(value) || value < least ||
      value > most)
    MISUSE("--%s takes whole numbers from %" PRIu64 " to %" PRIu64 ", not '%s'", option, least,
           most, text);
  return value;
}

/* `words` are separated by '|'. Returns the position of `text` among them. */
static int parse_word(const char *option, const char *text, const char *words) {
  int position = 0;
  for (const char *word = words; *word; position++) {
    size_t length = strcspn(word, "|");
    if (length == strlen(text) && !strncmp(word, text, length)) return position;
    word += length + (word[length] == '|');
  }
  MISUSE("--%s takes %s, not '%s'", option, words, text);
}

static double parse_bytes(const char *text) {
  static const char units[] = "KMGT";
  char *end = NULL;
  double bytes = strtod(text, &end);
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
  if (end[unit != NULL] || !(bytes >= 1 && isfinite(bytes)))
    MISUSE("--bytes takes a size such as 512M or 4G, not '%s'", text);
  return bytes;
}

static void parse_shapes(char *list, bench_options *options) {
  for (char *shape; (shape = strsep(&list, ","));) {
    if (options->shape_count == BENCH_MOST_SHAPES)
      MISUSE("one run takes at most %d shapes", BENCH_MOST_SHAPES);
    char *first = strsep(&shape, "x");
    int64_t rows = shape ? (int64_t)parse_whole("shape", first, 1, INT32_MAX) : BENCH_FROM_BYTES;
    int64_t cols = parse_whole("shape", shape ? shape : first, 1, INT32_MAX);
    if (shape && rows < cols)
      MISUSE("%sx%s has fewer rows than columns, which the peers cannot solve", first, shape);
    options->shapes[options->shape_count].rows = rows;
    options->shapes[options->shape_count++].cols = cols;
  }
}

static void parse_device(const char *text, bench_options *options) {
  bool is_numbered = !strncmp(text, "cuda:", 5);
  options->device = is_numbered ? SKF_DEVICE_CUDA : parse_word("device", text, "auto|cpu|cuda");
  options->device_index = is_numbered ? parse_whole("device cuda:N", text + 5, 0, INT32_MAX) : 0;
}

/* Options that describe the user's own cases have capital letters. */
static const struct option long_options[] = {{"shape", required_argument, NULL, 'S'},
                                             {"batch", required_argument, NULL, 'B'},
                                             {"dtype", required_argument, NULL, 'T'},
                                             {"layout", required_argument, NULL, 'L'},
                                             {"condition", required_argument, NULL, 'C'},
                                             {"residual", required_argument, NULL, 'R'},
                                             {"rhs", required_argument, NULL, 'K'},
                                             {"weights", no_argument, NULL, 'W'},
                                             {"data", required_argument, NULL, 'P'},
                                             {"mixed", no_argument, NULL, 'M'},
                                             {"deficient", required_argument, NULL, 'D'},
                                             {"work", required_argument, NULL, 'O'},
                                             {"count", required_argument, NULL, 'N'},
                                             {"epsilon", required_argument, NULL, 'E'},
                                             {"nonzeros", required_argument, NULL, 'Z'},
                                             {"replicates", required_argument, NULL, 'I'},
                                             {"device", required_argument, NULL, 'd'},
                                             {"bytes", required_argument, NULL, 'b'},
                                             {"qr", no_argument, NULL, 'q'},
                                             {"seconds", required_argument, NULL, 't'},
                                             {"seed", required_argument, NULL, 's'},
                                             {"json", no_argument, NULL, 'j'},
                                             {"markdown", no_argument, NULL, 'm'},
                                             {"chart", required_argument, NULL, 'c'},
                                             {"help", no_argument, NULL, 'h'},
                                             {NULL, 0, NULL, 0}};

static void apply_option(int letter, const char *name, char *text, bench_options *options) {
  bench_spec *spec = &options->spec;
  switch (letter) {
  case 'S': parse_shapes(text, options); break;
  case 'B':
    spec->count =
        strcmp(text, "auto") ? (int64_t)parse_whole(name, text, 1, INT32_MAX) : BENCH_FROM_BYTES;
    break;
  case 'T': spec->dtype = parse_word(name, text, "float64|float32|complex128|complex64"); break;
  case 'L':
    options->both_layouts = parse_word(name, text, "column|row|both") == 2;
    spec->layout = strcmp(text, "row") ? SKF_COLUMN_MAJOR : SKF_ROW_MAJOR;
    break;
  case 'C': spec->condition = parse_number(name, text, 1, 1e20); break;
  case 'R': spec->residual = parse_number(name, text, 0, 0.999); break;
  case 'K': spec->right_sides = parse_whole(name, text, 1, INT32_MAX); break;
  case 'W': spec->weighted = true; break;
  case 'P': spec->data = parse_word(name, text, "device|pinned|pageable"); break;
  case 'M': spec->mixed = true; break;
  case 'D': spec->deficient = parse_number(name, text, 0, 1); break;
  case 'O':
    spec->work =
        parse_word(name, text, "solve|sketch-solve|sample-solve|jobs|leverage|sketch|draws");
    break;
  case 'N': spec->drawn = parse_whole(name, text, 1, INT32_MAX); break;
  case 'E': spec->epsilon = parse_number(name, text, 1e-6, 1e6); break;
  case 'Z': spec->nonzeros = parse_whole(name, text, 1, INT32_MAX); break;
  case 'I': spec->replicates = parse_whole(name, text, 1, INT32_MAX); break;
  case 'd': parse_device(text, options); break;
  case 'b': options->bytes = parse_bytes(text); break;
  case 'q': options->effort.with_qr = true; break;
  case 't': options->effort.seconds = parse_number(name, text, 0, 3600); break;
  case 's': spec->seed = parse_whole(name, text, 0, INT64_MAX); break;
  case 'j':
  case 'm':
    if (options->format != BENCH_TABLE) MISUSE("choose one of --json and --markdown");
    options->format = letter == 'j' ? BENCH_JSON : BENCH_MARKDOWN;
    break;
  case 'c': options->chart = text; break;
  case 'h': print_help(); exit(0);
  default: MISUSE("try --help"); /* getopt has named the mistake */
  }
}

static bool names(const char *name, const bench_suite *suite) {
  return !strcmp(name, suite->heading.name) || (suite->has_targets && !strcmp(name, "targets"));
}

static void check_suite_name(const char *name) {
  for (const bench_suite *suite = bench_suites; suite->heading.name; suite++)
    if (names(name, suite)) return;
  if (!strcmp(name, "demo")) MISUSE("demo runs alone");
  MISUSE("there is no suite '%s'; --help lists them", name);
}

static void check_work(const bench_spec *spec) {
  if (spec->drawn && (spec->work == BENCH_SOLVE || spec->work == BENCH_LEVERAGE))
    MISUSE("--count needs --work that sketches or draws");
  if (spec->epsilon && !bench_is_approximate(spec))
    MISUSE("--epsilon needs --work sketch-solve or sample-solve");
  if (spec->nonzeros && spec->work != BENCH_SKETCH) MISUSE("--nonzeros needs --work sketch");
  if (spec->replicates && spec->work != BENCH_JOBS) MISUSE("--replicates needs --work jobs");
  if (spec->work == BENCH_SOLVE) return;
  if (spec->count || spec->data != BENCH_RESIDENT) MISUSE("--batch and --data need --work solve");
  if (!bench_is_approximate(spec) &&
      (spec->dtype != SKF_FLOAT64 || spec->right_sides > 1 || spec->weighted))
    MISUSE("this --work takes no --dtype, --rhs or --weights");
}

static void check_own_cases(const bench_options *options) {
  const bench_spec *spec = &options->spec;
  check_work(spec);
  if (!spec->count && (spec->mixed || spec->deficient))
    MISUSE("--mixed and --deficient need --batch");
  if (spec->count && spec->data != BENCH_RESIDENT)
    MISUSE("--data is for single problems, not --batch");
  for (int i = 0; i < options->shape_count; i++) {
    bool has_rows = options->shapes[i].rows != BENCH_FROM_BYTES;
    if (spec->count && !has_rows) MISUSE("--batch needs shapes of the form ROWSxCOLS");
    if (spec->work == BENCH_DRAWS && options->shapes[i].cols > 1)
      MISUSE("--work draws needs shapes of the form ROWSx1");
  }
}

void bench_parse_options(int argc, char **argv, bench_options *options) {
  *options = (bench_options){.spec = bench_default_spec(), .effort.seconds = 0.2};
  const char *own_option = NULL;
  for (int letter, index = 0;
       (letter = getopt_long(argc, argv, "h", long_options, &index)) != -1;) {
    apply_option(letter, long_options[index].name, optarg, options);
    if (isupper(letter)) own_option = long_options[index].name;
  }
  options->suites = argv + optind;
  options->suite_count = argc - optind;
  options->is_demo = options->suite_count == 1 && !strcmp(options->suites[0], "demo");
  if (options->is_demo &&
      (own_option || options->chart || options->format != BENCH_TABLE || options->effort.with_qr))
    MISUSE("demo takes only --device, --bytes and --seed");
  if (own_option && !options->shape_count)
    MISUSE("--%s describes your own cases, so it needs --shape", own_option);
  if (own_option && options->suite_count)
    MISUSE("give either --shape or suites, but '%s' came with --shape", options->suites[0]);
  for (int i = 0; i < options->suite_count && !options->is_demo; i++)
    check_suite_name(options->suites[i]);
  check_own_cases(options);
}

static void add_own_cases(const bench_options *options, bench_planner planner) {
  static const bench_heading own = {"own", "Your own cases"};
  planner.suite = &own;
  if (options->spec.data != BENCH_RESIDENT && !planner.is_gpu) MISUSE("--data needs a GPU");
  for (int i = 0; i < options->shape_count; i++) {
    bench_spec spec = options->spec;
    spec.rows = options->shapes[i].rows;
    spec.cols = options->shapes[i].cols;
    bench_add_case(&planner, spec);
    spec.layout = SKF_ROW_MAJOR;
    if (options->both_layouts) bench_add_case(&planner, spec);
  }
}

static void add_suites(const char *name, bench_planner planner) {
  int before = planner.plan->count;
  for (const bench_suite *suite = bench_suites; suite->heading.name; suite++) {
    planner.suite = &suite->heading;
    if (names(name, suite)) suite->add_cases(&planner);
  }
  if (planner.plan->count == before) MISUSE("the suite '%s' needs a GPU", name);
}

void bench_make_plan(const bench_options *options, const bench_machine *machine, bench_plan *plan) {
  bench_planner planner = {.plan = plan,
                           .is_gpu = machine->is_gpu,
                           .memory = bench_memory_bytes(machine),
                           .bytes = options->bytes,
                           .seed = options->spec.seed};
  plan->count = 0;
  if (options->shape_count) add_own_cases(options, planner);
  for (int i = 0; i < options->suite_count; i++) add_suites(options->suites[i], planner);
  if (!plan->count) add_suites(bench_suites[0].heading.name, planner);
}
