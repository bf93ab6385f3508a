/* Feeds accumulators on the back end under test, from host matrices. */
#ifndef TEST_STREAMS_H
#define TEST_STREAMS_H

#include <sketchfit/stream.h>

#include "support/solving.h"

/* Empty, for the request's shapes, intercept and method. The caller destroys it. */
skf_accumulator *accumulator_for(request asked);

/* Adds a run of the request's rows in one call. */
skf_status add_block(skf_accumulator *accumulator, request asked, int64_t first, int64_t count);

/* The same in blocks of random heights up to `most`, empty ones among them, each from the host or
 * the back end's memory. */
void add_ragged(skf_accumulator *accumulator, request asked, int64_t first, int64_t count,
                int64_t most);

/* With the request's ridge and statistics. */
answer solve_accumulator(const skf_accumulator *accumulator, request asked);

/* Checks an answer against skf_lstsq's: its status and counts, x within the two error estimates,
 * the residual and the standard errors. */
void check_like_lstsq(answer got, request asked);

/* Makes blocks so small that a few hundred rows take the routes of a long stream. */
void shrink_stream_blocks(void);

#endif
