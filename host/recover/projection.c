/* The caller's own class, known by its projection. */
#include "core/callbacks.h"
#include "recover/descent.h"

static skf_status call_projection(void *user, double unit, skf_matrix v) {
  const skf_recovery *self = user;
  const skf_recover_options *options = &self->options;
  skf_mark mark = skf_scratch_mark(self->ctx);
  skf_matrix lent;
  SKF_TRY(skf_scale_block(self->engine, unit, v, v));
  SKF_TRY(skf_lend_block(self->engine, options->projection_memory, v, true, &lent));
  skf_before_callback(self->ctx);
  int code = options->project(options->user, &lent, self->ctx->options.stream);
  skf_after_callback(self->ctx);
  if (code)
    return skf_fail(self->ctx, SKF_CALLBACK_FAILED, "the projection callback returned %d", code);
  if (lent.data != v.data) SKF_TRY(skf_copy(self->ctx, lent, v));
  skf_scratch_rewind(self->ctx, mark);
  return skf_scale_block(self->engine, 1 / unit, v, v);
}

static skf_status solve_member(void *solver, int64_t index, skf_matrix b, skf_matrix x) {
  const skf_recovery *self = solver;
  skf_case *member = &self->cases[index];
  skf_descent run = {.problem = self, .project = call_projection, .user = solver};
  SKF_TRY(skf_descent_begin(&run, member, b));
  SKF_TRY(skf_descend(&run, SKF_LEAST_PROGRESS, skf_iteration_limit(self, SKF_DESCENT_ITERATIONS)));
  SKF_TRY(skf_descent_write(&run, member, x));
  /* The model's numbers describe differences of members, and so bound the members' own. */
  skf_freedom freedom = {(double)(self->model.dimension * skf_parts(x.dtype)),
                         self->model.log_pieces};
  skf_evidence evidence = skf_first_evidence(self, freedom);
  evidence.unexplained = true; /* there is no richer model to try */
  evidence.exhausted = run.exhausted;
  if (skf_stop_status(skf_judge(self, member, &evidence)) == SKF_OK)
    SKF_TRY(skf_look_for_rival(&run, &evidence.ambiguous));
  skf_conclude(self, member, &evidence);
  return SKF_OK;
}

skf_status skf_recover_projection(const skf_recovery *self) {
  if (!self->options.project)
    return skf_fail(self->ctx, SKF_INVALID_ARGUMENT, "the model projection needs its callback");
  return skf_solve_members(self, solve_member, (void *)self);
}
