/* The table of the optional module that links FFTW, which is under the GPL. */
#ifndef SKF_FFTW_MODULE_H
#define SKF_FFTW_MODULE_H

#include <sketchfit/types.h>
#include <stdbool.h>

#define SKF_FFTW_MODULE_VERSION 2

/* The unnormalised transform of `count` lines of complex numbers, each with no gaps, whose starts
 * are `pitch` numbers apart. The results go elsewhere, and the lines are left unchanged. */
typedef struct {
  int64_t length, count, pitch;
  bool single, adjoint;
} skf_line_transform;

/* Any thread may call these. Both addresses of a plan and of a run must be aligned. */
typedef struct skf_fftw_module {
  uint32_t version; /* SKF_FFTW_MODULE_VERSION */
  bool (*is_aligned)(const void *address, bool single);
  /* NULL on failure. It touches no line and times nothing, so results always repeat. */
  void *(*plan)(skf_line_transform lines, void *from, void *to);
  void (*run)(void *plan, bool single, const void *from, void *to);
  void (*destroy)(void *plan, bool single);
} skf_fftw_module;

/* The module's one exported symbol. */
SKF_API const skf_fftw_module *skf_fftw_table(void);

#endif
