/* A network's dense layers, from the files that --layer names. */
#ifndef CLI_RECOVER_LAYERS_H
#define CLI_RECOVER_LAYERS_H

#include <sketchfit/recover.h>

#include "io/array.h"
#include "options.h"

enum { MOST_LAYERS = 32 };

typedef struct {
  int count;
  const char *texts[MOST_LAYERS];
} layer_list;

/* Adds one to a layer_list. */
value_parser parse_layer;

#define LAYER_HELP "W[,BIAS][,relu|leaky|tanh|sigmoid|none]; once for each layer"

/* Start from zeros, and free it even on failure. */
typedef struct {
  skf_network network;
  skf_layer layers[MOST_LAYERS];
  array weights[MOST_LAYERS], biases[MOST_LAYERS];
  char *texts[MOST_LAYERS]; /* cut into the files' names */
} loaded_network;

/* By default every layer but the last has a ReLU. */
bool load_network(const layer_list *list, const table_options *format, loaded_network *loaded,
                  failure *why);
void network_free(loaded_network *loaded);

/* Reads a vector or matrix of finite numbers, which may be complex only if `dtype` is. */
bool read_finite(const char *path, const table_options *format, skf_dtype dtype, array *a,
                 failure *why);

#endif
