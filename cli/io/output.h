/* Files that take their place only once they are whole, and long runs of text. */
#ifndef CLI_IO_OUTPUT_H
#define CLI_IO_OUTPUT_H

#include "io/failure.h"
#include "io/text.h"

/* Refuses a path that write_file could not write, and leaves nothing behind. */
bool check_writable(const char *path, failure *why);

/* Refuses an output, which may be NULL, that is the very file being read. */
bool check_not_input(const char *output, const char *input, failure *why);

/* Writers need not check for errors: the file remembers them. */
typedef void file_writer(FILE *file, const void *content);

/* Compresses if the path ends in .gz. A writer that sets `why` gives up, and the old file stays. */
bool write_file(const char *path, file_writer *writer, const void *content, failure *why);

/* Writes at most ITEM_CHARS, and returns where they end. Called from any thread. */
typedef char *item_formatter(char *text, const void *content, int64_t index);
enum { ITEM_CHARS = 64 };

/* Formats items 0 to count - 1 on all threads, and writes them in order. */
void write_items(FILE *file, int64_t count, item_formatter *format, const void *content);

#endif
