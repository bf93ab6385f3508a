#include "fit/twins.h"

#include <stdlib.h>

#include "io/record.h"
#include "io/unicode.h"

enum { LONGEST_CODE = 2 };

typedef struct {
  char *key;
  const char *level;
} keyed_level;

/* Folded, without repeated spaces, a final full stop or a fraction of zeros. */
static char *key_of(const char *level) {
  char *key = case_folded(span_of(level)), *end = key;
  if (!key) return NULL;
  for (const char *at = key; *at; at++)
    if (*at != ' ' || at[1] != ' ') *end++ = *at;
  *end = '\0';
  double value;
  char *stop = strrchr(key, '.');
  bool is_number = read_cell(span_of(key), '.', &value) == CELL_NUMBER;
  if (stop && stop > key && !stop[1 + (is_number ? strspn(stop + 1, "0") : 0)]) *stop = '\0';
  return key;
}

static int compare_keys(const void *first, const void *second) {
  const keyed_level *a = first, *b = second;
  int order = strcmp(a->key, b->key);
  return order ? order : strcmp(a->level, b->level);
}

static bool check_sorted(const skf_column *c, const keyed_level *levels, failure *why) {
  bool warned = false;
  for (int64_t i = 1; i < c->level_count; i++) {
    if (strcmp(levels[i - 1].key, levels[i].key) != 0) continue;
    excerpt one = excerpt_of(span_of(levels[i - 1].level));
    excerpt other = excerpt_of(span_of(levels[i].level));
    if (print_safely(NULL, one.text) > LONGEST_CODE ||
        print_safely(NULL, other.text) > LONGEST_CODE)
      return REFUSE(why,
                    "\"%s\" and \"%s\" may be one level of \"%s\", written in two ways; correct "
                    "one, or use --keep-spellings if they differ",
                    one.text, other.text, c->name);
    if (!warned)
      print_message("warning: \"%s\" and \"%s\" are taken as different levels of \"%s\"", one.text,
                    other.text, c->name);
    warned = true;
  }
  return true;
}

bool check_for_twins(const skf_column *c, failure *why) {
  buffer memory = {0};
  TRY(buffer_zeros(&memory, (double)c->level_count * sizeof(keyed_level), why));
  keyed_level *levels = (keyed_level *)memory.data;
  bool succeeded = true;
  for (int64_t i = 0; succeeded && i < c->level_count; i++) {
    levels[i] = (keyed_level){key_of(c->levels[i]), c->levels[i]};
    succeeded = levels[i].key || FAIL(why, "not enough memory for the levels");
  }
  if (succeeded) qsort(levels, c->level_count, sizeof *levels, compare_keys);
  succeeded = succeeded && check_sorted(c, levels, why);
  for (int64_t i = 0; i < c->level_count; i++) free(levels[i].key);
  buffer_free(&memory);
  return succeeded;
}
