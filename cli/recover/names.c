/* The short texts that name models and operators. */
#include <math.h>
#include <string.h>

#include "io/number.h"
#include "recover/command.h"
#include "report.h"

enum { LONGEST_FIELD = 4096 };

/* Copies the text up to a sign, or all of it, and moves past both. False if nothing is left, or the
 * field is too long. */
static bool take_field(const char **text, char sign, char field[LONGEST_FIELD]) {
  if (!*text) return false;
  const char *end = strchrnul(*text, sign);
  if (end - *text >= LONGEST_FIELD) return false;
  *(char *)mempcpy(field, *text, end - *text) = '\0';
  *text = *end ? end + 1 : NULL;
  return true;
}

static bool take_value(const char **text, value_parser *parse, void *value) {
  char field[LONGEST_FIELD];
  return take_field(text, ':', field) && !parse(field, value);
}

static const char *parse_sparsity(const char *text, void *value) {
  *(int64_t *)value = 0;
  return strcmp(text, "auto") == 0 ? NULL : parse_size(text, value);
}

static const char *parse_frequency(const char *text, void *value) {
  span all = span_of(text);
  bool sound = parse_number(all.start, all.end, '.', value) == all.end;
  return sound && isfinite(*(double *)value) ? NULL : "a number";
}

static bool read_low_rank(const char *text, model_choice *choice) {
  number_list ranks, sides;
  if (!take_value(&text, parse_sides, &ranks) || !take_value(&text, parse_sides, &sides) || text ||
      (ranks.count != 1 && ranks.count != sides.count))
    return false;
  choice->model.parts = sides.count;
  for (int64_t i = 0; i < sides.count; i++) {
    choice->sizes[i] = sides.values[i];
    choice->ranks[i] = ranks.values[i % ranks.count];
  }
  return true;
}

static bool read_levels(const char *text, model_choice *choice) {
  number_list levels;
  if (!text || parse_levels(text, &levels)) return false;
  choice->model.parts = levels.count / 2;
  split_pairs(&levels, choice->sizes, choice->ranks);
  return true;
}

/* Reads what follows the class's name. It returns NULL, or the form that it should have. */
static const char *read_sizes(const char *text, model_choice *choice) {
  skf_model *model = &choice->model;
  bool sound;
  switch (model->kind) {
  case SKF_MODEL_SPARSE:
    if (choice->l1) return text ? "l1 alone, with --noise or --penalty for noisy data" : NULL;
    sound = !text || !parse_sparsity(text, &model->sparsity);
    return sound ? NULL : "sparse or sparse:S, for S nonzeros, 1 or more";
  case SKF_MODEL_BLOCKS:
    sound = take_value(&text, parse_sparsity, &model->sparsity) &&
            take_value(&text, parse_size, &model->width) && !text;
    return sound ? NULL : "blocks:S:WIDTH, as in blocks:3:4 or blocks:auto:4";
  case SKF_MODEL_LEVELS:
    return read_levels(text, choice) ? NULL : "levels:N:S,..., as in levels:16:8,48:4";
  case SKF_MODEL_LOW_RANK:
    return read_low_rank(text, choice) ? NULL : "lowrank:R:SHAPE, as in lowrank:2:30x30";
  case SKF_MODEL_UNION:
    return text && !parse_size(text, &model->pieces) ? NULL : "union:D, for D subspaces";
  case SKF_MODEL_TONES:
    sound = take_value(&text, parse_size, &model->sparsity) &&
            take_value(&text, parse_frequency, &choice->lowest_frequency) &&
            take_value(&text, parse_frequency, &choice->highest_frequency) && !text;
    return sound ? NULL : "tones:S:LOW:HIGH, as in tones:4:-100:100";
  default: return text ? "network or subspace alone" : NULL;
  }
}

const char *parse_model_choice(const char *text, void *value) {
  static const char names[] =
      "sparse, joint, blocks, levels, l1, lowrank, union, subspace, tones or network";
  model_choice *choice = value;
  char name[LONGEST_FIELD];
  int kind = SKF_MODEL_SPARSE;
  if (!take_field(&text, ':', name)) return names;
  *choice =
      (model_choice){.given = true, .l1 = !strcmp(name, "l1"), .joint = !strcmp(name, "joint")};
  if (!choice->l1 && !choice->joint && (parse_model(name, &kind) || kind == SKF_MODEL_PROJECTION))
    return names;
  choice->model = (skf_model){.size = sizeof choice->model, .kind = kind};
  return read_sizes(text, choice);
}

bool make_named_operator(skf_context *ctx, const char *text, uint64_t seed, skf_operator **op,
                         failure *why) {
  /* The first four are in the order of skf_transform_kind. */
  enum { TRANSFORMS = 4, GAUSSIAN = TRANSFORMS, SIGNS, NAMES };
  static const char *const names[NAMES] = {"fourier", "cosine",   "hadamard",
                                           "wavelet", "gaussian", "signs"};
  const char *rest = text;
  char name[LONGEST_FIELD];
  int kind = 0;
  if (!take_field(&rest, ':', name) || !rest) return true;
  while (kind < NAMES && strcmp(name, names[kind]) != 0) kind++;
  if (kind == NAMES) return true;
  number_list sides;
  int64_t taps = 0;
  bool sound = take_value(&rest, parse_sides, &sides) &&
               (kind < TRANSFORMS ? sides.count <= 3 : sides.count == 2);
  if (sound && rest && kind == SKF_TRANSFORM_WAVELET)
    sound = take_value(&rest, parse_degree, &taps);
  for (int64_t i = 0; sound && i < sides.count; i++) sound = sides.values[i] > 0;
  if (!sound || rest)
    return REFUSE(why, "%s must have %s", text,
                  kind < TRANSFORMS
                      ? "one to three lengths, as in fourier:256x256 or wavelet:1024:4"
                      : "rows and columns, as in gaussian:85x256");
  if (kind >= TRANSFORMS)
    return accept_status(
        ctx,
        skf_operator_random(ctx, kind == SIGNS ? SKF_RANDOM_SIGNS : SKF_RANDOM_GAUSSIAN,
                            sides.values[0], sides.values[1], SKF_FLOAT64, seed, op),
        why);
  skf_transform transform = {.size = sizeof transform, .kind = kind, .taps = (int32_t)taps};
  memcpy(transform.shape, sides.values, sides.count * sizeof *sides.values);
  return accept_status(ctx, skf_operator_transform(ctx, &transform, op), why);
}
