/* Reads text as blocks of whole lines, and parses them on all threads, keeping their order. */
#ifndef CLI_IO_BLOCKS_H
#define CLI_IO_BLOCKS_H

#include "io/input.h"

enum { LONGEST_LINE = 16 << 20, BLOCK_PADDING = 64 };

typedef struct {
  int64_t line, column; /* from 1; line 0 is nowhere */
} place;

/* What a block, or many, came to. */
typedef struct {
  buffer values;
  place first_gap; /* the first value that was missing or not finite */
} parsed;

typedef struct {
  span text; /* ends in a line ending; BLOCK_PADDING more bytes may be read */
  parsed result;
  int64_t lines; /* finished so far. Places in `result` count from the block's start. */
  failure why;   /* about the line after those; starts with ": " or ", column" */
} block;

typedef struct {
  /* The end of the last whole row in some whole lines. NULL if every line is a row. */
  const char *(*whole_rows)(const void *format, span lines);
  /* Called from any thread. */
  bool (*parse)(const void *format, block *b);
  const void *format;
  int64_t footer_lines; /* left out at the end of the input; blank ones do not count */
} block_parser;

/* Parses the next few megabytes for each thread, and adds to `result`. Call it until the input is
 * spent. Between calls no other thread is running. */
bool read_blocks(input *in, block_parser parser, parsed *result, failure *why);

/* Shows the next whole lines: `bytes` or more, and not none, unless the input ends. */
bool peek_lines(input *in, size_t bytes, span *lines, failure *why);

#endif
