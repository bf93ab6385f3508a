#include "io/blocks.h"

#include <inttypes.h>
#include <omp.h>
#include <pthread.h>
#include <string.h>

/* A block and its values stay in a core's cache. */
enum { BLOCK_BYTES = 512 << 10, BLOCKS_PER_THREAD = 8 };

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

static bool fill(input *in, block_parser parser, buffer *memory, span *text, failure *why) {
  memory->size = 0;
  for (size_t bytes = BLOCK_BYTES;; bytes = longer(bytes)) {
    TRY(input_read(in, bytes - memory->size, memory, why));
    bool last = input_is_spent(in);
    if (last) TRY(buffer_append(memory, "\n", 1, why));
    *text = (span){memory->data, memory->data + memory->size};
    if (last) return true;
    text->end = end_of_whole_lines(*text);
    bool has_lines = text->end > text->start;
    if (parser.whole_rows) text->end = parser.whole_rows(parser.format, *text);
    if (text->end > text->start)
      return input_unread(in, (span){text->end, memory->data + memory->size}, why);
    if (bytes == LONGEST_LINE)
      return REFUSE(why, "the row is longer than the limit of %d MiB%s", LONGEST_LINE >> 20,
                    has_lines ? "; is a closing quote missing?" : "");
  }
}

static bool start_block(input *in, block_parser parser, buffer *memory, block *b) {
  *b = (block){.result.values = b->result.values};
  return fill(in, parser, memory, &b->text, &b->why) || FAILED_IN(&b->why, "");
}

/* What the threads share, and touch only in their turns. */
typedef struct {
  input *in;
  parsed *result;
  failure *why;
  pthread_rwlock_t moving; /* held to write while the values move, and to read during a copy */
} assembly;

/* Sets room aside for the block's values, which copy_values must then fill. */
static bool finish_block(assembly *all, const block *b, size_t *offset) {
  input *in = all->in;
  parsed *result = all->result;
  if (b->why.exit_status) {
    set_failure(all->why, b->why.exit_status, "line %" PRId64 "%s", in->lines + b->lines + 1,
                b->why.message);
    return false;
  }
  place gap = b->result.first_gap;
  if (gap.line && !result->first_gap.line)
    result->first_gap = (place){in->lines + gap.line, gap.column};
  result->dropped += b->result.dropped;
  in->lines += b->lines;
  size_t bytes = b->result.values.size;
  if (bytes > result->values.capacity - result->values.size) {
    pthread_rwlock_wrlock(&all->moving);
    bool grown = buffer_reserve(&result->values, bytes, all->why);
    pthread_rwlock_unlock(&all->moving);
    TRY(grown);
  }
  *offset = result->values.size;
  result->values.size += bytes;
  return true;
}

/* Out of turn, because the first touch of new memory can cost as much as the parsing. */
static void copy_values(assembly *all, const buffer *values, size_t offset) {
  pthread_rwlock_rdlock(&all->moving);
  if (values->size) memcpy(all->result->values.data + offset, values->data, values->size);
  pthread_rwlock_unlock(&all->moving);
}

/* The threads take turns. In its turn each hands in its last block and reads another, so that
 * reading and unpacking overlap with parsing, and the first fault in the file is the one told. */
bool read_blocks(input *in, block_parser parser, parsed *result, failure *why) {
  assembly all = {in, result, why, PTHREAD_RWLOCK_INITIALIZER};
  bool succeeded = true, readable = true;
#pragma omp parallel if (!in->ended)
  {
    int threads = omp_get_num_threads(), turns = threads * BLOCKS_PER_THREAD;
    buffer memory = {0};
    block b = {0};
    bool holding = false, finished = false;
    size_t offset = 0;
#pragma omp for ordered schedule(static, 1)
    for (int turn = 0; turn < turns + threads; turn++) {
      if (finished) copy_values(&all, &b.result.values, offset);
      b.result.values.size = 0;
      if (holding && !b.why.exit_status) parser.parse(parser.format, &b);
        /* Last in the loop, because libgomp passes the turn on only when an iteration ends. */
#pragma omp ordered
      {
        if (holding && succeeded) succeeded = finish_block(&all, &b, &offset);
        finished = holding && succeeded;
        holding = succeeded && readable && turn < turns && !input_is_spent(in);
        if (holding) readable = start_block(in, parser, &memory, &b);
      }
    }
    if (finished) copy_values(&all, &b.result.values, offset);
    buffer_free(&memory);
    buffer_free(&b.result.values);
  }
  return succeeded;
}
