#include "solve/checkpoint.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "io/output.h"
#include "io/signals.h"
#include "report.h"

#define START_AGAIN "; remove it to start again"

typedef struct {
  char tag[20];
  uint32_t identity[INPUTS]; /* 0 for absent weights */
} note;

static const note blank_note = {.tag = "sketchfit solve 1"};

bool save_checkpoint(skf_context *ctx, const char *path, const uint32_t *identity,
                     skf_accumulator *accumulator, failure *why) {
  note made = blank_note;
  memcpy(made.identity, identity, sizeof made.identity);
  TRY(accept_status(ctx, skf_accumulator_set_note(ctx, accumulator, &made, sizeof made), why));
  hold_signals();
  skf_status status = skf_accumulator_save(ctx, accumulator, path);
  release_signals();
  return accept_status(ctx, status, why);
}

static const char *difference(const skf_accumulator_info *saved,
                              const skf_accumulator_info *wanted) {
  if (saved->note_bytes != sizeof(note) ||
      memcmp(saved->note, blank_note.tag, sizeof blank_note.tag) != 0)
    return "was not written by this version of `solve`";
  if (saved->cols != wanted->cols || saved->targets != wanted->targets)
    return "is for arrays with other numbers of columns";
  if (saved->dtype != wanted->dtype) return "is for arrays of another type";
  if (saved->intercept != wanted->intercept) return "differs in --intercept";
  return saved->method != wanted->method ? "differs in --method" : NULL;
}

static bool skip_saved_rows(const char *path, feed *f, const skf_accumulator_info *saved,
                            failure *why) {
  note found;
  memcpy(&found, saved->note, sizeof found);
  if (!found.identity[INPUT_WEIGHTS] != (f->readers[INPUT_WEIGHTS].kind == READ_NOTHING))
    return REFUSE(why, "the checkpoint %s differs in --weights" START_AGAIN, path);
  for (int64_t left = saved->rows; left > 0; left -= f->step)
    for (int i = 0; i < INPUTS; i++)
      if (f->readers[i].kind != READ_NOTHING)
        TRY(reader_skip(&f->readers[i], left < f->step ? left : f->step, why));
  for (int i = 0; i < INPUTS; i++) {
    const array_reader *r = &f->readers[i];
    if (r->kind != READ_NOTHING && (r->next != saved->rows || r->identity != found.identity[i]))
      return REFUSE(why,
                    "the checkpoint %s holds %" PRId64 " rows of other input: %s is not the same, "
                    "or has been modified since" START_AGAIN,
                    path, saved->rows, r->in.name);
  }
  return true;
}

bool resume_from_checkpoint(skf_context *ctx, const char *path, feed *f,
                            skf_accumulator **accumulator, failure *why) {
  TRY(check_writable(path, why));
  for (int i = 0; i < INPUTS; i++)
    if (f->readers[i].kind != READ_NOTHING) TRY(reader_identify(&f->readers[i], why));
  if (access(path, F_OK) != 0) return true;
  skf_accumulator_info wanted = {.size = sizeof wanted}, saved = wanted;
  TRY(accept_status(ctx, skf_accumulator_describe(ctx, *accumulator, &wanted), why));
  skf_accumulator_destroy(*accumulator);
  TRY(accept_status(ctx, skf_accumulator_load(ctx, path, accumulator), why));
  TRY(accept_status(ctx, skf_accumulator_describe(ctx, *accumulator, &saved), why));
  const char *fault = difference(&saved, &wanted);
  if (fault) return REFUSE(why, "the checkpoint %s %s" START_AGAIN, path, fault);
  TRY(skip_saved_rows(path, f, &saved, why));
  print_message("resuming from %s after %" PRId64 " rows", path, saved.rows);
  return true;
}
