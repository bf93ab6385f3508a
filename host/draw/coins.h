/* The constant of a Bernoulli group, and the segments that its walk takes. */
#ifndef SKF_DRAW_HOST_COINS_H
#define SKF_DRAW_HOST_COINS_H

#include "common/draw.h"
#include "core/context.h"

/* Sets group->coins, from its outcomes, count and index. Only integer sums come from the engine, so
 * all engines give the same bits. */
skf_status skf_choose_coins(skf_engine *engine, skf_draw_group *group);

#endif
