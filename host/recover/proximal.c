#include "recover/proximal.h"

skf_status skf_proximal_begin(skf_proximal *run) {
  skf_engine *engine = run->map->engine;
  skf_matrix x = run->x;
  run->iteration = run->momentum_steps = 0;
  SKF_TRY(skf_new_block(engine, x.rows, x.cols, x.dtype, &run->previous));
  SKF_TRY(skf_new_block(engine, x.rows, x.cols, x.dtype, &run->ahead));
  if (run->descend) return SKF_OK;
  return skf_new_block(engine, run->map->rows, x.cols, x.dtype, &run->residual);
}

static skf_status descend(const skf_proximal *run, skf_matrix to) {
  skf_engine *engine = run->map->engine;
  if (run->descend) return run->descend(run->user, run->step, run->ahead, to);
  SKF_TRY(skf_map_apply(run->map, run->ahead, run->residual));
  SKF_TRY(skf_add_scaled(engine, 1, run->residual, -1, run->b, run->residual));
  SKF_TRY(skf_map_adjoint(run->map, run->residual, to));
  return skf_add_scaled(engine, 1, run->ahead, -run->step, to, to);
}

skf_status skf_proximal_steps(skf_proximal *run, int64_t count) {
  for (int64_t taken = 0; taken < count; taken++) {
    SKF_TRY(skf_poll(run->map->engine->ctx));
    double steps = (double)run->momentum_steps, momentum = steps / (steps + 3);
    skf_matrix next = run->previous, behind = momentum > 0 ? run->previous : (skf_matrix){0};
    SKF_TRY(skf_add_scaled(run->map->engine, 1 + momentum, run->x, -momentum, behind, run->ahead));
    SKF_TRY(descend(run, next));
    SKF_TRY(run->shrink(run->user, run->iteration, run->step, next));
    run->previous = run->x;
    run->x = next;
    run->iteration++;
    run->momentum_steps++;
  }
  return SKF_OK;
}
