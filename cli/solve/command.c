/* sketchfit solve */
#include <inttypes.h>

#include "io/array_file.h"
#include "io/sparse.h"
#include "solve/checkpoint.h"
#include "solve/pieces.h"
#include "solve/sparse.h"

bool deliver_solution(skf_context *ctx, const settings *s, const problem *p, const solution *found,
                      failure *why) {
  /* An answer that cannot be trusted never replaces a file, unless sound members come with it. */
  bool sound = skf_has_answer(found->status);
  bool worth_writing = p->form == SINGLE_PROBLEM ? sound : found->failed < p->members;
  if (s->output && worth_writing) TRY(write_array(s->output, &found->x, why));
  TRY(print_solution(s, p, found, why));
  print_warning(found->facts);
  if (sound) return true;
  const char *unwritten = s->output && !worth_writing ? "; no file was written" : "";
  /* The library's indices are within a member, whose B may be a column of the file. */
  if (found->first_failure.exit_status)
    *why = found->first_failure;
  else if (p->form == SINGLE_PROBLEM || check_finite(&p->b, why))
    return FAIL(why, "%s%s", skf_message(ctx), unwritten);
  return FAIL(why, "%" PRId64 " of %" PRId64 " members failed: %s%s", found->failed, p->members,
              why->message, unwritten);
}

static bool solve(skf_context *ctx, const settings *s, array_reader *readers, problem *p,
                  solution *found, failure *why) {
  bool in_pieces = false;
  double start = seconds_now();
  if (s->output) TRY(check_array_output(s->output, 1, why));
  keep_sparse(&p->a, s->memory);
  TRY(open_problem(s, readers, p, why) && check_holding(s, p, why));
  if (s->output && p->a.dimensions == 3 && p->b.dimensions == 3)
    TRY(check_array_output(s->output, 3, why));
  if (!must_be_held(s, p)) TRY(should_feed(s, readers, p, &in_pieces, why));
  if (in_pieces)
    TRY(find_solution_in_pieces(ctx, s, readers, p, found, why));
  else
    TRY(load_opened(s, readers, p, why) && find_solution(ctx, s, p, found, why));
  if (in_pieces) mark_as_streamed(found, start);
  return deliver_solution(ctx, s, p, found, why);
}

static bool run_solve(skf_context *ctx, const settings *s, failure *why) {
  array_reader readers[INPUTS] = {0};
  problem p = {0};
  solution found = {0};
  bool succeeded = solve(ctx, s, readers, &p, &found, why);
  solution_free(&found);
  close_readers(readers);
  problem_free(&p);
  return succeeded;
}

static const option_entry own_options[] = {
    {0, 0, "checkpoint", "FILE", parse_text, offsetof(solve_settings, checkpoint),
     "save progress there, and resume from it if it exists"},
    {0, 0, "save-every", "S", parse_positive, offsetof(solve_settings, checkpoint_seconds),
     "seconds between checkpoints (30)"},
    {0}};

const command solve_command = {
    .id = COMMAND_SOLVE,
    .name = "solve",
    .usage = "solve A B [OPTIONS]",
    .summary = "Find the shortest x that minimises |A x - B|, for one problem or a batch",
    .details =
        "Arrays are .npy, Matrix Market or delimited text, plain or .gz; - is standard input.\n"
        "Data beyond --memory, or too large for the machine, is solved in one pass as it is read.\n"
        "\n"
        "                 A              B           W                  x\n"
        "  one problem    (m, n)         (m)         (m)                (n)\n"
        "  shared design  (m, n)         (m, k)      (m) or (m, k)      (n, k)\n"
        "  batch          (batch, m, n)  (batch, m)  (m) or (batch, m)  (batch, n)\n"
        "\n"
        "Examples:\n"
        "  sketchfit solve A.npy b.npy -o x.npy\n"
        "  sketchfit solve sparse.mtx b.mtx --method lsmr --tolerance 1e-6\n"
        "  sketchfit solve A.mtx.gz b.mtx --check --json\n"
        "  sketchfit solve A.csv b.csv --intercept --statistics\n"
        "  sketchfit solve huge.npy b.npy --memory 128M --checkpoint run.skf\n"
        "  mpirun -n 4 sketchfit solve A.npy b.npy -o x.npy\n"
        "  sketchfit solve design.npy voxels.npy --weights masks.npy -o x.npy\n",
    .operand_count = 2,
    .options = own_options,
    .own_size = sizeof(solve_settings),
    .run = run_solve};
