/* The inside of a model file, for the kinds of model that are kept in one. The document is
 * {"format": "sketchfit model", "version": 1, "kind": KIND, "model": BODY}. */
#ifndef SKF_MODEL_FILE_H
#define SKF_MODEL_FILE_H

#include <jansson.h>
#include <sketchfit/model.h>

#include "core/context.h"

/* Takes over `body`, even on failure. NULL stands for a failed allocation, so the result of
 * json_pack can be passed as it is. */
skf_status skf_new_model_file(skf_context *ctx, const char *kind, json_t *body,
                              skf_model_file **file);

/* Borrows the body, and refuses a file of another kind. */
skf_status skf_model_body(skf_context *ctx, const skf_model_file *file, const char *kind,
                          json_t **body);

/* A value that is not finite becomes null. These are NULL if memory runs out. */
json_t *skf_json_double(double value);
json_t *skf_json_doubles(const double *values, int64_t count);

/* Takes over both. NULL, for a failed allocation, spreads to the result. */
json_t *skf_json_appended(json_t *array, json_t *value);

/* Records that `key` is missing or wrong, and gives SKF_INVALID_ARGUMENT. */
#define skf_damaged_model(ctx, key)                                                                \
  skf_fail(ctx, SKF_INVALID_ARGUMENT, "the model file is damaged: \"%s\" is missing or wrong", key)

/* Each of these reads object[key], or refuses the file. */

/* An array of exactly `count` numbers. With `allow_null`, null is NaN. `values` may be NULL, to
 * check the length before allocating. */
skf_status skf_read_json_doubles(skf_context *ctx, const json_t *object, const char *key,
                                 int64_t count, bool allow_null, double *values);

/* A number, or null for NaN. */
skf_status skf_read_json_double(skf_context *ctx, const json_t *object, const char *key,
                                double *value);

skf_status skf_read_json_integer(skf_context *ctx, const json_t *object, const char *key,
                                 int64_t least, int64_t most, int64_t *value);

/* The text is borrowed from the object. */
skf_status skf_read_json_text(skf_context *ctx, const json_t *object, const char *key,
                              const char **text);

/* Borrowed too. It has from `least` to `most` entries. */
skf_status skf_read_json_array(skf_context *ctx, const json_t *object, const char *key,
                               int64_t least, int64_t most, json_t **array);

#endif
