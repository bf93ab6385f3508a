/* swapcontext would cost a system call, and erase AddressSanitizer's red zones on the stack that it
 * enters. So it only starts a fiber, and the compiler's own jumps do the rest. */
#include "fibers.h"

#include <sys/mman.h>
#include <ucontext.h>

#include "device_language.h"

#ifdef EMULATE_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#define WITH_ASAN(...) __VA_ARGS__
#else
#define WITH_ASAN(...)
#endif
#ifdef EMULATE_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(...) __VA_ARGS__
#else
#define WITH_TSAN(...)
#endif

namespace emulate {
namespace {

[[maybe_unused]] Fiber *previous;
void (*starting_body)();
ucontext_t starting_context;

void depart([[maybe_unused]] Fiber *from, [[maybe_unused]] const Fiber *to) {
  WITH_ASAN(previous = from);
  WITH_ASAN(__sanitizer_start_switch_fiber(&from->fake_stack, to->stack, to->stack_bytes));
  WITH_TSAN(__tsan_switch_to_fiber(to->race_state, __tsan_switch_to_fiber_no_sync));
}

void arrive([[maybe_unused]] void *fake_stack) {
  WITH_ASAN(__sanitizer_finish_switch_fiber(fake_stack, &previous->stack, &previous->stack_bytes));
}

void fiber_main() {
  arrive(nullptr);
  starting_body();
}

/* A function may not both set and take a jump. */
__attribute__((noinline)) void jump(Fiber *to) { __builtin_longjmp(to->registers, 1); }

} // namespace

void adopt_thread([[maybe_unused]] Fiber *fiber) {
  WITH_TSAN(fiber->race_state = __tsan_get_current_fiber());
}

void start_fiber(Fiber *from, Fiber *fiber, void (*body)()) {
  /* Stacks whose tops were a power of two apart would share a few lines of the cache. */
  static size_t started;
  const size_t guard = 64 << 10, bytes = (256 << 10) - started++ % 64 * 576;
  char *base = (char *)mmap(nullptr, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(base != MAP_FAILED && !mprotect(base + guard, bytes, PROT_READ | PROT_WRITE),
          "no memory for a stack");
  getcontext(&starting_context);
  fiber->stack = starting_context.uc_stack.ss_sp = base + guard;
  fiber->stack_bytes = starting_context.uc_stack.ss_size = bytes;
  starting_context.uc_link = nullptr;
  starting_body = body;
  makecontext(&starting_context, fiber_main, 0);
  WITH_TSAN(fiber->race_state = __tsan_create_fiber(0));
  if (!__builtin_setjmp(from->registers)) {
    depart(from, fiber);
    setcontext(&starting_context);
  }
  arrive(from->fake_stack);
}

void switch_fiber(Fiber *from, Fiber *to) {
  if (!__builtin_setjmp(from->registers)) {
    depart(from, to);
    jump(to);
  }
  arrive(from->fake_stack);
}

void release_clock([[maybe_unused]] void *clock) { WITH_TSAN(__tsan_release(clock)); }
void acquire_clock([[maybe_unused]] void *clock) { WITH_TSAN(__tsan_acquire(clock)); }

} // namespace emulate
