/* The bracket around a function of the caller's. A call from within it would release this call's
 * scratch, so until it returns the context refuses all work. The message does not survive. */
#ifndef SKF_CORE_CALLBACKS_H
#define SKF_CORE_CALLBACKS_H

#include "core/context.h"

static inline void skf_before_callback(skf_context *ctx) {
  ctx->creation = skf_fail(ctx, SKF_INVALID_ARGUMENT,
                           "a callback may not use the context that called it: create another");
}

static inline void skf_after_callback(skf_context *ctx) {
  ctx->creation = SKF_OK;
  ctx->message[0] = '\0';
}

#endif
