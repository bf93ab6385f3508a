/* The optional modules that are loaded at run time. */
#ifndef SKF_CORE_MODULES_H
#define SKF_CORE_MODULES_H

/* Finds a symbol in the module `name`, which lies beside this library unless the environment
 * variable gives its path. Returns NULL, or why it failed. Modules are never unloaded: the CUDA
 * runtime does not allow it. */
const char *skf_load_module(const char *name, const char *variable, const char *symbol,
                            void **address);

#endif
