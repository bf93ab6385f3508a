#include "io/failure.h"

#include <stdarg.h>
#include <stdio.h>

void set_failure(failure *why, int exit_status, const char *format, ...) {
  failure made = {.exit_status = exit_status};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(made.message, sizeof made.message, format, arguments);
  va_end(arguments);
  *why = made;
}
