/* Packing and inspecting blocks of rows, in pieces that fit the first-level cache. */
#include <math.h>
#include <string.h>

#include "cpu/random.h"
#include "cpu/reader.h"
#include "cpu/state.h"
#include "cpu/tasks.h"

enum { PIECE_NUMBERS = 2048, TALLEST_PIECE = 256, PIECES_IN_A_TASK = 32 };

typedef struct sweep sweep;
typedef struct piece piece;

struct sweep {
  void (*visit)(sweep *job, piece *part);
  skf_reader reader; /* of no rows yet */
  const skf_strata *strata;
  int64_t rows, width;
  int64_t piece_rows, piece_width, pieces_across, piece_count;
  skf_matrix packed;
  double *maxima;
  int64_t used_rows;
  int64_t negated_bad; /* minus the first bad entry's place in row order, counting the weights */
};

struct piece {
  _Alignas(SKF_LINE) double numbers[PIECE_NUMBERS];
  double roots[TALLEST_PIECE];
  int64_t picks[TALLEST_PIECE];
  skf_reader reader;
  skf_tile tile;
  int64_t column, width;
};

static int64_t drawn_row(int64_t rows, const skf_strata *strata, int64_t index) {
  philox4x32_ctr_t words = skf_random_words(strata->seed, index, 0, SKF_PURPOSE_PILOT);
  return skf_stratum_row(rows, strata->count, index, words.v[0], words.v[1]);
}

/* Moves to the piece's rows and reads their weights. Returns the used rows. */
static int64_t open_rows(const sweep *job, int64_t band, piece *part) {
  skf_reader *reader = &part->reader;
  reader->first = band * job->piece_rows;
  reader->count = skf_min(job->piece_rows, job->rows - reader->first);
  for (int64_t i = 0; job->strata && i < reader->count; i++)
    part->picks[i] = drawn_row(reader->block->a.rows, job->strata, reader->first + i);
  return skf_read_weights(reader, part->roots);
}

static void visit_pieces(void *shared, int64_t task, int thread) {
  (void)thread;
  sweep *job = shared;
  piece part;
  part.reader = job->reader;
  part.reader.ahead = &(skf_lookahead){0};
  part.reader.picks = job->strata ? part.picks : NULL;
  int64_t first = task * PIECES_IN_A_TASK, used_rows = 0;
  int64_t parts = skf_parts(job->reader.block->a.dtype);
  for (int64_t index = first; index < skf_min(first + PIECES_IN_A_TASK, job->piece_count);
       index++) {
    part.column = index % job->pieces_across * job->piece_width;
    part.width = skf_min(job->piece_width, job->width - part.column);
    if (part.column == 0)
      used_rows += open_rows(job, index / job->pieces_across, &part);
    else if (index == first)
      open_rows(job, index / job->pieces_across, &part);
    int64_t rows = skf_reader_rows(&part.reader);
    part.tile = (skf_tile){part.numbers, rows, part.width * parts, rows};
    job->visit(job, &part);
  }
  __atomic_fetch_add(&job->used_rows, used_rows, __ATOMIC_RELAXED);
}

/* Pieces are long in the direction in which most of the block is contiguous. */
static void run_sweep(sweep *job) {
  const skf_rows *block = job->reader.block;
  int64_t parts = skf_parts(block->a.dtype);
  skf_layout layout = (block->a.cols >= block->b.cols ? block->a : block->b).layout;
  job->width = skf_width(block);
  job->piece_rows = skf_min(skf_round_up(skf_max(job->rows, 1), SKF_STRIP), TALLEST_PIECE);
  if (layout == SKF_ROW_MAJOR)
    while (job->piece_rows > SKF_STRIP && job->piece_rows * job->width * parts > PIECE_NUMBERS)
      job->piece_rows -= SKF_STRIP;
  job->piece_width = PIECE_NUMBERS / job->piece_rows / parts;
  job->pieces_across = skf_max(skf_ceil_div(job->width, job->piece_width), 1);
  int64_t work = job->rows * job->width * parts * SKF_WORK_TO_LOAD * (job->strata ? 8 : 1);
  job->piece_count = skf_ceil_div(job->rows, job->piece_rows) * job->pieces_across;
  skf_run_tasks(visit_pieces, job, skf_ceil_div(job->piece_count, PIECES_IN_A_TASK),
                skf_threads_for(work));
}

static void pack_piece(sweep *job, piece *part) {
  skf_read_columns(&part->reader, part->column, part->tile);
  int64_t parts = skf_parts(job->packed.dtype);
  for (int64_t col = 0; col < part->width; col++) {
    const double *in = part->numbers + col * parts * part->tile.ld;
    double *out = skf_address(job->packed, part->reader.first, part->column + col);
    if (parts == 1) memcpy(out, in, part->reader.count * sizeof *out);
    for (int64_t row = 0; parts == 2 && row < part->reader.count; row++) {
      out[2 * row] = in[row];
      out[2 * row + 1] = in[part->tile.ld + row];
    }
  }
}

skf_status skf_cpu_pack(skf_device_state *state, const skf_rows *rows, const skf_strata *strata,
                        const double *scale, skf_matrix packed) {
  sweep job = {.visit = pack_piece,
               .reader = {.leaves = state->leaves, .block = rows, .scale = scale},
               .strata = strata,
               .rows = strata ? strata->count : rows->a.rows,
               .packed = packed};
  run_sweep(&job);
  return SKF_OK;
}

/* An integer, or the bits of a double that is not negative, which order as its value does. */
typedef int64_t ordered_bits __attribute__((may_alias));

static void raise_to(ordered_bits *shared, int64_t value) {
  int64_t seen = __atomic_load_n(shared, __ATOMIC_RELAXED);
  while (seen < value) {
    int64_t replaced = __sync_val_compare_and_swap(shared, seen, value);
    seen = replaced == seen ? value : replaced;
  }
}

/* Looks through one column of a piece; `col` counts as in skf_findings. */
static void note_bad_entry(sweep *job, const piece *part, const double *numbers, int64_t col) {
  for (int64_t row = 0; row < part->reader.count; row++) {
    if (isfinite(numbers[row])) continue;
    int64_t place = (part->reader.first + row) * (job->width + 1) + col;
    raise_to(&job->negated_bad, -place);
    return;
  }
}

static void inspect_piece(sweep *job, piece *part) {
  skf_reader unweighted = part->reader;
  const double *roots = part->reader.roots;
  if (part->column == 0 && roots) note_bad_entry(job, part, roots, job->width);
  unweighted.roots = NULL;
  skf_read_columns(&unweighted, part->column, part->tile);
  double maxima[PIECE_NUMBERS / SKF_STRIP];
  part->reader.leaves->maxima(part->tile, roots, maxima);
  int shift = skf_is_complex(part->reader.block->a.dtype);
  for (int64_t i = 0; i < part->tile.cols; i++) {
    int64_t col = part->column + (i >> shift);
    if (!isfinite(maxima[i])) note_bad_entry(job, part, part->numbers + i * part->tile.ld, col);
    raise_to((ordered_bits *)&job->maxima[col], ((const ordered_bits *)maxima)[i]);
  }
}

skf_status skf_cpu_inspect(skf_device_state *state, const skf_rows *rows, double *maxima,
                           skf_findings *findings) {
  for (int64_t col = 0; col < skf_width(rows); col++) maxima[col] = 0;
  sweep job = {.visit = inspect_piece,
               .reader = {.leaves = state->leaves, .block = rows},
               .rows = rows->a.rows,
               .maxima = maxima,
               .negated_bad = INT64_MIN};
  run_sweep(&job);
  *findings = (skf_findings){.bad_row = -1, .bad_column = -1, .used_rows = job.used_rows};
  if (job.negated_bad == INT64_MIN) return SKF_OK;
  findings->bad_row = -job.negated_bad / (job.width + 1);
  findings->bad_column = -job.negated_bad % (job.width + 1);
  return SKF_OK;
}
