/* The bytes of a descriptor, unpacked if they are gzip. zlib's own gzread would silently drop
 * whatever follows the packed data, such as rows that were appended to a .csv.gz. */
#ifndef CLI_IO_BYTES_H
#define CLI_IO_BYTES_H

#include <zlib.h>

#include "io/buffer.h"

typedef enum { FORM_UNKNOWN, FORM_PLAIN, FORM_GZIP } byte_form;

/* Start from zeros, but for the descriptor. The first read decides the form, unless it is set. */
typedef struct {
  int descriptor;
  byte_form form;
  buffer held; /* from the descriptor; the stream's next_in and avail_in say what is left */
  z_stream stream;
  bool within_member, padded; /* gzip is a series of members, and perhaps zeros after them */
} byte_reader;

/* Whether a regular file starts as gzip does. */
bool starts_as_gzip(int descriptor);

/* *got is less than `wanted` only at the end. */
bool bytes_read(byte_reader *r, char *to, unsigned wanted, size_t *got, failure *why);

/* Forgets all that was read, and leaves the descriptor open. */
void bytes_forget(byte_reader *r);

#endif
