/* What the benchmark needs of a CPU or a GPU: memory, generators and the vendor's solvers. The
 * CPU's table is linked in, and the GPU's comes from a module that is loaded at run time. */
#ifndef BENCH_DEVICE_H
#define BENCH_DEVICE_H

#include <sketchfit/types.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define BENCH_INLINE static inline __host__ __device__
#else
#define BENCH_INLINE static inline
#endif

/* `count` matrices, one after another with no gaps. Counts and sizes are below 2^31. */
typedef struct {
  void *data;
  int64_t count, rows, cols;
  skf_layout layout;
  skf_dtype dtype;
  skf_memory memory;
  void **pointers; /* to each member, for the GPU's batched routines; NULL unless they need them */
} bench_stack;

/* One column of an orthogonal basis: entries of mean square `size`^2, with this many periods. */
typedef struct {
  int64_t frequency;
  double size;
} bench_wave;

typedef struct {
  const bench_wave *columns;
  const float *row_factors; /* for each row of each member; NULL: ones */
  const bool *deficient;    /* members whose last column is zero; NULL: none */
} bench_waves;

/* A matrix in compressed rows. */
typedef struct {
  int64_t nonzeros;
  int32_t *starts, *columns;
  double *values;
} bench_sparse;

/* Fills the members of two column-major stacks with drawn rows, times the roots of their weights.
 */
typedef struct {
  const int64_t *rows;
  const double *weights;
  bench_stack a, b, to_a, to_b;
} bench_gathering;

typedef enum {
  BENCH_PLAIN,        /* A B */
  BENCH_LEFT_ADJOINT, /* A^H B */
  BENCH_RIGHT_ADJOINT /* A B^H */
} bench_form;

/* An operation returns NULL, or its reason for refusing. Work may go on until `wait`. Workspace is
 * kept between calls, so that only the first of a kind allocates. */
typedef struct {
  skf_memory memory; /* of every array below */
  const char *(*open)(int index);
  void (*close)(void);
  const char *(*libraries)(void); /* names and versions of the peers */

  void *(*allocate)(size_t bytes, skf_memory memory); /* SKF_DEVICE or SKF_PINNED; only on a GPU */
  void (*release)(void *data, skf_memory memory);
  const char *(*transfer)(void *to, const void *from, size_t bytes); /* between any memories */
  const char *(*wait)(void);

  const char *(*fill)(bench_waves waves, bench_stack to);
  const char *(*rearrange)(bench_stack from, bench_stack to); /* copies into another layout */
  /* Multiplies rows by real factors. The layouts are equal, and `to` may be `from`. */
  const char *(*scale_rows)(bench_stack factors, bench_stack from, bench_stack to);
  const char *(*read)(bench_stack stack);

  /* The rest take column-major stacks. A factor with one member is shared by all products. */
  const char *(*multiply)(bench_form form, bench_stack a, bench_stack b, double beta,
                          bench_stack c);
  /* The lower triangle of A^H A or A A^H, for one matrix, by syrk or herk. */
  const char *(*gram)(bench_form form, bench_stack a, bench_stack gram);
  const char *(*cholesky_solve)(bench_stack gram, bench_stack b);
  /* These overwrite A, and leave X in the first rows of B. */
  const char *(*qr_solve)(bench_stack a, bench_stack b);
  const char *(*dx_solve)(bench_stack a, bench_stack b); /* NULL if built without cuSolverDx */
  const char *(*qr_factor)(bench_stack a);               /* only on a GPU */
  /* Whether the last solve of a single problem met a bad pivot. */
  bool (*broke_down)(void);

  /* The peers of sampling, for float64 alone. */
  const char *(*qr_basis)(bench_stack a); /* overwrites A with Q; only on the CPU */
  /* A and the product share a layout; `tuned_for` chooses a GPU's algorithm. */
  const char *(*multiply_sparse)(bench_sparse sketch, bench_stack a, skf_layout tuned_for,
                                 bench_stack product);
  /* Draws int64_t rows in proportion to the scores. `sums` is room for as many numbers. */
  const char *(*draw)(bench_stack scores, double *sums, uint64_t seed, bench_stack rows);
  const char *(*gather)(bench_gathering gathering);
} bench_device;

#ifdef __cplusplus
extern "C" {
#endif
const bench_device *bench_cpu_device(void);
SKF_API const bench_device *bench_cuda_device(void);
#ifdef __cplusplus
}
#endif

#endif
