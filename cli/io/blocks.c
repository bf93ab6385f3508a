#include "io/blocks.h"

#include <inttypes.h>
#include <omp.h>
#include <string.h>

/* A block stays in a core's cache, and the values of a round of them in the shared one. */
enum { BLOCK_BYTES = 256 << 10, BLOCKS_PER_THREAD = 16, MOST_BLOCKS = 128 };

/* A CR that ends the text may be half of a CR LF, so it does not count. */
static const char *end_of_whole_lines(span text) {
  if (text.end > text.start && text.end[-1] == '\r') text.end--;
  while (text.end > text.start && !is_line_end(text.end[-1])) text.end--;
  return text.end;
}

static size_t longer(size_t bytes) { return 2 * bytes < LONGEST_LINE ? 2 * bytes : LONGEST_LINE; }

bool peek_lines(input *in, size_t bytes, span *lines, failure *why) {
  for (;; bytes = longer(bytes)) {
    TRY(input_peek(in, bytes, lines, why));
    if (in->ended) return true;
    lines->end = end_of_whole_lines(*lines);
    if (lines->end > lines->start) return true;
    if (bytes >= LONGEST_LINE)
      return REFUSE(why, "line %" PRId64 " is longer than the limit of %d MiB", in->lines + 1,
                    LONGEST_LINE >> 20);
  }
}

/* Spreadsheets pad blank lines with delimiters. */
static const char *before_last_lines(span lines, int64_t count) {
  for (; count && lines.end > lines.start; count--) {
    while (lines.end > lines.start && is_one_of(lines.end[-1], "\r\n\t ,;|")) lines.end--;
    while (lines.end > lines.start && !is_line_end(lines.end[-1])) lines.end--;
  }
  return lines.end;
}

/* Lines that could be the footer wait for the next block. */
static bool fill(input *in, block_parser parser, buffer *memory, span *text, failure *why) {
  memory->size = 0;
  for (size_t bytes = BLOCK_BYTES;; bytes = longer(bytes)) {
    TRY(input_read(in, bytes - memory->size, memory, why));
    bool last = input_is_spent(in);
    if (last) TRY(buffer_append(memory, "\n", 1, why));
    TRY(buffer_reserve(memory, BLOCK_PADDING, why));
    memset(memory->data + memory->size, 0, BLOCK_PADDING);
    *text = (span){memory->data, memory->data + memory->size};
    if (!last) text->end = end_of_whole_lines(*text);
    text->end = before_last_lines(*text, parser.footer_lines);
    if (last) return true;
    bool has_lines = text->end > text->start;
    if (parser.whole_rows) text->end = parser.whole_rows(parser.format, *text);
    if (text->end > text->start)
      return input_unread(in, (span){text->end, memory->data + memory->size}, why);
    if (bytes == LONGEST_LINE)
      return REFUSE(why, "the row is longer than the limit of %d MiB%s", LONGEST_LINE >> 20,
                    has_lines ? "; is a closing quote missing?" : "");
  }
}

/* What the threads share. */
typedef struct {
  input *in;
  block_parser parser;
  block *blocks;
  buffer *values; /* one for each block, kept from round to round */
  int count, most;
  bool stopped; /* some block has failed, so no more are needed */
} round_of_blocks;

/* NULL if the round is over. Only one thread at a time may be here. */
static block *take_block(round_of_blocks *round, const block *finished, buffer *text) {
  round->stopped |= finished && finished->why.exit_status;
  if (round->stopped || round->count == round->most || input_is_spent(round->in)) return NULL;
  block *b = &round->blocks[round->count];
  *b = (block){.result.values = round->values[round->count++]};
  b->result.values.size = 0;
  round->stopped =
      !(fill(round->in, round->parser, text, &b->text, &b->why) || FAILED_IN(&b->why, ""));
  return b;
}

/* The block is parsed in a copy, so that threads do not write to each other's cache lines. */
static void parse_blocks(round_of_blocks *round, buffer *text) {
  for (block *b = NULL;;) {
#pragma omp critical(take_block)
    b = take_block(round, b, text);
    if (!b) return;
    block own = *b;
    if (!own.why.exit_status) round->parser.parse(round->parser.format, &own);
    *b = own;
    round->values[b - round->blocks] = own.result.values;
  }
}

/* Sets room aside for the block's values. Blocks come in order, so the first fault is the one told.
 */
static bool finish_block(input *in, const block *b, parsed *result, size_t *offset, failure *why) {
  if (b->why.exit_status) {
    set_failure(why, b->why.exit_status, "line %" PRId64 "%s", in->lines + b->lines + 1,
                b->why.message);
    return false;
  }
  place gap = b->result.first_gap;
  if (gap.line && !result->first_gap.line)
    result->first_gap = (place){in->lines + gap.line, gap.column};
  in->lines += b->lines;
  TRY(buffer_reserve(&result->values, b->result.values.size, why));
  *offset = result->values.size;
  result->values.size += b->result.values.size;
  return true;
}

/* Each thread reads a block and parses it, so that reading and unpacking overlap with parsing. */
bool read_blocks(input *in, block_parser parser, parsed *result, failure *why) {
  if (!in->spares.data) TRY(buffer_zeros(&in->spares, 2.0 * MOST_BLOCKS * sizeof(buffer), why));
  buffer *texts = (buffer *)in->spares.data;
  block blocks[MOST_BLOCKS];
  size_t offsets[MOST_BLOCKS];
  int threads = omp_get_max_threads() < MOST_BLOCKS ? omp_get_max_threads() : MOST_BLOCKS;
  int most = threads * BLOCKS_PER_THREAD < MOST_BLOCKS ? threads * BLOCKS_PER_THREAD : MOST_BLOCKS;
  size_t allowed = in->round_bytes / BLOCK_BYTES + 1;
  if (in->round_bytes && allowed < (size_t)most) most = (int)allowed;
  round_of_blocks round = {in, parser, blocks, texts + MOST_BLOCKS, 0, most, false};
#pragma omp parallel num_threads(threads) if (!in->ended)
  parse_blocks(&round, &texts[omp_get_thread_num()]);
  for (int i = 0; i < round.count; i++) TRY(finish_block(in, &blocks[i], result, &offsets[i], why));
#pragma omp parallel for num_threads(threads) if (round.count > 1)
  for (int i = 0; i < round.count; i++) {
    const buffer *values = &blocks[i].result.values;
    if (values->size) memcpy(result->values.data + offsets[i], values->data, values->size);
  }
  return true;
}
