/* Makes each allocation of the library's fail in turn. The tests are linked with wrappers round
 * the C library's allocators and the scratch stack. */
#ifndef TEST_STARVE_H
#define TEST_STARVE_H

#include "support/harness.h"

/* Makes public calls on `ctx`, destroys what they created, and returns the first status that has
 * no answer, or else any that has. It must allocate nothing itself, so make its matrices first. */
typedef skf_status starved_calls(skf_context *ctx, void *user);

/* Runs the calls again and again, each time on a new context with the tuning of `context`, and with
 * one more allocation succeeding before one fails. That must give SKF_OUT_OF_MEMORY and a message,
 * leave the context usable, and leak nothing. Keep the problem tiny: the time is quadratic in its
 * requests for scratch. When emulated, only some of those fail, but all device allocations do. */
void check_allocation_failures(starved_calls *calls, void *user);

#endif
