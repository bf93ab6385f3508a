/* The data files of a run. Each is read once, and converted once to each type that jobs need. */
#ifndef CLI_RUN_STORE_H
#define CLI_RUN_STORE_H

#include <jansson.h>

#include "io/array_file.h"

typedef struct {
  char *path;
  array read, converted[SKF_COMPLEX64 + 1];
  failure why; /* it could not be read */
} stored_file;

/* Set the first two fields, and start the rest from zeros. */
typedef struct {
  const char *job_path;
  const table_options *options;
  json_t *positions; /* in `files`, by real path */
  buffer files;      /* of pointers to stored_file */
} store;

/* A name in the job file as a path, for the caller to free. */
bool resolve_path(const store *all, const char *name, char **path, failure *why);

/* A vector or matrix, which lasts as long as the store. */
bool store_read(store *all, const char *name, stored_file **file, failure *why);

/* Complex entries must stay complex. Equal arguments give equal views. */
bool store_view(stored_file *file, skf_dtype dtype, skf_matrix *view, failure *why);

/* Whether the file at this path has been read. */
bool store_holds(const store *all, const char *path);

void store_free(store *all);

#endif
