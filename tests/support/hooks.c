#include "support/hooks.h"

#include <dlfcn.h>

#include "support/harness.h"

const emulator_hooks *emulator_or_skip(void) {
  if (backend != TEST_EMULATED) {
    skip_test("needs the emulated GPU's hooks");
    return NULL;
  }
  const emulator_hooks *(*entry)(void);
  *(void **)&entry = dlsym(dlopen(EMULATED_MODULE, RTLD_NOW), "skf_emulator_hooks");
  return entry();
}
