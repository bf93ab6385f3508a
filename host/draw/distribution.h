/* The inside of a distribution, and the vectors that a design is given. */
#ifndef SKF_DRAW_DISTRIBUTION_H
#define SKF_DRAW_DISTRIBUTION_H

#include "common/draw.h"
#include "draw/draw.h"

/* See draw/slice.h. */
typedef struct {
  bool sliced;
  int64_t first, count; /* the outcomes that this rank's index holds, after an empty tile */
} skf_score_slice;

struct skf_distribution {
  skf_engine *engine;
  skf_matrix scores; /* as given, in any memory */
  skf_score_index index;
  void *storage; /* in the engine's memory: the index, and the scores unless they lie there */
  size_t bytes;
  skf_score_slice slice;
};

/* Validates a caller's view of a real column. */
skf_status skf_read_vector(skf_context *ctx, const char *name, const skf_matrix *given,
                           skf_matrix *vector);

/* What errors call a vector. With a group, they also say which row an entry belongs to. */
typedef struct {
  const char *name;
  const skf_group *group;
  bool may_be_zeros; /* then all zeros is no error, but nothing may be drawn from the result */
} skf_label;

/* skf_prepare_scores. */
skf_status skf_prepare_vector(skf_engine *engine, skf_label label, skf_matrix vector,
                              const skf_distribution **distribution);

/* Fails, naming the first score that is 0. There must be one. */
skf_status skf_refuse_zero(skf_label label, const skf_distribution *distribution);

/* 64-bit integers, or structs of them, as a view for skf_copy. */
static inline skf_matrix skf_word_view(const void *data, int64_t words, skf_memory memory) {
  skf_matrix view = skf_view(data, words, 1, SKF_COLUMN_MAJOR, SKF_FLOAT64);
  view.memory = memory;
  return view;
}

#endif
