/* The table of the optional module that links FFTW, which is under the GPL. */
#ifndef SKF_FFTW_MODULE_H
#define SKF_FFTW_MODULE_H

#include <sketchfit/types.h>
#include <stdbool.h>

#define SKF_FFTW_MODULE_VERSION 1

/* The unnormalised transform of one line of complex numbers with no gaps. */
typedef struct {
  int64_t length;
  bool single, adjoint, in_place;
} skf_line_transform;

/* Any thread may call these. Lines are aligned to SKF_FFTW_ALIGNMENT bytes. */
enum { SKF_FFTW_ALIGNMENT = 64 };
typedef struct skf_fftw_module {
  uint32_t version; /* SKF_FFTW_MODULE_VERSION */
  /* NULL on failure. It touches neither line and times nothing, so results always repeat. */
  void *(*plan)(skf_line_transform line, void *from, void *to);
  void (*run)(void *plan, bool single, const void *from, void *to);
  void (*destroy)(void *plan, bool single);
} skf_fftw_module;

/* The module's one exported symbol. */
SKF_API const skf_fftw_module *skf_fftw_table(void);

#endif
