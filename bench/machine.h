/* The device that is being measured, and the memory of the case in hand. What cannot be had ends
 * the program with a message. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <sketchfit/sketchfit.h>

#include "devices/device.h"

enum { BENCH_EXIT_FAILURE = 1, BENCH_EXIT_USAGE = 2 };

typedef struct bench_allocation bench_allocation;

typedef struct {
  skf_context *ctx;
  const bench_device *device;
  bool is_gpu;
  skf_device_info cpu, gpu;
  char processor[128]; /* the CPU's model */
  bench_allocation *allocations;
  double host_bytes, device_bytes; /* in use */
} bench_machine;

/* SKF_DEVICE_AUTO takes the GPU if there is one. */
void bench_open_machine(bench_machine *machine, skf_device device, int index);
void bench_close_machine(bench_machine *machine);

/* All the memory of the device. */
double bench_memory_bytes(const bench_machine *machine);

/* Ends the program unless this much more would fit. */
void bench_require_memory(const bench_machine *machine, double bytes, skf_memory memory);

/* The memory lasts until bench_release_all. */
void *bench_allocate(bench_machine *machine, size_t bytes, skf_memory memory);
void bench_release_all(bench_machine *machine);

/* Makes host data readable by the device: a copy on a GPU, and the data itself on the CPU. */
void *bench_share(bench_machine *machine, void *data, size_t bytes);

/* Ends the program if an operation that must work gave a reason for refusing. */
void bench_must(const char *reason);

#endif
