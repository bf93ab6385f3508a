#include "model/file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "replace.h"

#define FORMAT "sketchfit model"

static const size_t most_bytes = (size_t)SKF_MODEL_FILE_MOST_MIB << 20;

struct skf_model_file {
  json_t *root;
  char *text; /* NULL until it is asked for */
};

static skf_status no_memory(skf_context *ctx) {
  return skf_fail(ctx, SKF_OUT_OF_MEMORY, "out of memory for the model file");
}

static skf_status too_large(skf_context *ctx) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model file is larger than the limit of %d MiB",
                  SKF_MODEL_FILE_MOST_MIB);
}

static skf_status not_a_model(skf_context *ctx) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "this is not a model that sketchfit saved");
}

static skf_status adopt(skf_context *ctx, json_t *root, skf_model_file **file) {
  *file = root ? calloc(1, sizeof **file) : NULL;
  if (!*file) {
    json_decref(root);
    return no_memory(ctx);
  }
  (*file)->root = root;
  return SKF_OK;
}

skf_status skf_new_model_file(skf_context *ctx, const char *kind, json_t *body,
                              skf_model_file **file) {
  return adopt(ctx,
               json_pack("{ss si ss so}", "format", FORMAT, "version", SKF_MODEL_FILE_VERSION,
                         "kind", kind, "model", body),
               file);
}

void skf_model_file_destroy(skf_model_file *file) {
  if (!file) return;
  json_decref(file->root);
  free(file->text);
  free(file);
}

const char *skf_model_file_kind(const skf_model_file *file) {
  return file ? json_string_value(json_object_get(file->root, "kind")) : "";
}

skf_status skf_model_body(skf_context *ctx, const skf_model_file *file, const char *kind,
                          json_t **body) {
  if (!file) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model file is NULL");
  if (strcmp(skf_model_file_kind(file), kind) != 0)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model file holds a %.40s, not a %s",
                    skf_model_file_kind(file), kind);
  *body = json_object_get(file->root, "model");
  return SKF_OK;
}

/* Text on its way to the parser. */
typedef struct {
  FILE *stream;
  size_t taken;
  int error;
} feed;

/* Jansson tells of a failed allocation only through errno, which its next number resets, so a piece
 * ends with each string. A byte-order mark, which editors add, becomes white space. */
static size_t take(void *buffer, size_t room, void *user) {
  feed *from = user;
  char *piece = buffer;
  size_t count = 0;
  if (errno == ENOMEM) from->error = ENOMEM;
  for (int c = 0; count < room && c != '"' && (c = getc_unlocked(from->stream)) != EOF;)
    piece[count++] = (char)c;
  if (ferror(from->stream)) from->error = errno;
  if (!from->taken && count >= 3 && memcmp(piece, "\xef\xbb\xbf", 3) == 0) memset(piece, ' ', 3);
  from->taken += count;
  return from->error || from->taken > most_bytes ? (size_t)-1 : count;
}

static bool nests_within(json_t *value, int levels) {
  if (!json_is_array(value) && !json_is_object(value)) return true;
  if (!levels) return false;
  for (size_t i = 0; i < json_array_size(value); i++)
    if (!nests_within(json_array_get(value, i), levels - 1)) return false;
  for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
    if (!nests_within(json_object_iter_value(at), levels - 1)) return false;
  return true;
}

static skf_status too_deep(skf_context *ctx) {
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model file nests deeper than the limit of %d",
                  SKF_MODEL_FILE_MOST_NESTING);
}

static skf_status check_envelope(skf_context *ctx, json_t *root) {
  if (!nests_within(root, SKF_MODEL_FILE_MOST_NESTING)) return too_deep(ctx);
  const char *text = json_string_value(json_object_get(root, "format"));
  if (!text || strcmp(text, FORMAT) != 0) return not_a_model(ctx);
  int64_t version;
  SKF_TRY(skf_read_json_integer(ctx, root, "version", 1, INT32_MAX, &version));
  if (version > SKF_MODEL_FILE_VERSION)
    return skf_fail(ctx, SKF_INVALID_ARGUMENT,
                    "the model file has version %d, but this sketchfit reads up to version %d; "
                    "use a newer sketchfit",
                    (int)version, SKF_MODEL_FILE_VERSION);
  SKF_TRY(skf_read_json_text(ctx, root, "kind", &text));
  return json_is_object(json_object_get(root, "model")) ? SKF_OK : skf_damaged_model(ctx, "model");
}

static skf_status reject_text(skf_context *ctx, const feed *from, const json_error_t *error) {
  if (from->error == ENOMEM || errno == ENOMEM) return no_memory(ctx);
  if (from->error)
    return skf_fail(ctx, SKF_IO_ERROR, "cannot read the model file: %s", strerror(from->error));
  if (from->taken > most_bytes) return too_large(ctx);
  if (json_error_code(error) == json_error_stack_overflow) return too_deep(ctx);
  if (strstr(error->text, "'[' or '{' expected")) return not_a_model(ctx);
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model file is damaged: line %d, column %d: %s",
                  error->line, error->column, error->text);
}

static skf_status load(skf_context *ctx, FILE *stream, size_t bytes, skf_model_file **file) {
  if (bytes > most_bytes) return too_large(ctx);
  feed from = {.stream = stream};
  json_error_t error = {0};
  errno = 0;
  json_t *root = json_load_callback(take, &from, JSON_REJECT_DUPLICATES, &error);
  bool whole = root && !from.error && from.taken <= most_bytes;
  skf_status status = whole ? check_envelope(ctx, root) : reject_text(ctx, &from, &error);
  if (status == SKF_OK) return adopt(ctx, root, file);
  json_decref(root);
  return status;
}

static skf_status begin_loading(skf_context *ctx, const char *given, skf_model_file **file) {
  if (file) *file = NULL;
  SKF_TRY(skf_call_begin(ctx));
  if (given && file) return SKF_OK;
  return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model's source or destination is NULL");
}

skf_status skf_model_file_parse(skf_context *ctx, const char *text, size_t bytes,
                                skf_model_file **file) {
  SKF_TRY(begin_loading(ctx, text, file));
  FILE *stream = fmemopen((char *)text, bytes, "rb");
  if (!stream) return no_memory(ctx);
  skf_status status = load(ctx, stream, bytes, file);
  fclose(stream);
  return status;
}

skf_status skf_model_file_read(skf_context *ctx, const char *path, skf_model_file **file) {
  SKF_TRY(begin_loading(ctx, path, file));
  FILE *stream = fopen(path, "rbe");
  if (!stream) return skf_fail(ctx, SKF_IO_ERROR, "cannot open %s: %s", path, strerror(errno));
  struct stat about;
  skf_status status =
      load(ctx, stream, fstat(fileno(stream), &about) == 0 ? about.st_size : 0, file);
  fclose(stream);
  return status;
}

/* Text on its way from the printer. Jansson leaves DEL, a control character, as it is. */
static int append_text(const char *text, size_t bytes, void *stream) {
  for (const char *del; (del = memchr(text, 0x7f, bytes)); text = del + 1) {
    fprintf(stream, "%.*s\\u007f", (int)(del - text), text);
    bytes -= del + 1 - text;
  }
  return fwrite(text, 1, bytes, stream) == bytes && !ferror(stream) ? 0 : -1;
}

skf_status skf_model_file_text(skf_context *ctx, skf_model_file *file, const char **text) {
  SKF_TRY(skf_call_begin(ctx));
  if (!file || !text) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model file or text is NULL");
  if (!file->text) {
    size_t bytes = 0;
    FILE *stream = open_memstream(&file->text, &bytes);
    if (!stream) return no_memory(ctx);
    bool whole = json_dump_callback(file->root, append_text, stream, JSON_ENSURE_ASCII) == 0;
    whole &= fputc('\n', stream) != EOF;
    whole &= fclose(stream) == 0 && file->text;
    if (!whole || bytes > most_bytes) {
      free(file->text);
      file->text = NULL;
      return whole ? too_large(ctx) : no_memory(ctx);
    }
  }
  *text = file->text;
  return SKF_OK;
}

skf_status skf_model_file_write(skf_context *ctx, skf_model_file *file, const char *path) {
  const char *text;
  SKF_TRY(skf_model_file_text(ctx, file, &text));
  if (!path) return skf_fail(ctx, SKF_INVALID_ARGUMENT, "the path is NULL");
  int error = skf_replace_file(path, text, strlen(text));
  return error ? skf_fail(ctx, SKF_IO_ERROR, "cannot write %s: %s", path, strerror(error)) : SKF_OK;
}

json_t *skf_json_double(double value) { return isfinite(value) ? json_real(value) : json_null(); }

json_t *skf_json_appended(json_t *array, json_t *value) {
  if (json_array_append_new(array, value) == 0) return array;
  json_decref(array);
  return NULL;
}

json_t *skf_json_doubles(const double *values, int64_t count) {
  json_t *array = json_array();
  for (int64_t i = 0; array && i < count; i++)
    array = skf_json_appended(array, skf_json_double(values[i]));
  return array;
}

static bool read_number(const json_t *json, bool allow_null, double *value) {
  *value = json_is_number(json) ? json_number_value(json) : NAN;
  return json_is_number(json) || (allow_null && json_is_null(json));
}

skf_status skf_read_json_doubles(skf_context *ctx, const json_t *object, const char *key,
                                 int64_t count, bool allow_null, double *values) {
  json_t *array;
  SKF_TRY(skf_read_json_array(ctx, object, key, count, count, &array));
  for (int64_t i = 0; values && i < count; i++)
    if (!read_number(json_array_get(array, i), allow_null, &values[i]))
      return skf_damaged_model(ctx, key);
  return SKF_OK;
}

skf_status skf_read_json_double(skf_context *ctx, const json_t *object, const char *key,
                                double *value) {
  bool sound = read_number(json_object_get(object, key), true, value);
  return sound ? SKF_OK : skf_damaged_model(ctx, key);
}

skf_status skf_read_json_integer(skf_context *ctx, const json_t *object, const char *key,
                                 int64_t least, int64_t most, int64_t *value) {
  const json_t *json = json_object_get(object, key);
  *value = json_integer_value(json);
  bool sound = json_is_integer(json) && *value >= least && *value <= most;
  return sound ? SKF_OK : skf_damaged_model(ctx, key);
}

skf_status skf_read_json_text(skf_context *ctx, const json_t *object, const char *key,
                              const char **text) {
  *text = json_string_value(json_object_get(object, key));
  return *text ? SKF_OK : skf_damaged_model(ctx, key);
}

skf_status skf_read_json_array(skf_context *ctx, const json_t *object, const char *key,
                               int64_t least, int64_t most, json_t **array) {
  *array = json_object_get(object, key);
  int64_t count = (int64_t)json_array_size(*array);
  bool sound = json_is_array(*array) && count >= least && count <= most;
  return sound ? SKF_OK : skf_damaged_model(ctx, key);
}
