#include "run/store.h"

#include <limits.h>
#include <stdlib.h>

static stored_file **files_of(const store *all) { return (stored_file **)all->files.data; }
static size_t file_count(const store *all) { return all->files.size / sizeof(stored_file *); }

bool resolve_path(const store *all, const char *name, char **path, failure *why) {
  const char *slash = *name == '/' ? NULL : strrchr(all->job_path, '/');
  int folder = slash ? (int)(slash + 1 - all->job_path) : 0;
  const char *here = strcmp(name, "-") == 0 ? "./" : ""; /* never standard input */
  if (asprintf(path, "%.*s%s%s", folder, all->job_path, here, name) >= 0) return true;
  *path = NULL;
  return FAIL(why, "not enough memory");
}

/* `real` has PATH_MAX bytes. A path that leads nowhere stands for itself. */
static const char *key_of(const char *path, char *real) {
  return realpath(path, real) ? real : path;
}

bool store_holds(const store *all, const char *path) {
  char real[PATH_MAX];
  return json_object_get(all->positions, key_of(path, real)) != NULL;
}

static bool add_file(store *all, const char *key, const char *path, failure *why) {
  TRY(buffer_reserve(&all->files, sizeof(stored_file *), why));
  stored_file *file = calloc(1, sizeof *file);
  if (!file) return FAIL(why, "not enough memory");
  json_t *position = json_integer((json_int_t)file_count(all));
  files_of(all)[file_count(all)] = file;
  all->files.size += sizeof(stored_file *);
  file->path = strdup(path);
  if (!all->positions) all->positions = json_object();
  if (json_object_set_new_nocheck(all->positions, key, position) || !file->path) {
    json_object_del(all->positions, key);
    return FAIL(why, "not enough memory");
  }
  if (read_array(file->path, all->options, &file->read, &file->why) && file->read.dimensions > 2)
    set_failure(&file->why, EXIT_BAD_INPUT, "%s is %s, but jobs take only vectors and matrices",
                path, shape_text(&file->read).text);
  return true;
}

bool store_read(store *all, const char *name, stored_file **file, failure *why) {
  char *path, real[PATH_MAX];
  TRY(resolve_path(all, name, &path, why));
  const char *key = key_of(path, real);
  bool known = json_object_get(all->positions, key) || add_file(all, key, path, why);
  if (known) *file = files_of(all)[json_integer_value(json_object_get(all->positions, key))];
  free(path);
  TRY(known);
  if (!(*file)->why.exit_status) return true;
  *why = (*file)->why;
  return false;
}

bool store_view(stored_file *file, skf_dtype dtype, skf_matrix *view, failure *why) {
  array *own = &file->converted[dtype];
  if (!own->data) {
    array borrowed = file->read;
    borrowed.memory = (buffer){0};
    borrowed.mapping = NULL;
    TRY(array_convert(&borrowed, dtype, why));
    *own = borrowed;
  }
  *view = array_view(own);
  return true;
}

void store_free(store *all) {
  for (size_t at = 0; at < file_count(all); at++) {
    stored_file *file = files_of(all)[at];
    for (int dtype = 0; dtype <= SKF_COMPLEX64; dtype++) array_free(&file->converted[dtype]);
    array_free(&file->read);
    free(file->path);
    free(file);
  }
  buffer_free(&all->files);
  json_decref(all->positions);
}
