/* Memory that grows. Start from zeros. */
#ifndef CLI_IO_BUFFER_H
#define CLI_IO_BUFFER_H

#include <stddef.h>

#include "io/failure.h"

typedef struct {
  char *data;
  size_t size, capacity;
} buffer;

/* Makes room for `bytes` after the present size. On success, data is not NULL. */
bool buffer_reserve(buffer *b, size_t bytes, failure *why);

bool buffer_append(buffer *b, const void *data, size_t bytes, failure *why);

/* Gives an unused buffer `bytes` of zeros. The size is a double so that products cannot wrap. */
bool buffer_zeros(buffer *b, double bytes, failure *why);

void buffer_free(buffer *b);

#endif
