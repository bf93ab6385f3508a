#include "recover/layers.h"

#include <stdlib.h>
#include <string.h>

#include "io/array_file.h"
#include "solve/problem.h"

const char *parse_layer(const char *text, void *value) {
  layer_list *list = value;
  if (list->count == MOST_LAYERS) return "given at most 32 times";
  list->texts[list->count++] = text;
  return *text ? NULL : "a file of weights";
}

bool read_finite(const char *path, const table_options *format, skf_dtype dtype, array *a,
                 failure *why) {
  TRY(read_array(path, format, a, why));
  if (a->dimensions > 2)
    return REFUSE(why, "%s is %s, but must be a vector or a matrix", a->name, shape_text(a).text);
  if (a->element.kind == 'c' && element_of(dtype).kind != 'c')
    return REFUSE(why, "%s is complex, but must be real here", a->name);
  return array_convert(a, dtype, why) && check_finite(a, why);
}

static bool find_activation(const char *word, skf_activation *activation) {
  int position;
  if (choose_word(word, "none, relu, leaky, tanh or sigmoid", &position)) return false;
  *activation = (skf_activation)position;
  return true;
}

static bool load_layer(const char *text, const table_options *format, int at,
                       loaded_network *loaded, failure *why) {
  skf_layer *layer = &loaded->layers[at];
  char *rest = loaded->texts[at] = strdup(text);
  if (!rest) return FAIL(why, "out of memory");
  TRY(read_finite(strsep(&rest, ","), format, SKF_FLOAT64, &loaded->weights[at], why));
  layer->weights = array_view(&loaded->weights[at]);
  while (rest) {
    const char *field = strsep(&rest, ",");
    if (find_activation(field, &layer->activation)) continue;
    if (layer->bias.data) return REFUSE(why, "--layer %s must be " LAYER_HELP, text);
    TRY(read_finite(field, format, SKF_FLOAT64, &loaded->biases[at], why));
    layer->bias = array_view(&loaded->biases[at]);
  }
  return true;
}

bool load_network(const layer_list *list, const table_options *format, loaded_network *loaded,
                  failure *why) {
  for (int at = 0; at < list->count; at++) {
    loaded->layers[at].activation =
        at + 1 < list->count ? SKF_ACTIVATION_RELU : SKF_ACTIVATION_NONE;
    TRY(load_layer(list->texts[at], format, at, loaded, why));
  }
  loaded->network = (skf_network){
      .size = sizeof loaded->network, .layer_count = list->count, .layers = loaded->layers};
  return true;
}

void network_free(loaded_network *loaded) {
  for (int at = 0; at < MOST_LAYERS; at++) {
    array_free(&loaded->weights[at]);
    array_free(&loaded->biases[at]);
    free(loaded->texts[at]);
  }
}
