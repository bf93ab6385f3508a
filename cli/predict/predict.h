/* What `predict` needs from each kind of model. It reads the table and writes the CSV itself. */
#ifndef CLI_PREDICT_PREDICT_H
#define CLI_PREDICT_PREDICT_H

#include <jansson.h>
#include <sketchfit/model.h>

#include "options.h"

typedef enum { INTERVAL_NONE = 0, INTERVAL_PREDICTION, INTERVAL_CONFIDENCE } interval_choice;

/* A kind of model refuses those that it cannot give. */
typedef struct {
  const char *output;
  interval_choice interval;
  double confidence;
  bool gradient, extrapolate;
} predict_options;

/* One run of the command. */
typedef struct {
  skf_context *ctx;
  const predict_options *options;
  table *table;
  json_t *outputs; /* an array, for the names of the columns to write */
  json_t *report;  /* an object, for further facts */
  void *state;     /* state_size bytes of zeros, for the predictor */
} prediction;

typedef struct {
  const char *kind; /* as in skf_model_file_kind */
  size_t state_size;
  /* Loads the model and names the outputs. The table is not open yet. */
  bool (*load)(prediction *p, const skf_model_file *file, failure *why);
  bool (*choose_columns)(prediction *p, failure *why);
  /* Both are row-major: `inputs` by the table's slots, with NaN for a missing value, and `outputs`
   * by their names. NaN is written as a blank. */
  bool (*predict)(prediction *p, const double *inputs, int64_t rows, double *outputs, failure *why);
  /* Optional. After the last row: prints warnings, and adds to the report. */
  void (*finish)(prediction *p);
  /* Called even if `load` failed. */
  void (*free)(prediction *p);
} predictor;

/* Names an output `what`, or `what_NAME` if there are several. */
bool name_output(prediction *p, const char *what, const char *name, bool several, failure *why);

/* Refuses a path where no model can be saved. */
bool check_model_output(const char *path, failure *why);

/* Compresses if the path ends in .gz. */
bool write_model(skf_context *ctx, skf_model_file *file, const char *path, failure *why);

extern const predictor regression_predictor;
extern const command predict_command;

#endif
