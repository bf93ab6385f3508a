/* A generative network, opened on an engine: its outputs, and their derivatives. */
#ifndef SKF_RECOVER_GENERATOR_H
#define SKF_RECOVER_GENERATOR_H

#include "recover/problem.h"

typedef struct {
  skf_engine *engine;
  skf_network network; /* with `latent` filled in */
  skf_layer *layers;   /* work matrices */
} skf_generator;

/* Validates the caller's network, which must have so many outputs. */
skf_status skf_open_generator(skf_engine *engine, const skf_network *given, int64_t outputs,
                              skf_generator *generator);

/* As `generate` in skf_parametric, for an skf_generator. */
skf_status skf_generate(const void *generator, skf_matrix latent, skf_matrix to);

/* Whether the caller's network, which need not be valid, has a part that only a GPU can use. */
bool skf_network_on_device(const skf_network *network);

#endif
