/* A warp runs as far ahead as barriers let it, so a missing barrier usually changes the result when
 * the order is reversed. As on a GPU, only barriers order memory, which lets ThreadSanitizer see
 * the races that a shuffle hides from both orders.
 *
 * This file is compiled without sanitizers, and so avoids library code, which they would see. */
#include "warps.h"

#include <cstdio>
#include <cstdlib>

#include "fibers.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulate {
namespace {

constexpr int LANES = 32;

enum class Stop { EXITED, BLOCK_BARRIER, WARP_BARRIER, SHUFFLE, BALLOT, MMA };

struct Thread {
  Fiber fiber;
  Thread *next; /* the live lane that runs after this one */
  dim3 index;
  int number;
  Stop stop;
  int line;
  int phase[2]; /* of its block and warp barriers */
  /* Operands and results of the operation at which it stopped. */
  uint64_t sent, received;
  int source, down, across;
  double *d;
  const double *a, *b;
};

Fiber scheduler;
Thread threads[MOST_THREADS], *self;
void (*kernel_body)();
bool backwards;
char block_start, block_end, barrier_clocks[MOST_THREADS / LANES + 1][2];

void resume(Fiber *from, Thread *thread) {
  self = thread;
  threadIdx = thread->index;
  switch_fiber(from, &thread->fiber);
}

/* Hands over to the next lane; the last one returns to the scheduler. */
void pause(Stop stop, int line) {
  self->stop = stop;
  self->line = line;
  if (self->next)
    resume(&self->fiber, self->next);
  else
    switch_fiber(&self->fiber, &scheduler);
}

void thread_main() {
  for (;;) {
    pause(Stop::EXITED, 0);
    acquire_clock(&block_start);
    kernel_body();
    release_clock(&block_end);
  }
}

/* Where the live ones among these threads wait. */
Stop common_stop(const Thread *first, int count) {
  const Thread *leader = nullptr;
  for (const Thread *thread = first; thread < first + count; thread++) {
    if (thread->stop == Stop::EXITED) continue;
    if (leader && (thread->stop != leader->stop || thread->line != leader->line)) {
      fprintf(stderr, "threads %d and %d are at lines %d and %d\n", leader->number, thread->number,
              leader->line, thread->line);
      fail("threads wait at different barriers");
    }
    leader = thread;
  }
  return leader ? leader->stop : Stop::EXITED;
}

bool is_live(const Thread *lanes, int count, int lane) {
  return lane < count && lanes[lane].stop != Stop::EXITED;
}

/* An absent lane reads as NaN. */
void finish_shuffle(Thread *lanes, int count) {
  for (int i = 0; i < count; i++)
    lanes[i].received =
        is_live(lanes, count, lanes[i].source) ? lanes[lanes[i].source].sent : ~0ULL;
}

void finish_ballot(Thread *lanes, int count) {
  uint64_t votes = 0;
  for (int i = 0; i < count; i++)
    if (is_live(lanes, count, i)) votes |= lanes[i].sent << i;
  for (int i = 0; i < count; i++) lanes[i].received = votes;
}

/* Lane 4 g + t gives A[g][t] and B[t][g], and holds D[g][2 t] and D[g][2 t + 1]. */
void finish_mma(Thread *lanes, int count) {
  for (int i = 0; i < LANES; i++) require(is_live(lanes, count, i), "mma needs all 32 lanes");
  int down = lanes->down, across = lanes->across;
  for (int j = 0; j < across; j++) {
    double b[4][8];
    for (int lane = 0; lane < LANES; lane++) b[lane % 4][lane / 4] = lanes[lane].b[j];
    for (int i = 0; i < down; i++)
      for (Thread *row = lanes; row < lanes + LANES; row += 4) {
        const double a[4] = {row[0].a[i], row[1].a[i], row[2].a[i], row[3].a[i]};
        for (int t = 0; t < 4; t++) {
          double *d = row[t].d + 4 * (i / 2 * across + j) + 2 * (i % 2);
          double even = d[0], odd = d[1];
          for (int k = 0; k < 4; k++) {
            even = __builtin_fma(a[k], b[k][2 * t], even);
            odd = __builtin_fma(a[k], b[k][2 * t + 1], odd);
          }
          d[0] = even;
          d[1] = odd;
        }
      }
  }
}

/* Until it ends, or reaches a block barrier. */
void run_warp(Thread *lanes, int count) {
  for (;;) {
    Thread *first = nullptr;
    for (int i = 0; i < count; i++) {
      Thread *thread = &lanes[backwards ? i : count - 1 - i];
      if (thread->stop == Stop::EXITED) continue;
      thread->next = first;
      first = thread;
    }
    if (!first) return;
    resume(&scheduler, first);
    switch (common_stop(lanes, count)) {
    case Stop::WARP_BARRIER: break;
    case Stop::SHUFFLE: finish_shuffle(lanes, count); break;
    case Stop::BALLOT: finish_ballot(lanes, count); break;
    case Stop::MMA: finish_mma(lanes, count); break;
    default: return;
    }
  }
}

/* Two clocks alternate, so that a thread leaving one barrier learns nothing from arrivals at the
 * next. */
void barrier(Stop stop, int line) {
  bool in_warp = stop == Stop::WARP_BARRIER;
  char *clock = &barrier_clocks[in_warp ? 1 + self->number / LANES : 0][self->phase[in_warp] ^= 1];
  release_clock(clock);
  pause(stop, line);
  acquire_clock(clock);
}

void require_full(unsigned mask) { require(mask == ~0U, "warp operations must name all lanes"); }

} // namespace

void fail(const char *rule) {
  fprintf(stderr, "emulated GPU: %s\n", rule);
  abort();
}

int thread_number() { return self->number; }

void block_barrier(int line) { barrier(Stop::BLOCK_BARRIER, line); }

int block_count(bool predicate, int line) {
  self->sent = predicate;
  block_barrier(line);
  return (int)self->received;
}

void warp_barrier(unsigned mask, int line) {
  require_full(mask);
  barrier(Stop::WARP_BARRIER, line);
}

uint64_t shuffle(unsigned mask, uint64_t bits, int source, int line) {
  require_full(mask);
  self->sent = bits;
  self->source = source;
  pause(Stop::SHUFFLE, line);
  return self->received;
}

unsigned ballot(unsigned mask, bool predicate, int line) {
  require_full(mask);
  self->sent = predicate;
  pause(Stop::BALLOT, line);
  return (unsigned)self->received;
}

void mma(double *d, const double *a, const double *b, int down, int across, int line) {
  self->d = d;
  self->a = a;
  self->b = b;
  self->down = down;
  self->across = across;
  pause(Stop::MMA, line);
}

dim3 unflatten(dim3 shape, size_t index) {
  dim3 position = shape;
  position.x = index % shape.x;
  position.y = index / shape.x % shape.y;
  position.z = index / shape.x / shape.y;
  return position;
}

void run_block(void (*body)(), bool reversed) {
  kernel_body = body;
  backwards = reversed;
  adopt_thread(&scheduler);
  int count = blockDim.x * blockDim.y * blockDim.z, warps = (count + LANES - 1) / LANES;
  for (int i = 0; i < count; i++) {
    self = &threads[i];
    if (!self->fiber.stack) start_fiber(&scheduler, &self->fiber, thread_main);
    self->number = i;
    self->index = unflatten(blockDim, i);
    self->stop = Stop::BLOCK_BARRIER;
    self->line = self->phase[0] = self->phase[1] = 0;
  }
  release_clock(&block_start);
  while (common_stop(threads, count) != Stop::EXITED) {
    uint64_t votes = 0;
    for (int i = 0; i < count; i++) votes += threads[i].stop == Stop::EXITED ? 0 : threads[i].sent;
    for (int i = 0; i < count; i++) threads[i].received = votes;
    for (int i = 0; i < warps; i++) {
      int first = LANES * (backwards ? warps - 1 - i : i);
      run_warp(threads + first, count - first < LANES ? count - first : LANES);
    }
  }
  acquire_clock(&block_end);
}

} // namespace emulate
