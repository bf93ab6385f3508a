/* Lets the caller stop a long call. */
#include <string.h>
#include <time.h>

#include "core/callbacks.h"

skf_status skf_context_set_poll(skf_context *ctx, skf_poll_function poll, void *user) {
  SKF_TRY(skf_call_begin(ctx));
  ctx->poll = (skf_poll_state){.function = poll, .user = user};
  return SKF_OK;
}

/* Good to a few milliseconds, and several times cheaper than skf_now. */
static double rough_time(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool ask_caller(skf_context *ctx) {
  char message[sizeof ctx->message];
  memcpy(message, ctx->message, sizeof message);
  skf_before_callback(ctx);
  bool stop = ctx->poll.function(ctx->poll.user) != 0;
  skf_after_callback(ctx);
  memcpy(ctx->message, message, sizeof message);
  return stop;
}

skf_status skf_poll(skf_context *ctx) {
  skf_poll_state *poll = &ctx->poll;
  if (!poll->function) return SKF_OK;
  if (!poll->stopped && rough_time() >= poll->next) {
    poll->stopped = ask_caller(ctx);
    poll->next = poll->stopped ? 0 : rough_time() + ctx->tuning.poll_seconds;
  }
  return poll->stopped ? skf_fail(ctx, SKF_INTERRUPTED, "the call was interrupted") : SKF_OK;
}
