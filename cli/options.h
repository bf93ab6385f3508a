/* The options of every command, and the commands that they belong to. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <sketchfit/sketchfit.h>

#include "io/table.h"

typedef struct {
  skf_device kind;
  int index;
} device_choice;

/* Zero is the default of each. */
typedef struct {
  char **operands;
  bool help, json, check, intercept, no_intercept, statistics;
  const char *output, *weights, *target, *columns;
  double ridge;
  int64_t degree;
  skf_method method;
  device_choice device;
  uint64_t seed, memory;
  table_options table;
} settings;

typedef enum { COMMAND_SOLVE = 1, COMMAND_FIT = 2, COMMAND_INFO = 4 } command_id;

typedef struct {
  command_id id;
  const char *name, *usage, *summary, *details;
  int operand_count;
  bool (*run)(skf_context *ctx, const settings *s, failure *why);
} command;

extern const command solve_command, fit_command, info_command;

/* arguments[0] is the command's name. */
bool parse_options(const command *c, int count, char **arguments, settings *s, failure *why);

/* The options that pass straight to the solver. */
skf_lstsq_options solver_options(const settings *s);

void print_command_help(const command *c);

#endif
