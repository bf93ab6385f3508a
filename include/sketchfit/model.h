/* Model files: fitted models as versioned JSON, in which every double reads back exactly. A
 * regression and a surrogate each convert to and from this one type. */
#ifndef SKETCHFIT_MODEL_H
#define SKETCHFIT_MODEL_H

#include <sketchfit/context.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  SKF_MODEL_FILE_VERSION = 1,      /* what is written, and the newest that is read */
  SKF_MODEL_FILE_MOST_MIB = 512,   /* a larger file is neither written nor read */
  SKF_MODEL_FILE_MOST_NESTING = 32 /* of arrays and objects */
};

/* The content of a file, in memory. It does not depend on the context that made it. */
typedef struct skf_model_file skf_model_file;

/* These check the format, the version and the limits. A file that is damaged, newer or no model is
 * SKF_INVALID_ARGUMENT; one that cannot be read is SKF_IO_ERROR. On failure *file is NULL. */
SKF_API skf_status skf_model_file_read(skf_context *ctx, const char *path, skf_model_file **file);
SKF_API skf_status skf_model_file_parse(skf_context *ctx, const char *text, size_t bytes,
                                        skf_model_file **file);

/* "regression", "surrogate", or a kind that this library does not know. */
SKF_API const char *skf_model_file_kind(const skf_model_file *file);

/* The JSON, as terminated ASCII that lasts as long as the file. */
SKF_API skf_status skf_model_file_text(skf_context *ctx, skf_model_file *file, const char **text);

/* An old file is replaced only once the new one is whole. */
SKF_API skf_status skf_model_file_write(skf_context *ctx, skf_model_file *file, const char *path);

/* file may be NULL. */
SKF_API void skf_model_file_destroy(skf_model_file *file);

#ifdef __cplusplus
}
#endif
#endif
