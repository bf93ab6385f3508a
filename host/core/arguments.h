/* Checks on what callers pass in. Each failure names the argument. */
#ifndef SKF_CORE_ARGUMENTS_H
#define SKF_CORE_ARGUMENTS_H

#include "core/context.h"

/* Checks the `size` that starts a caller's struct. */
skf_status skf_check_size(skf_context *ctx, const char *type, const void *given);

/* Copies a caller's options, which may be NULL or from an older or newer header. Fields the caller
 * lacks become zero; setting one that this library lacks is an error. */
skf_status skf_read_options(skf_context *ctx, const char *type, const void *given, void *options,
                            size_t size);

/* Copies as much of a report as the caller has room for. `given` may be NULL. */
void skf_write_report(const void *report, size_t size, void *given);

/* Validates a caller's view, and returns it in the library's form (see common/view.h). */
skf_status skf_read_view(skf_context *ctx, const char *name, const skf_matrix *given,
                         skf_matrix *view);

skf_status skf_check_shape(skf_context *ctx, const char *name, skf_matrix view, int64_t rows,
                           int64_t cols, skf_dtype dtype);

/* Fails if the view is not in the kind of memory it claims. Only the GPU can tell, so this passes
 * when the call does not use one. */
skf_status skf_check_reachable(skf_context *ctx, const char *name, skf_matrix view);

/* Whether two views may share an entry. Parts of one array are told apart exactly. */
bool skf_views_overlap(skf_matrix first, skf_matrix second);

/* skf_choose_engine for `count` views, the inputs first. Also checks that outputs overlap nothing,
 * and that every view is where it claims to be. */
skf_status skf_engine_for_views(skf_context *ctx, const char *const *names, const skf_matrix *views,
                                int inputs, int count, double flops, double bytes,
                                skf_engine **engine);

#endif
