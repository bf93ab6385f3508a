#include "recover/proximal.h"

skf_status skf_proximal_begin(skf_proximal *run) {
  skf_matrix x = run->x;
  run->iteration = run->momentum_steps = 0;
  SKF_TRY(skf_new_block(run->engine, x.rows, x.cols, x.dtype, &run->previous));
  return skf_new_block(run->engine, x.rows, x.cols, x.dtype, &run->ahead);
}

skf_status skf_proximal_steps(skf_proximal *run, int64_t count) {
  for (int64_t taken = 0; taken < count; taken++) {
    SKF_TRY(skf_poll(run->engine->ctx));
    double steps = (double)run->momentum_steps, momentum = steps / (steps + 3);
    skf_matrix next = run->previous, behind = momentum > 0 ? run->previous : (skf_matrix){0};
    SKF_TRY(skf_add_scaled(run->engine, 1 + momentum, run->x, -momentum, behind, run->ahead));
    run->momentum = momentum;
    SKF_TRY(run->descend(run->user, run->step, run->ahead, next));
    SKF_TRY(run->shrink(run->user, run->iteration, run->step, next));
    run->previous = run->x;
    run->x = next;
    run->iteration++;
    run->momentum_steps++;
  }
  return SKF_OK;
}
