/* sketchfit recover, and its parts. */
#ifndef CLI_RECOVER_COMMAND_H
#define CLI_RECOVER_COMMAND_H

#include "recover/layers.h"

extern const command recover_command;

/* What --model says. `model` lacks its pointers. */
typedef struct {
  skf_model model;
  bool given, l1, joint;
  int64_t sizes[LONGEST_LIST], ranks[LONGEST_LIST];
  double lowest_frequency, highest_frequency;
} model_choice;

value_parser parse_model_choice;

/* The command's own options. */
typedef struct {
  model_choice choice;
  layer_list layers;
  const char *output, *parameters, *rows, *mask, *weights, *basis, *vectors, *points;
  double noise, penalty, tolerance;
  int64_t iterations, starts;
  bool joint, unweighted;
} recover_settings;

/* The operator and the data. Start from zeros, and free it even on failure. */
typedef struct {
  skf_operator *op;
  skf_operator *synthesis; /* from the coefficients in --basis to the signal; NULL for none */
  array a, b;              /* a.data is NULL for a named operator */
  array points;            /* of tones */
  int64_t cols;
  skf_dtype dtype;
} measurements;

bool load_measurements(skf_context *ctx, const settings *s, measurements *m, failure *why);
void measurements_free(measurements *m);

/* Makes the operator that a text such as fourier:256x256 names. *op stays NULL if the text does not
 * start with a name and a colon. */
bool make_named_operator(skf_context *ctx, const char *text, uint64_t seed, skf_operator **op,
                         failure *why);

#endif
