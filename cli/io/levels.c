#include "io/levels.h"

#include <pthread.h>
#include <stdlib.h>

level_set *levels_create(int64_t most) {
  size_t slots = 16;
  while (slots < 4 * (size_t)most) slots *= 2;
  level_set *levels = malloc(sizeof *levels);
  if (!levels) return NULL;
  *levels = (level_set){.names = calloc(most + 1, sizeof *levels->names),
                        .most = most,
                        .slots = calloc(slots, sizeof *levels->slots),
                        .mask = slots - 1};
  if (levels->names && levels->slots) return levels;
  levels_destroy(levels);
  return NULL;
}

void levels_destroy(level_set *levels) {
  if (!levels) return;
  for (size_t slot = 0; levels->count && slot <= levels->mask; slot++) free(levels->slots[slot]);
  free(levels->names);
  free(levels->slots);
  free(levels);
}

/* Eight bytes at a time; the last eight may overlap those before. */
static uint64_t hash_of(span text) {
  const uint64_t golden = 0x9e3779b97f4a7c15;
  uint64_t hash = span_length(text), word = 0;
  if (span_length(text) < sizeof word) {
    for (const char *at = text.start; at < text.end; at++) word = word << 8 | (unsigned char)*at;
  } else {
    for (; span_length(text) > sizeof word; text.start += sizeof word) {
      memcpy(&word, text.start, sizeof word);
      hash = __builtin_bswap64((hash ^ word) * golden);
    }
    memcpy(&word, text.end - sizeof word, sizeof word);
  }
  return __builtin_bswap64((hash ^ word) * golden) * golden >> 32;
}

/* Also gives the slot where the search ended. A slot is filled last, so it needs no lock. */
static int64_t search(const level_set *levels, span text, size_t *slot) {
  size_t length = span_length(text);
  for (*slot = hash_of(text) & levels->mask;; *slot = (*slot + 1) & levels->mask) {
    const spelling *found = levels->slots[*slot];
    if (!found) return -1;
    if (found->length == length && memcmp(found->text, text.start, length) == 0)
      return found->number;
  }
}

int64_t levels_find(const level_set *levels, span text) {
  size_t slot;
  return search(levels, text, &slot);
}

static bool enter(level_set *levels, size_t slot, span text, int64_t number, failure *why) {
  spelling *made = calloc(sizeof *made + span_length(text) + 1, 1);
  if (!made) return FAIL(why, "not enough memory for a level");
  made->number = number;
  made->length = span_length(text);
  memcpy(made->text, text.start, made->length);
  if (number == levels->count)
    levels->names[levels->count++] = made->text;
  else
    levels->aliases++;
  levels->slots[slot] = made;
  return true;
}

static bool add_alone(level_set *levels, span name, span text, int64_t *number, failure *why) {
  size_t slot;
  *number = search(levels, name, &slot);
  if (*number < 0) {
    if (levels->count == levels->most) return true;
    *number = levels->count;
    TRY(enter(levels, slot, name, *number, why));
  }
  if (search(levels, text, &slot) >= 0 || levels->aliases == levels->most) return true;
  return enter(levels, slot, text, *number, why);
}

bool levels_add(level_set *levels, span name, span text, int64_t *number, failure *why) {
  static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&adding);
  bool succeeded = add_alone(levels, name, text, number, why);
  pthread_mutex_unlock(&adding);
  return succeeded;
}
