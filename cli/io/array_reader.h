/* Reads an array file of any format: its shape first, and then all of it, or a block of rows at a
 * time. In a batch, the members count as its rows. Messages from here name the file. */
#ifndef CLI_IO_ARRAY_READER_H
#define CLI_IO_ARRAY_READER_H

#include "io/array.h"
#include "io/table.h"

typedef enum {
  READ_NOTHING, /* not open */
  READ_HELD,    /* the whole array is in memory */
  READ_FILE,    /* .npy data that can be read at any place */
  READ_PIPE,    /* .npy data that comes in order, compressed or not */
  READ_TEXT     /* the number of rows is not known yet */
} reader_kind;

typedef struct {
  array *whole; /* the caller's. It has data only when held; of text, shape[0] is left to it */
  reader_kind kind;
  input in;
  int64_t next; /* the first row that has not been taken */

  int descriptor; /* of READ_FILE: the input's, or a nameless copy */
  size_t offset;  /* of the data there */
  table text;
  parsed rows; /* of text; the first `taken` bytes are used up */
  size_t taken;

  /* After reader_identify, this tells the rows taken so far from those of other input. */
  uint32_t identity;
  bool summing;
} array_reader;

/* The content decides the format. Close it, and free `whole`, even on failure. It must not move. */
bool reader_open(array_reader *r, const char *path, const table_options *options, array *whole,
                 failure *why);
void reader_close(array_reader *r);

/* Makes `whole` the entire array, mapped if it can be. No rows may have been taken. */
bool reader_load(array_reader *r, failure *why);

/* The same for text, unless its values pass `bytes`. Other formats are left alone. */
bool reader_try_text(array_reader *r, double bytes, failure *why);

/* How many entries the array has; for READ_TEXT, at least. */
double reader_entries(const array_reader *r);

/* Whether reader_load would take no memory. */
bool reader_maps(const array_reader *r);

/* Call it before taking rows, to have `identity` kept. */
bool reader_identify(array_reader *r, failure *why);

/* Replaces `part`, which starts from zeros, by the next `count` rows, or all that are left. It
 * keeps the file's order and type, and outlives later blocks but not the reader. */
bool reader_take(array_reader *r, int64_t count, array *part, failure *why);

/* The same, but the rows are dropped, or not read at all. */
bool reader_skip(array_reader *r, int64_t count, failure *why);

/* Whether reader_take would be over at once, with nothing to copy or wait for. */
bool reader_is_ready(const array_reader *r, int64_t count);

/* How much of the file has been read; negative if that is not known. */
double reader_fraction(const array_reader *r);

#endif
