#include "io/levels.h"

#include <pthread.h>
#include <stdlib.h>

level_set *levels_create(int64_t most) {
  size_t slots = 16;
  while (slots < 2 * (size_t)most) slots *= 2;
  level_set *levels = malloc(sizeof *levels);
  if (!levels) return NULL;
  *levels = (level_set){.names = calloc(most + 1, sizeof *levels->names),
                        .most = most,
                        .lengths = calloc(most + 1, sizeof *levels->lengths),
                        .slots = calloc(slots, sizeof *levels->slots),
                        .mask = slots - 1};
  if (levels->names && levels->lengths && levels->slots) return levels;
  levels_destroy(levels);
  return NULL;
}

void levels_destroy(level_set *levels) {
  if (!levels) return;
  for (int64_t i = 0; i < levels->count; i++) free((char *)levels->names[i]);
  free(levels->names);
  free(levels->lengths);
  free(levels->slots);
  free(levels);
}

/* Also gives the slot where the search ended. A slot is filled last, so it needs no lock. */
static int64_t search(const level_set *levels, span text, size_t *slot) {
  size_t length = span_length(text);
  uint64_t hash = length;
  for (const char *at = text.start; at < text.end; at++) hash = 31 * hash + (unsigned char)*at;
  for (*slot = (hash * 0x9e3779b97f4a7c15 >> 32) & levels->mask;;
       *slot = (*slot + 1) & levels->mask) {
    int64_t number = levels->slots[*slot] - 1;
    if (number < 0) return number;
    if (levels->lengths[number] == length && memcmp(levels->names[number], text.start, length) == 0)
      return number;
  }
}

int64_t levels_find(const level_set *levels, span text) {
  size_t slot;
  return search(levels, text, &slot);
}

static bool add_alone(level_set *levels, span text, int64_t *number, failure *why) {
  size_t slot;
  *number = search(levels, text, &slot);
  if (*number >= 0 || levels->count == levels->most) return true;
  char *name = calloc(span_length(text) + 1, 1);
  if (!name) return FAIL(why, "not enough memory for a level");
  *number = levels->count++;
  levels->names[*number] = memcpy(name, text.start, span_length(text));
  levels->lengths[*number] = span_length(text);
  levels->slots[slot] = (int32_t)*number + 1;
  return true;
}

bool levels_add(level_set *levels, span text, int64_t *number, failure *why) {
  static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&adding);
  bool succeeded = add_alone(levels, text, number, why);
  pthread_mutex_unlock(&adding);
  return succeeded;
}
