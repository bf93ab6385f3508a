/* All of sketchfit that touches FFTW. */
#include <fftw3.h>

#include "common/fftw_module.h"

/* FFTW's planner is shared by the whole process. Its own lock also covers the caller's plans. */
__attribute__((constructor)) static void lock_planners(void) {
  fftw_make_planner_thread_safe();
  fftwf_make_planner_thread_safe();
}

static bool is_aligned(const void *address, bool single) {
  return !(single ? fftwf_alignment_of((float *)address) : fftw_alignment_of((double *)address));
}

static void *plan_lines(skf_line_transform lines, void *from, void *to) {
  int sign = lines.adjoint ? FFTW_BACKWARD : FFTW_FORWARD;
  fftw_iodim64 line = {lines.length, 1, 1}, many = {lines.count, lines.pitch, lines.pitch};
  if (lines.single) return fftwf_plan_guru64_dft(1, &line, 1, &many, from, to, sign, FFTW_ESTIMATE);
  return fftw_plan_guru64_dft(1, &line, 1, &many, from, to, sign, FFTW_ESTIMATE);
}

static void run(void *plan, bool single, const void *from, void *to) {
  if (single)
    fftwf_execute_dft(plan, (void *)from, to);
  else
    fftw_execute_dft(plan, (void *)from, to);
}

static void destroy(void *plan, bool single) {
  if (single)
    fftwf_destroy_plan(plan);
  else
    fftw_destroy_plan(plan);
}

const skf_fftw_module *skf_fftw_table(void) {
  static const skf_fftw_module table = {SKF_FFTW_MODULE_VERSION, is_aligned, plan_lines, run,
                                        destroy};
  return &table;
}
