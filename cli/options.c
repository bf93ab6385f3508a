#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/number.h"

enum { HIGHEST_DEGREE = 100 };

/* Each stores a value. It returns NULL, or what the text should have been. */
typedef const char *value_parser(const char *text, void *value);

static const char *parse_flag(const char *text, void *value) {
  (void)text;
  *(bool *)value = true;
  return NULL;
}

static const char *parse_text(const char *text, void *value) {
  *(const char **)value = text;
  return *text ? NULL : "a name";
}

static bool read_whole_number(const char *text, int64_t least, int64_t most, int64_t *value) {
  span rest = span_of(text);
  return take_whole_number(&rest, value) && !span_length(rest) && *value >= least && *value <= most;
}

static const char *parse_count(const char *text, void *value) {
  return read_whole_number(text, 0, INT64_MAX, value) ? NULL : "a whole number, 0 or more";
}

static const char *parse_degree(const char *text, void *value) {
  return read_whole_number(text, 1, HIGHEST_DEGREE, value) ? NULL : "a whole number from 1 to 100";
}

static const char *parse_header(const char *text, void *value) {
  return read_whole_number(text ? text : "1", 1, 100, value) ? NULL : "from 1 to 100 rows";
}

static const char *parse_no_header(const char *text, void *value) {
  (void)text;
  *(int64_t *)value = HEADER_NONE;
  return NULL;
}

static const char *parse_seed(const char *text, void *value) {
  char *end;
  errno = 0;
  *(uint64_t *)value = strtoull(text, &end, 10);
  return is_digit(*text) && !*end && !errno ? NULL : "a whole number from 0 to 2^64 - 1";
}

static const char *parse_penalty(const char *text, void *value) {
  double *penalty = value;
  span all = span_of(text);
  bool sound = parse_number(all.start, all.end, '.', penalty) == all.end && isfinite(*penalty);
  return sound && *penalty >= 0 ? NULL : "a number, 0 or more";
}

static const char *parse_bytes(const char *text, void *value) {
  static const char units[] = "kmgt", expected[] = "a size such as 512M or 2G";
  span rest = span_of(text);
  double bytes;
  rest.start = parse_number(rest.start, rest.end, '.', &bytes);
  if (!rest.start) return expected;
  const char *unit = *rest.start ? strchr(units, *rest.start | ' ') : NULL;
  if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
  rest.start += unit != NULL;
  bool ends = !*rest.start || span_is(rest, "B") || (unit && span_is(rest, "iB"));
  if (!ends || !(bytes >= 1 && bytes < 0x1p63)) return expected;
  *(uint64_t *)value = (uint64_t)bytes;
  return NULL;
}

static const char *parse_method(const char *text, void *value) {
  for (skf_method method = SKF_METHOD_EXACT; method <= SKF_METHOD_QR; method++) {
    *(skf_method *)value = method;
    if (strcmp(text, skf_method_name(method)) == 0) return NULL;
  }
  bool approximate = strcmp(text, "sketch") == 0 || strcmp(text, "sample") == 0;
  return approximate ? "exact or qr (this version has no approximate methods)" : "exact or qr";
}

static const char *parse_device(const char *text, void *value) {
  device_choice *device = value;
  int64_t index = 0;
  if (strcmp(text, "auto") == 0)
    device->kind = SKF_DEVICE_AUTO;
  else if (strcmp(text, "cpu") == 0)
    device->kind = SKF_DEVICE_CPU;
  else if (strcmp(text, "cuda") == 0 ||
           (strncmp(text, "cuda:", 5) == 0 && read_whole_number(text + 5, 0, INT_MAX, &index)))
    device->kind = SKF_DEVICE_CUDA;
  else
    return "auto, cpu, cuda or cuda:N";
  device->index = (int)index;
  return NULL;
}

static const char *parse_delimiter(const char *text, void *value) {
  static const char *const names[][2] = {
      {"comma", ","}, {"semicolon", ";"}, {"tab", "\t"}, {"\\t", "\t"}, {"space", " "}};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strcmp(text, names[i][0]) == 0) text = names[i][1];
  *(char *)value = *text;
  return strlen(text) == 1 && strchr(",;|:~^&!@$*/=\t ", *text)
             ? NULL
             : "tab, space or one sign such as , ; or |";
}

static const char *parse_decimal_mark(const char *text, void *value) {
  *(char *)value = *text;
  return strcmp(text, ".") == 0 || strcmp(text, ",") == 0 ? NULL : "a point or a comma";
}

typedef struct {
  unsigned commands;
  char letter;
  const char *name;
  const char *value_name; /* NULL for a flag; in brackets if it may be left out */
  value_parser *parse;
  size_t offset;
  const char *help;
} option_entry;

enum { SOLVE = COMMAND_SOLVE, FIT = COMMAND_FIT, SOLVERS = SOLVE | FIT, ALL = ~0 };
#define AT(member) offsetof(settings, member)

static const option_entry entries[] = {
    {SOLVE, 'o', "output", "X", parse_text, AT(output),
     "write x to .npy, .mtx, .csv, .tsv or .txt, perhaps with .gz"},
    {SOLVE, 0, "weights", "W", parse_text, AT(weights), "minimise the sum of w r^2"},
    {SOLVE, 0, "intercept", NULL, parse_flag, AT(intercept),
     "put a column of ones before A; it gives the first row of x"},
    {SOLVE, 0, "statistics", NULL, parse_flag, AT(statistics), "also report standard errors"},
    {FIT, 0, "target", "NAME", parse_text, AT(target), "the column to predict"},
    {FIT, 0, "columns", "A,B", parse_text, AT(columns), "the predictors (default: all others)"},
    {FIT, 0, "degree", "D", parse_degree, AT(degree), "add powers of each predictor up to D"},
    {FIT, 0, "weights", "NAME", parse_text, AT(weights), "a column w: minimise the sum of w r^2"},
    {FIT, 0, "no-intercept", NULL, parse_flag, AT(no_intercept), "fit through the origin"},
    {SOLVERS, 0, "ridge", "L", parse_penalty, AT(ridge), "add L |x|^2, never for an intercept"},
    {SOLVERS, 0, "method", "M", parse_method, AT(method), "exact (default) or qr"},
    {SOLVERS, 0, "check", NULL, parse_flag, AT(check), "solve again by LAPACK, and compare"},
    {ALL, 0, "device", "D", parse_device, AT(device), "auto (default), cpu, cuda or cuda:N"},
    {SOLVERS, 0, "seed", "S", parse_seed, AT(seed), "changes the answer only by rounding"},
    {SOLVERS, 0, "memory", "SIZE", parse_bytes, AT(memory),
     "limit the solver's working memory, as in 512M"},
    {SOLVERS, 0, "delimiter", "C", parse_delimiter, AT(table.delimiter),
     "of text: a sign, tab or space (default: detected)"},
    {SOLVERS, 0, "decimal", "C", parse_decimal_mark, AT(table.decimal_mark),
     "the decimal mark of text: . or , (default: detected)"},
    {SOLVERS, 0, "skip", "N", parse_count, AT(table.skip), "ignore the first N lines of text"},
    {SOLVERS, 0, "header", "[=ROWS]", parse_header, AT(table.header_rows),
     "text starts with a header; its first row has the names"},
    {SOLVERS, 0, "no-header", NULL, parse_no_header, AT(table.header_rows),
     "text starts with data"},
    {ALL, 0, "json", NULL, parse_flag, AT(json), "print one JSON object"},
    {ALL, 'h', "help", NULL, parse_flag, AT(help), "print this help"},
};

/* getopt_long returns FIRST_ENTRY plus an entry's position. */
enum { ENTRY_COUNT = sizeof entries / sizeof *entries, FIRST_ENTRY = 256 };

static bool is_optional(const option_entry *entry) {
  return entry->value_name && *entry->value_name == '[';
}

static void list_options(const command *c, struct option *names, char *letters) {
  *letters++ = ':';
  for (int i = 0; i < ENTRY_COUNT; i++) {
    const option_entry *entry = &entries[i];
    if (!(entry->commands & c->id)) continue;
    int takes = entry->value_name ? required_argument : no_argument;
    if (is_optional(entry)) takes = optional_argument;
    *names++ = (struct option){entry->name, takes, NULL, FIRST_ENTRY + i};
    if (entry->letter) *letters++ = entry->letter;
    if (entry->letter && entry->value_name) *letters++ = ':';
  }
}

static const option_entry *find_entry(int code) {
  for (int i = 0; i < ENTRY_COUNT; i++)
    if (code == FIRST_ENTRY + i || code == entries[i].letter) return &entries[i];
  return NULL;
}

static bool refuse_option(const command *c, int code, const char *given, failure *why) {
  if (code == ':') return REFUSE(why, "%s needs a value", given);
  if (optopt >= FIRST_ENTRY) return REFUSE(why, "--%s takes no value", find_entry(optopt)->name);
  char letter[] = {'-', (char)optopt, '\0'};
  suggestion meant = {.word = given + strspn(given, "-")};
  for (int i = 0; i < ENTRY_COUNT && !optopt; i++)
    if (entries[i].commands & c->id) suggestion_offer(&meant, entries[i].name);
  if (meant.best)
    return REFUSE(why, "%s has no option %s; did you mean --%s?", c->name, given, meant.best);
  return REFUSE(why, "%s has no option %s; see `sketchfit %s --help`", c->name,
                optopt ? letter : given, c->name);
}

bool parse_options(const command *c, int count, char **arguments, settings *s, failure *why) {
  struct option names[ENTRY_COUNT + 1] = {0};
  char letters[2 * ENTRY_COUNT + 2] = {0};
  list_options(c, names, letters);
  for (int code; (code = getopt_long(count, arguments, letters, names, NULL)) != -1;) {
    const option_entry *entry = find_entry(code);
    if (!entry) return refuse_option(c, code, arguments[optind - 1], why);
    const char *expected = entry->parse(optarg, (char *)s + entry->offset);
    if (expected) return REFUSE(why, "--%s takes %s, not \"%s\"", entry->name, expected, optarg);
  }
  s->operands = arguments + optind;
  if (s->help || count - optind == c->operand_count) return true;
  return REFUSE(why, "%s takes %d file%s, not %d; usage: sketchfit %s", c->name, c->operand_count,
                plural(c->operand_count), count - optind, c->usage);
}

skf_lstsq_options solver_options(const settings *s) {
  return (skf_lstsq_options){.size = sizeof(skf_lstsq_options),
                             .seed = s->seed,
                             .ridge = s->ridge,
                             .method = s->method,
                             .check = s->check};
}

void print_command_help(const command *c) {
  printf("Usage: sketchfit %s\n\n%s.\n\nOptions:\n", c->usage, c->summary);
  for (const option_entry *entry = entries; entry < entries + ENTRY_COUNT; entry++) {
    if (!(entry->commands & c->id)) continue;
    int width = entry->letter ? printf("  -%c, ", entry->letter) : printf("  ");
    width += printf("--%s", entry->name);
    if (entry->value_name)
      width += printf("%s%s", is_optional(entry) ? "" : " ", entry->value_name);
    printf("%*s%s\n", 20 - width, "", entry->help);
  }
  printf("\n%s", c->details);
}
