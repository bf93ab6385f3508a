/* The distinct texts of a categorical column, numbered as they are met. Any thread may look one up
 * or add one, so the numbers differ from run to run. */
#ifndef CLI_IO_LEVELS_H
#define CLI_IO_LEVELS_H

#include "io/failure.h"
#include "io/text.h"

typedef struct {
  const char **names;
  int64_t count, most;
  bool declared; /* the user said that it is categorical, so a level may look like a number */
  bool lenient;  /* past `most`, a new level is a missing value instead of an error */
  size_t *lengths;
  _Atomic int32_t *slots; /* a hash table of numbers plus one, never more than half full */
  size_t mask;
} level_set;

/* NULL if there is no memory. */
level_set *levels_create(int64_t most);
void levels_destroy(level_set *levels);

/* The level's number, or -1. */
int64_t levels_find(const level_set *levels, span text);

/* The same, but adds a new level. -1 if the set is full. */
bool levels_add(level_set *levels, span text, int64_t *number, failure *why);

#endif
