/* OpenBLAS's OpenMP build waits for ever if a team is smaller than the one that it asked for. A
 * function that calls BLAS or LAPACK starts with SKF_SECURE_BLAS_THREADS, so that it asks only for
 * threads that it will get. The settings are the calling thread's own, and come back on return. */
#ifndef SKF_BLAS_THREADS_H
#define SKF_BLAS_THREADS_H

#include <limits.h>
#include <omp.h>

typedef struct {
  int dynamic;
  int threads; /* 0 if unchanged */
} skf_thread_settings;

static inline skf_thread_settings skf_secure_threads(int most) {
  int wanted = omp_get_max_threads();
  int granted = omp_get_max_active_levels() > omp_get_active_level() ? omp_get_thread_limit() : 1;
  if (granted > most) granted = most;
  skf_thread_settings usual = {omp_get_dynamic(), wanted > granted ? wanted : 0};
  if (usual.dynamic) omp_set_dynamic(0);
  if (usual.threads) omp_set_num_threads(granted);
  return usual;
}

static inline void skf_restore_threads(const skf_thread_settings *usual) {
  if (usual->dynamic) omp_set_dynamic(usual->dynamic);
  if (usual->threads) omp_set_num_threads(usual->threads);
}

#define SKF_MOST_BLAS_THREADS(most)                                                                \
  __attribute__((cleanup(skf_restore_threads), unused)) skf_thread_settings usual_threads =        \
      skf_secure_threads(most)
#define SKF_SECURE_BLAS_THREADS SKF_MOST_BLAS_THREADS(INT_MAX)

/* For a routine of so many multiply-adds. BLAS starts threads for far less than repays, and if
 * another program holds a core, each start can cost milliseconds. */
#define SKF_BLAS_THREADS_FOR(work) SKF_MOST_BLAS_THREADS((work) < 2000000 ? 1 : INT_MAX)

/* What reading an entry only once costs, in multiply-adds. */
enum { SKF_STREAMED_WORK = 8 };

/* LAPACK's routines start threads many times, so their work counts for this much less. */
enum { SKF_LAPACK_STARTS = 16 };

#endif
