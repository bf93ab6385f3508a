/* Shows the answer of `solve`. */
#include <inttypes.h>
#include <math.h>

#include "solve/solution.h"

/* The readable form shows no more than these; a single x is shown whole. */
enum { SHOWN_MEMBERS = 10, SHOWN_ENTRIES = 6, SHOWN_FAILURES = 10 };

static int digits_of(const array *a) { return fits_single_precision(a->element) ? 7 : 15; }

static void print_single(const solution *found, bool show_x) {
  const array *x = &found->x, *errors = &found->standard_errors;
  if (!show_x && !errors->data) return;
  int width = x->element.kind == 'c' ? 46 : 23;
  printf("\n%6s %*s%s\n", "index", width, "x", errors->data ? "  standard error" : "");
  for (int64_t i = 0; i < x->shape[0]; i++) {
    printf("%6" PRId64 " %*s", i, width, entry_text(x, i, digits_of(x)).text);
    if (errors->data) printf("%16s", entry_text(errors, i, 6).text);
    putchar('\n');
  }
}

static skf_status status_of(const solution *found, int64_t member) {
  return ((const int32_t *)found->statuses.data)[member];
}

/* Returns whether they were all shown. */
static bool print_entries(const problem *p, const array *a, int64_t member) {
  int64_t count = array_size(a) / p->members;
  for (int64_t i = 0; i < count && i < SHOWN_ENTRIES; i++)
    printf(" %12s",
           entry_text(a, p->form == BATCH ? member * count + i : i * p->members + member, 6).text);
  puts(count > SHOWN_ENTRIES ? " ..." : "");
  return count <= SHOWN_ENTRIES;
}

static void print_failures(const problem *p, const solution *found) {
  if (!found->failed) return;
  fputs("\nFailed members:", stdout);
  for (int64_t member = 0, shown = 0; member < p->members && shown < SHOWN_FAILURES; member++)
    if (!skf_has_answer(status_of(found, member)))
      printf("%s %" PRId64, shown++ ? "," : "", member);
  puts(found->failed > SHOWN_FAILURES ? ", ..." : "");
}

static void print_members(const problem *p, const solution *found) {
  printf("\n%6s  %-14s %5s %14s  x\n", "member", "status", "rank", "residual norm");
  bool whole = p->members <= SHOWN_MEMBERS;
  int64_t sides = found->residual_norms.shape[1];
  for (int64_t member = 0; member < p->members && member < SHOWN_MEMBERS; member++) {
    double residual = 0;
    for (int64_t j = 0; j < sides; j++)
      residual = hypot(residual, creal(array_entry(&found->residual_norms, member * sides + j)));
    printf("%6" PRId64 "  %-14s %5s %14s", member, skf_status_name(status_of(found, member)),
           entry_text(&found->ranks, member, 10).text, number_text(residual, 8).text);
    whole &= print_entries(p, &found->x, member);
    if (!found->standard_errors.data) continue;
    printf("%43s", "standard error");
    print_entries(p, &found->standard_errors, member);
  }
  if (!whole) puts("This is only the start: --json gives every member, and -o all of x.");
  print_failures(p, found);
}

bool print_solution(const settings *s, const problem *p, const solution *found, failure *why) {
  bool show_x = !s->output;
  if (s->json) {
    const json_list lists[] = {{"status", &found->statuses, true},
                               {"rank", &found->ranks, false},
                               {"condition", &found->conditions, false},
                               {"residual_norm", &found->residual_norms, false},
                               {"error_estimate", &found->error_estimates, false},
                               {"standard_errors", &found->standard_errors, false},
                               {"x", &found->x, false}};
    return print_json(found->facts, lists, (int)(sizeof lists / sizeof *lists) - !show_x, why);
  }
  print_facts(found->facts);
  if (p->form == SINGLE_PROBLEM)
    print_single(found, show_x);
  else
    print_members(p, found);
  return true;
}
