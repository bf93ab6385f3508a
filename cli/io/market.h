/* The Matrix Market format. Repeated entries are summed. A coordinate file is made dense, unless
 * keep_sparse was called. */
#ifndef CLI_IO_MARKET_H
#define CLI_IO_MARKET_H

#include "io/array.h"

/* Whether a file that starts like this is one. */
bool is_matrix_market(span start);

bool read_matrix_market(input *in, array *a, failure *why);

/* A file_writer for a vector or a matrix. */
void write_matrix_market(FILE *file, const void *content);

#endif
