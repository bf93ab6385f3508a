/* How everything in the program fails: it fills in a `failure` and returns false. */
#ifndef CLI_IO_FAILURE_H
#define CLI_IO_FAILURE_H

#include <stdbool.h>

enum { EXIT_BAD_INPUT = 2 };

typedef struct {
  int exit_status;    /* 0 until something fails */
  char message[1024]; /* may quote a file, so show it with print_safely */
} failure;

/* The arguments may include why->message, to add to it. */
__attribute__((format(printf, 3, 4))) void set_failure(failure *why, int exit_status,
                                                       const char *format, ...);

/* Each is false. REFUSE blames the usage or the input, and FAIL anything else. */
#define REFUSE(why, ...) (set_failure(why, EXIT_BAD_INPUT, __VA_ARGS__), false)
#define FAIL(why, ...) (set_failure(why, 1, __VA_ARGS__), false)

/* False too. Puts the place in front of the message that is already there. */
#define FAILED_IN(why, name)                                                                       \
  (set_failure(why, (why)->exit_status, "%s: %s", name, (why)->message), false)

#define TRY(succeeded)                                                                             \
  do {                                                                                             \
    if (!(succeeded)) return false;                                                                \
  } while (0)

#endif
