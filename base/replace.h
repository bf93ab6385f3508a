/* Replaces a file only once its successor is whole. The library and the program each compile this.
 * Every function returns an errno value, or 0. */
#ifndef SKF_BASE_REPLACE_H
#define SKF_BASE_REPLACE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* A new file beside the one that it is to replace, whose permissions it takes. */
typedef struct {
  char target[PATH_MAX];    /* with links followed */
  char name[PATH_MAX + 32]; /* empty for a pipe or device, which is written directly */
  int descriptor;
} skf_draft;

/* Whether a draft could be opened. It leaves nothing behind, and does not open a pipe. */
int skf_check_replaceable(const char *path);

int skf_open_draft(const char *path, skf_draft *draft);

/* Call it once the descriptor is closed. With an `error` so far it removes the draft and returns
 * that; otherwise the draft takes the target's place. */
int skf_finish_draft(const skf_draft *draft, int error);

int skf_write_all(int descriptor, const char *data, size_t bytes);

/* All of that for bytes in memory, which reach the disk before the old file goes. */
int skf_replace_file(const char *path, const void *data, size_t bytes);

#endif
