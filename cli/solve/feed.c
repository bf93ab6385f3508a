#include "solve/feed.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <string.h>

#include "solve/checkpoint.h"

/* Several pieces are held at once: two, their conversions, and text that has been read ahead. */
static double piece_bytes(const settings *s) { return fmin(copy_limit(s) / 8, 32 << 20); }

/* What must be copied to hold the arrays whole, and what can be mapped, in the solver's type. */
typedef struct {
  double copied, mapped;
} footprint;

static footprint measure(const array_reader *readers, const problem *p) {
  footprint size = {0};
  for (int i = 0; i < INPUTS; i++) {
    if (readers[i].kind == READ_NOTHING) continue;
    skf_dtype dtype = input_dtype(p, i);
    bool maps = reader_maps(&readers[i]) && array_has_dtype(readers[i].whole, dtype);
    *(maps ? &size.mapped : &size.copied) +=
        reader_entries(&readers[i]) * (double)skf_dtype_size(dtype);
  }
  return size;
}

/* Text that has not ended is taken to be as long as the first array of known length. */
static void presume_lengths(const array_reader *readers) {
  int64_t length = 0;
  for (int i = INPUTS - 1; i >= 0; i--) {
    const array *a = readers[i].whole;
    if (readers[i].kind == READ_NOTHING || readers[i].kind == READ_TEXT) continue;
    length = a->from_text && a->shape[0] == 1 && i ? a->shape[1] : a->shape[0];
  }
  for (int i = 0; i < INPUTS; i++) {
    if (readers[i].kind != READ_TEXT) continue;
    if (!length) length = table_row_count(&readers[i].text, &readers[i].rows);
    readers[i].whole->shape[0] = length;
  }
}

static const char *need_for_all_rows(const settings *s, const problem *p) {
  if (p->form == BATCH) return NULL;
  if (s->check) return "--check";
  if (s->count) return "--count";
  return p->member_weights ? "a weight for each entry of B" : NULL;
}

/* An accumulator holds several triangles and a few rows for each column. */
static const int64_t rows_for_each_column = 16;

static bool streaming_saves_memory(const settings *s, const array_reader *readers,
                                   const problem *p) {
  const int64_t few_targets = 64;
  if (p->form == BATCH) return true;
  if (p->members > few_targets &&
      (double)p->cols * (double)p->members * rows_for_each_column * sizeof(double) > copy_limit(s))
    return false;
  return readers[0].kind == READ_TEXT || p->rows >= rows_for_each_column * p->cols;
}

/* Reads on in the text files until they end, or the copies pass `limit`. */
static bool try_texts(const settings *s, array_reader *readers, const problem *p, double limit,
                      failure *why) {
  for (int i = 0; i < INPUTS; i++) {
    readers[i].in.round_bytes = (size_t)piece_bytes(s) / 2 + 1;
    TRY(reader_try_text(&readers[i], fmax(limit - measure(readers, p).copied, 0), why));
  }
  return true;
}

/* Text read on trial is still held when the pieces come, so it leaves them room in --memory, unless
 * it would be too short to stream by then. */
static double trial_bytes(const settings *s, const problem *p) {
  double limit = copy_limit(s), cols = (double)p->a.shape[1];
  double shortest = cols * cols * (double)rows_for_each_column * sizeof(double);
  return s->memory ? fmin(limit, fmax(limit / 4, shortest)) : limit;
}

static bool fits_whole(const settings *s, const array_reader *readers, const problem *p) {
  for (int i = 0; i < INPUTS; i++)
    if (readers[i].kind == READ_TEXT) return false;
  footprint size = measure(readers, p);
  return size.copied <= copy_limit(s) &&
         size.copied + size.mapped <= (s->memory ? copy_limit(s) : machine_bytes() / 2);
}

bool should_feed(const settings *s, array_reader *readers, problem *p, bool *in_pieces,
                 failure *why) {
  bool checkpoint = checkpoint_path(s) != NULL;
  *in_pieces = false;
  TRY(try_texts(s, readers, p, checkpoint ? 0 : trial_bytes(s, p), why));
  if (!checkpoint && fits_whole(s, readers, p)) return true;

  /* A column of weights beside a batch is shared by its members. */
  if (p->a.dimensions == 3 && p->weights.dimensions == 1)
    TRY(reader_load(&readers[INPUT_WEIGHTS], why));
  presume_lengths(readers);
  TRY(match_shapes(s, p, why));
  const char *need = need_for_all_rows(s, p);
  if (checkpoint && (need || p->form == BATCH))
    return REFUSE(why, "--checkpoint takes the rows of one A as they pass, so it cannot go with %s",
                  need ? need : "a batch");
  *in_pieces = !need && (checkpoint || streaming_saves_memory(s, readers, p));
  if (!need || !s->memory) return true;
  TRY(try_texts(s, readers, p, copy_limit(s), why));
  if (measure(readers, p).copied <= copy_limit(s)) return true;
  return REFUSE(why,
                "%s needs all the rows at once, and they exceed --memory; raise that, or save the "
                "arrays as plain .npy files of one floating type, which are not copied",
                need);
}

/* Weights that a batch's members share are held whole. */
static bool is_fed(const feed *f, int index) {
  const problem *p = f->whole;
  return f->readers[index].kind != READ_NOTHING &&
         (index != INPUT_WEIGHTS || p->form != BATCH || p->member_weights);
}

/* A solver's thread that shares a core with the reader holds up all the others. With few cores and
 * many columns, though, the reader is mostly idle. */
static bool reader_needs_core(const feed *f) {
  const int many_threads = 4, few_columns = 128;
  reader_kind kind = f->readers[INPUT_A].kind;
  return (kind == READ_PIPE || kind == READ_TEXT) && f->solver_threads > 1 &&
         (f->solver_threads > many_threads || f->whole->cols <= few_columns);
}

feed feed_open(const settings *s, array_reader *readers, const problem *p) {
  feed f = {.whole = p,
            .readers = readers,
            .end = INT64_MAX,
            .solver_threads = omp_get_max_threads(),
            .bar = progress_start(p->form == BATCH ? "members" : "rows")};
  double row_bytes = 0;
  for (int i = 0; i < INPUTS; i++) {
    if (!is_fed(&f, i)) continue;
    const array *a = readers[i].whole;
    double entry = fmax(a->element.bytes, (double)skf_dtype_size(input_dtype(p, i)));
    row_bytes += entry * (double)a->shape[1] * (double)a->shape[2];
  }
  /* Long pieces are quicker, and those of plain files need no other memory beside them. */
  f.step = (int64_t)fmax((measure(readers, p).copied ? 1 : 3) * piece_bytes(s) / row_bytes, 1);
  if (reader_needs_core(&f)) omp_set_num_threads(f.solver_threads - 1);
  return f;
}

static bool refuse_lengths(const array *a, const array *other, failure *why) {
  const array *shorter = a->shape[0] < other->shape[0] ? a : other;
  return REFUSE(why, "the shapes do not match: %s ends after %" PRId64 " rows, but %s has more%s",
                shorter->name, shorter->first_row + shorter->shape[0],
                (shorter == a ? other : a)->name, header_hint(a, other).text);
}

static int64_t next_count(const feed *f) {
  int64_t left = f->end - f->readers[INPUT_A].next;
  return left < f->step ? left : f->step;
}

/* A further thread would only take a core from one of the solver's, and hold up all the others. */
static bool is_ready(const feed *f) {
  for (int i = 0; i < INPUTS; i++)
    if (is_fed(f, i) && !(array_has_dtype(f->readers[i].whole, input_dtype(f->whole, i)) &&
                          reader_is_ready(&f->readers[i], next_count(f))))
      return false;
  return true;
}

static bool read_piece(feed *f, piece *into, failure *why) {
  const problem *whole = f->whole;
  problem *part = &into->part;
  part->form = whole->form;
  part->member_weights = whole->member_weights;
  part->cols = whole->cols;
  int64_t count = next_count(f);
  for (int i = 0; i < INPUTS; i++) {
    array *a = problem_input(part, i);
    if (is_fed(f, i)) {
      TRY(reader_take(&f->readers[i], count, a, why));
      if (a->shape[0] != part->a.shape[0]) return refuse_lengths(&part->a, a, why);
      TRY(array_convert(a, input_dtype(whole, i), why));
    } else if (f->readers[i].kind != READ_NOTHING) {
      *a = array_borrowed(f->readers[i].whole);
    }
    into->identity[i] = f->readers[i].identity;
  }
  part->members = whole->form == BATCH ? part->a.shape[0] : whole->members;
  part->rows = whole->form == BATCH ? whole->rows : part->a.shape[0];
  into->fraction = reader_fraction(&f->readers[0]);
  return true;
}

static void *read_ahead(void *shared) {
  feed *f = shared;
  f->succeeded = read_piece(f, &f->pieces[f->turn], &f->why);
  return NULL;
}

static void wait_for_reader(feed *f) {
  if (f->running) pthread_join(f->thread, NULL);
  f->running = false;
}

bool feed_next(feed *f, piece **next, failure *why) {
  if (!f->running) read_ahead(f);
  wait_for_reader(f);
  if (!f->succeeded) {
    *why = f->why;
    return false;
  }
  piece *ready = &f->pieces[f->turn];
  const array *a = &ready->part.a;
  *next = a->shape[0] ? ready : NULL;
  if (!*next) return true;
  progress_update(&f->bar, a->first_row + a->shape[0], ready->fraction);
  f->turn = !f->turn;
  f->running = !is_ready(f) && pthread_create(&f->thread, NULL, read_ahead, f) == 0;
  return true;
}

void feed_close(feed *f) {
  wait_for_reader(f);
  omp_set_num_threads(f->solver_threads);
  progress_clear(&f->bar);
  for (int i = 0; i < 2; i++) problem_free(&f->pieces[i].part);
}
