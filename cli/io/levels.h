/* The distinct texts of a categorical column, numbered as they are met. Any thread may look one up
 * or add one, so the numbers differ from run to run. */
#ifndef CLI_IO_LEVELS_H
#define CLI_IO_LEVELS_H

#include "io/failure.h"
#include "io/text.h"

/* A level's name, or another way in which the file writes it. */
typedef struct {
  int64_t number;
  size_t length;
  char text[];
} spelling;

typedef struct {
  const char **names;
  int64_t count, most;
  int64_t aliases; /* spellings that are no name; at most `most` are kept */
  bool declared;   /* the user said that it is categorical, so a level may look like a number */
  bool lenient;    /* past `most`, a new level is a missing value instead of an error */
  int64_t known;   /* the first levels, which come from a model */
  spelling *_Atomic *slots; /* a hash table, never more than half full */
  size_t mask;
} level_set;

/* NULL if there is no memory. */
level_set *levels_create(int64_t most);
void levels_destroy(level_set *levels);

/* The level's number, or -1. */
int64_t levels_find(const level_set *levels, span text);

/* Finds or adds the level `name`, and remembers that `text` means it. -1 if the set is full. */
bool levels_add(level_set *levels, span name, span text, int64_t *number, failure *why);

#endif
