#include "machine.h"

#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output/text.h"

struct bench_allocation {
  void *data;
  skf_memory memory;
  bench_allocation *next;
};

/* The module lies beside the sketchfit library, which is where the version string is. */
static const bench_device *load_cuda_device(void) {
  Dl_info library;
  const char *slash = dladdr(skf_version(), &library) ? strrchr(library.dli_fname, '/') : NULL;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*slibsketchfit-bench-cuda.so",
           slash ? (int)(slash + 1 - library.dli_fname) : 0, slash ? library.dli_fname : "");
  void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const bench_device *(*entry)(void) = NULL;
  if (module) *(void **)&entry = dlsym(module, "bench_cuda_device");
  if (!entry) errx(BENCH_EXIT_FAILURE, "the benchmark's GPU module did not load: %s", dlerror());
  return entry();
}

static void read_processor(bench_machine *machine) {
  strcpy(machine->processor, "CPU");
  FILE *file = fopen("/proc/cpuinfo", "r");
  if (!file) return;
  char line[256];
  while (fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %127[^\n]", machine->processor) == 1) break;
  fclose(file);
}

static void open_context(bench_machine *machine, skf_device device, int index) {
  skf_context_destroy(machine->ctx);
  skf_context_options options = {.size = sizeof options, .device = device, .device_index = index};
  skf_status status = skf_context_create(&options, &machine->ctx);
  if (status != SKF_OK)
    errx(status == SKF_NO_DEVICE ? BENCH_EXIT_USAGE : BENCH_EXIT_FAILURE, "%s",
         skf_message(machine->ctx));
}

static void describe(bench_machine *machine, skf_device device, int index, skf_device_info *info) {
  info->size = sizeof *info;
  if (skf_describe_device(machine->ctx, device, index, info) != SKF_OK)
    errx(BENCH_EXIT_FAILURE, "%s", skf_message(machine->ctx));
}

void bench_open_machine(bench_machine *machine, skf_device device, int index) {
  *machine = (bench_machine){0};
  if (device == SKF_DEVICE_AUTO) {
    open_context(machine, device, index);
    device = skf_cuda_device_count(machine->ctx) ? SKF_DEVICE_CUDA : SKF_DEVICE_CPU;
  }
  open_context(machine, device, index);
  machine->is_gpu = device == SKF_DEVICE_CUDA;
  describe(machine, SKF_DEVICE_CPU, 0, &machine->cpu);
  if (machine->is_gpu) describe(machine, SKF_DEVICE_CUDA, index, &machine->gpu);
  read_processor(machine);
  machine->device = machine->is_gpu ? load_cuda_device() : bench_cpu_device();
  bench_must(machine->device->open(index));
}

void bench_close_machine(bench_machine *machine) {
  bench_release_all(machine);
  machine->device->close();
  skf_context_destroy(machine->ctx);
}

double bench_memory_bytes(const bench_machine *machine) {
  return machine->is_gpu ? machine->gpu.memory_bytes : machine->cpu.memory_bytes;
}

static _Noreturn void out_of_memory(const bench_machine *machine, double bytes, skf_memory memory) {
  bool on_gpu = memory == SKF_DEVICE;
  errx(BENCH_EXIT_FAILURE,
       "too little memory: this case needs at least %s on the %s, which has %s in all; "
       "choose a smaller shape or --bytes",
       bench_size_text(bytes + (on_gpu ? machine->device_bytes : machine->host_bytes)).text,
       on_gpu ? "GPU" : "host",
       bench_size_text(on_gpu ? machine->gpu.memory_bytes : machine->cpu.memory_bytes).text);
}

/* Linux grants more than it has, and kills the program later, so this is checked beforehand. */
void bench_require_memory(const bench_machine *machine, double bytes, skf_memory memory) {
  const double usable = 0.9;
  double room = memory == SKF_DEVICE ? usable * machine->gpu.memory_bytes - machine->device_bytes
                                     : usable * machine->cpu.memory_bytes - machine->host_bytes;
  if (bytes > room) out_of_memory(machine, bytes, memory);
}

void *bench_allocate(bench_machine *machine, size_t bytes, skf_memory memory) {
  const size_t alignment = 256;
  bench_require_memory(machine, bytes, memory);
  bench_allocation *allocation = malloc(sizeof *allocation);
  if (!allocation) out_of_memory(machine, bytes, SKF_HOST);
  *allocation = (bench_allocation){.memory = memory, .next = machine->allocations};
  machine->allocations = allocation;
  if (memory != SKF_HOST)
    allocation->data = machine->device->allocate(bytes, memory);
  else if (posix_memalign(&allocation->data, alignment, bytes))
    allocation->data = NULL;
  if (!allocation->data) out_of_memory(machine, bytes, memory);
  *(memory == SKF_DEVICE ? &machine->device_bytes : &machine->host_bytes) += bytes;
  return allocation->data;
}

void bench_release_all(bench_machine *machine) {
  while (machine->allocations) {
    bench_allocation *allocation = machine->allocations;
    machine->allocations = allocation->next;
    if (allocation->memory == SKF_HOST)
      free(allocation->data);
    else
      machine->device->release(allocation->data, allocation->memory);
    free(allocation);
  }
  machine->host_bytes = machine->device_bytes = 0;
}

void *bench_share(bench_machine *machine, void *data, size_t bytes) {
  if (!machine->is_gpu) return data;
  void *copy = bench_allocate(machine, bytes, SKF_DEVICE);
  bench_must(machine->device->transfer(copy, data, bytes));
  return copy;
}

void bench_must(const char *reason) {
  if (reason) errx(BENCH_EXIT_FAILURE, "the device failed: %s", reason);
}
