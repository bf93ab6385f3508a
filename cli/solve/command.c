/* sketchfit solve */
#include <inttypes.h>

#include "io/array_file.h"
#include "solve/solution.h"

static bool solve(skf_context *ctx, const settings *s, problem *p, solution *found, failure *why) {
  if (s->output) TRY(check_array_output(s->output, 1, why));
  TRY(load_problem(s, p, why));
  if (s->output && p->b.dimensions == 3) TRY(check_array_output(s->output, 3, why));
  TRY(find_solution(ctx, s, p, found, why));
  /* An answer that cannot be trusted never replaces a file, unless sound members come with it. */
  bool sound = skf_has_answer(found->status);
  bool worth_writing = p->form == SINGLE_PROBLEM ? sound : found->failed < p->members;
  if (s->output && worth_writing) TRY(write_array(s->output, &found->x, why));
  TRY(print_solution(s, p, found, why));
  print_warning(found->facts);
  if (sound) return true;
  const char *unwritten = s->output && !worth_writing ? "; no file was written" : "";
  /* The library's indices are within a member, whose B may be a column of the file. */
  if (p->form == SINGLE_PROBLEM || check_finite(&p->b, why))
    return FAIL(why, "%s%s", skf_message(ctx), unwritten);
  return FAIL(why, "%" PRId64 " of %" PRId64 " members failed: %s%s", found->failed, p->members,
              why->message, unwritten);
}

static bool run_solve(skf_context *ctx, const settings *s, failure *why) {
  problem p = {0};
  solution found = {0};
  bool succeeded = solve(ctx, s, &p, &found, why);
  solution_free(&found);
  problem_free(&p);
  return succeeded;
}

const command solve_command = {
    .id = COMMAND_SOLVE,
    .name = "solve",
    .usage = "solve A B [OPTIONS]",
    .summary = "Find the shortest x that minimises |A x - B|, for one problem or a batch",
    .details =
        "Arrays are .npy, Matrix Market or delimited text, plain or .gz; - is standard input.\n"
        "\n"
        "                 A              B           W                  x\n"
        "  one problem    (m, n)         (m)         (m)                (n)\n"
        "  shared design  (m, n)         (m, k)      (m) or (m, k)      (n, k)\n"
        "  batch          (batch, m, n)  (batch, m)  (m) or (batch, m)  (batch, n)\n"
        "\n"
        "Examples:\n"
        "  sketchfit solve A.npy b.npy -o x.npy\n"
        "  sketchfit solve A.mtx.gz b.mtx --check --json\n"
        "  sketchfit solve A.csv b.csv --intercept --statistics\n"
        "  sketchfit solve design.npy voxels.npy --weights masks.npy -o x.npy\n",
    .operand_count = 2,
    .run = run_solve};
