/* What tests can ask of the emulated GPU. Find skf_emulator_hooks in the module with dlsym.
 *
 * These environment variables are read once:
 *   SKETCHFIT_EMULATE_REVERSED=1     run blocks, warps and lanes from last to first
 *   SKETCHFIT_EMULATE_CAPABILITY=75  or 80, 86, 90 (the default) or 120
 *   SKETCHFIT_EMULATE_PROCESSORS=3   the number of SMs (default 2) */
#ifndef EMULATOR_H
#define EMULATOR_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Since the module was loaded. */
typedef struct {
  int64_t launches;         /* of our own kernels */
  int64_t vendor_calls;     /* cuBLAS and cuSOLVER routines */
  int64_t synchronizations; /* times that a host thread waited for the GPU */
  int64_t allocations;      /* of device or pinned memory */
  int64_t live_objects;     /* allocations, streams, events and handles not yet freed */
  int64_t device_bytes;     /* allocated and not yet freed */
  int64_t uploads;          /* runs that the copy engine moved from host to device */
  int64_t uploaded_bytes;
} emulator_counters;

typedef struct {
  emulator_counters (*counters)(void);
  /* Lets `successes` more allocations succeed, and fails all after those. -1 ends that. */
  void (*fail_allocations_after)(int64_t successes);
  /* Leaves only so many more bytes of device memory to allocate. -1 ends that. */
  void (*leave_free)(int64_t bytes);
  void *(*create_stream)(void);
  /* As on a GPU, its work still runs. Any later use of the handle aborts. */
  void (*destroy_stream)(void *stream);
  /* During a capture, waiting or allocating is an error. end_capture says whether the graph is
   * sound, and if so queues it on the stream `launches` times. The stream is not NULL. */
  void (*begin_capture)(void *stream);
  bool (*end_capture)(void *stream, int launches);
  /* The calling thread's device, 0 or 1. */
  int (*current_device)(void);
  /* How often any thread has chosen this device, which starts it if need be. */
  int64_t (*device_starts)(int device);
  /* While set, the module has no code that the GPU can run. */
  void (*lack_kernels)(bool lacking);
  /* cudaGetLastError, for the calling thread. */
  int (*last_error)(void);
} emulator_hooks;

__attribute__((visibility("default"))) const emulator_hooks *skf_emulator_hooks(void);

#ifdef __cplusplus
}
#endif
#endif
