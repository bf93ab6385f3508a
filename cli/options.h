/* The options of every command, and the commands that they belong to. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <sketchfit/sketchfit.h>

#include "io/table.h"
#include "option_values.h"

typedef struct {
  skf_device kind;
  int index;
  bool numbered; /* the index was given */
} device_choice;

enum { LONGEST_LIST = 256 };

/* A list of pairs has their first and second numbers by turns. */
typedef struct {
  int64_t count, values[LONGEST_LIST];
} number_list;

void split_pairs(const number_list *list, int64_t *firsts, int64_t *seconds);

/* Zero is the default of each. */
typedef struct {
  char **operands;
  void *own; /* the values of the command's own options */
  bool help, json, check, intercept, statistics;
  const char *output, *weights, *target;
  double ridge, tolerance;
  int64_t most_iterations;
  skf_method method;
  device_choice device;
  uint64_t seed, memory;
  table_options table;

  /* Sampling, sketching and planning. */
  double epsilon, failure, variation, coherence, alpha, beta, pieces;
  int64_t count, fixed, block_rows, nonzeros, dimension, sparsity, width;
  bool no_full_pass, approximate, allow_zeros, no_distortion;
  const char *scores, *matrix, *vectors;
  int rule, sketch_kind, model, measurement;
  number_list levels, shape, ranks;
} settings;

typedef enum {
  COMMAND_SOLVE = 1,
  COMMAND_FIT = 2,
  COMMAND_INFO = 4,
  COMMAND_LEVERAGE = 16,
  COMMAND_SAMPLE = 32,
  COMMAND_SKETCH = 64,
  COMMAND_PLAN = 128,
  COMMAND_RUN = 256,
  COMMAND_READER = 512 /* shares only the options that every reader of files has */
} command_id;

typedef struct {
  unsigned commands; /* those that share it; 0 in a command's own table */
  char letter;
  const char *name;
  const char *value_name; /* NULL for a flag; in brackets if it may be left out */
  value_parser *parse;
  size_t offset; /* in `settings`, or in the command's own struct */
  const char *help;
} option_entry;

typedef struct {
  command_id id;
  const char *name, *usage, *summary, *details;
  int operand_count;
  /* Optional: options that no other command has, up to an entry with no name. They fill a struct
   * of own_size bytes, which starts as zeros. */
  const option_entry *options;
  size_t own_size;
  bool (*run)(skf_context *ctx, const settings *s, failure *why);
} command;

extern const command solve_command, fit_command, info_command;

extern const command leverage_command, sample_command, sketch_command, plan_command,
    run_jobs_command;

enum { MOST_OPTIONS = 128 };

typedef struct {
  int count;
  const option_entry *entries[MOST_OPTIONS];
} option_list;

/* Its own come first. */
option_list options_of(const command *c);

/* Whether its value may be left out. */
bool is_optional(const option_entry *entry);

/* arguments[0] is the command's name. s->own has room for the command's own options. */
bool parse_options(const command *c, int count, char **arguments, settings *s, failure *why);

skf_context_options context_options(const settings *s);

/* The options that pass straight to the solver. */
skf_lstsq_options solver_options(const settings *s);

void print_command_help(const command *c);

#endif
