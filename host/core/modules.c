#include "core/modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *skf_load_module(const char *name, const char *variable, const char *symbol,
                            void **address) {
  char beside[PATH_MAX];
  const char *path = secure_getenv(variable);
  if (!path) {
    /* Linked into a program, the library has no file name, so dlopen searches the run path. */
    static const char anchor;
    Dl_info info;
    struct link_map *library;
    bool found = dladdr1(&anchor, &info, (void **)&library, RTLD_DL_LINKMAP);
    const char *file = found ? library->l_name : "", *slash = strrchr(file, '/');
    snprintf(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - file) : 0, file, name);
    path = beside;
  }
  void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  *address = module ? dlsym(module, symbol) : NULL;
  return *address ? NULL : dlerror();
}
