#include "core/modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *skf_load_module(const char *name, const char *variable, const char *symbol,
                            void **address) {
  char beside[PATH_MAX];
  const char *path = secure_getenv(variable);
  if (!path) {
    static const char anchor;
    Dl_info library;
    const char *slash = dladdr(&anchor, &library) ? strrchr(library.dli_fname, '/') : NULL;
    snprintf(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - library.dli_fname) : 0,
             slash ? library.dli_fname : "", name);
    path = beside;
  }
  void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  *address = module ? dlsym(module, symbol) : NULL;
  return *address ? NULL : dlerror();
}
