/* sketchfit info */
#include "options.h"
#include "report.h"

static bool add_device(skf_context *ctx, skf_device kind, int index, json_t *devices,
                       failure *why) {
  skf_device_info info = {.size = sizeof info};
  TRY(accept_status(ctx, skf_describe_device(ctx, kind, index, &info), why));
  json_t *device =
      json_pack("{so ss sI si}", "device", json_device(kind, index), "name", info.name,
                "memory_bytes", (json_int_t)info.memory_bytes, "processors", info.processors);
  if (kind == SKF_DEVICE_CUDA)
    json_object_set_new(device, "capability", json_integer(info.capability));
  return json_array_append_new(devices, device) == 0 || FAIL(why, "cannot describe a device");
}

static bool describe(skf_context *ctx, json_t *object, failure *why) {
  json_t *devices = json_object_get(object, "devices");
  TRY(add_device(ctx, SKF_DEVICE_CPU, 0, devices, why));
  int gpus = skf_cuda_device_count(ctx);
  if (!gpus) json_object_set_new(object, "gpu_absent", json_string(skf_message(ctx)));
  for (int i = 0; i < gpus; i++) TRY(add_device(ctx, SKF_DEVICE_CUDA, i, devices, why));
  return true;
}

static void print_devices(json_t *object) {
  printf("sketchfit %s\n", skf_version());
  size_t index;
  json_t *device;
  json_array_foreach(json_object_get(object, "devices"), index, device) {
    const char *label = "", *name = "";
    json_int_t bytes = 0;
    int processors = 0, capability = 0;
    json_unpack(device, "{ss ss sI si s?i}", "device", &label, "name", &name, "memory_bytes",
                &bytes, "processors", &processors, "capability", &capability);
    printf("%-8s%s, %d %s%s, %.1f GiB", label, name, processors,
           index ? "multiprocessor" : "thread", plural(processors), (double)bytes / 0x1p30);
    if (capability) printf(", sm_%d", capability);
    putchar('\n');
  }
  const char *absent = json_string_value(json_object_get(object, "gpu_absent"));
  if (!absent) return;
  print_safely(stdout, absent);
  putchar('\n');
}

static bool run_info(skf_context *ctx, const settings *s, failure *why) {
  json_t *object = json_pack("{ss s[]}", "version", skf_version(), "devices");
  bool succeeded = describe(ctx, object, why);
  if (succeeded && s->json)
    succeeded = print_json(object, NULL, 0, why);
  else if (succeeded)
    print_devices(object);
  json_decref(object);
  return succeeded;
}

const command info_command = {.id = COMMAND_INFO,
                              .name = "info",
                              .usage = "info [OPTIONS]",
                              .summary = "List the version, the CPU and the GPUs",
                              .details =
                                  "Examples:\n"
                                  "  sketchfit info\n"
                                  "  sketchfit info --device cuda    fails unless there is a GPU\n",
                              .run = run_info};
