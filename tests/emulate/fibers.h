/* Stacks that one host thread switches between, with the sanitizers told of each switch. */
#ifndef EMULATE_FIBERS_H
#define EMULATE_FIBERS_H

#include <cstddef>

namespace emulate {

struct Fiber {
  void *registers[5];
  const void *stack;
  size_t stack_bytes;
  void *fake_stack, *race_state;
};

/* Makes `fiber` stand for the calling host thread. */
void adopt_thread(Fiber *fiber);

/* Switches from `from` to a new fiber, which runs `body` and never returns. */
void start_fiber(Fiber *from, Fiber *fiber, void (*body)());

/* A switch does not order memory, as ThreadSanitizer sees it. */
void switch_fiber(Fiber *from, Fiber *to);

/* What came before a release happens before what follows a later acquire of the same address. */
void release_clock(void *clock);
void acquire_clock(void *clock);

} // namespace emulate
#endif
