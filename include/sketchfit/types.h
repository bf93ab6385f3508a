/* Statuses and matrix views. */
#ifndef SKETCHFIT_TYPES_H
#define SKETCHFIT_TYPES_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define SKF_API __attribute__((visibility("default")))
#else
#define SKF_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers are stable. After any status but the first two, skf_message says what happened. */
typedef enum {
  SKF_OK = 0,
  SKF_RANK_DEFICIENT = 1, /* an answer: the rank is below the shorter side */
  SKF_NOT_CONVERGED = 2,  /* x and the report are written, but x is not to be trusted */
  SKF_NON_FINITE = 3,     /* the data holds NaN or infinity */
  SKF_INVALID_ARGUMENT = 4,
  SKF_OUT_OF_MEMORY = 5,
  SKF_NO_DEVICE = 6,
  SKF_DEVICE_ERROR = 7,
  SKF_CHECK_FAILED = 8, /* x and the report are written, but LAPACK disagrees */
  SKF_IO_ERROR = 9, /* a file could not be read or written; a damaged one is an invalid argument */
  SKF_CALLBACK_FAILED = 10, /* a function of the caller's, or MPI, reported a failure */
  SKF_INTERRUPTED = 11      /* see skf_context_set_poll */
} skf_status;

/* A complex entry is its real part followed by its imaginary part. */
typedef enum { SKF_FLOAT64 = 0, SKF_FLOAT32 = 1, SKF_COMPLEX128 = 2, SKF_COMPLEX64 = 3 } skf_dtype;

typedef enum { SKF_COLUMN_MAJOR = 0, SKF_ROW_MAJOR = 1 } skf_layout;

typedef enum {
  SKF_HOST = 0,   /* pageable or pinned */
  SKF_DEVICE = 1, /* on the context's GPU, or managed */
  SKF_PINNED = 2  /* page-locked host memory; in a view it means the same as SKF_HOST */
} skf_memory;

/* A view of a matrix that the caller owns. A vector is a matrix with one column. */
typedef struct {
  void *data;
  int64_t rows, cols;
  int64_t ld; /* entries from one column to the next (row-major: one row); 0: no gaps */
  skf_layout layout;
  skf_dtype dtype;
  skf_memory memory;
  int32_t reserved; /* 0 */
} skf_matrix;

/* A view of host memory with no gaps. Set `ld` or `memory` on the result to change that. */
SKF_API skf_matrix skf_view(const void *data, int64_t rows, int64_t cols, skf_layout layout,
                            skf_dtype dtype);

/* Nonzero for SKF_OK and SKF_RANK_DEFICIENT, the statuses that come with a sound answer. */
SKF_API int skf_has_answer(skf_status status);

/* "ok", "rank_deficient", "not_converged" and so on. */
SKF_API const char *skf_status_name(skf_status status);

/* "float64", "float32", "complex128" or "complex64". */
SKF_API const char *skf_dtype_name(skf_dtype dtype);

/* Bytes in one entry. */
SKF_API size_t skf_dtype_size(skf_dtype dtype);

/* The library's version, such as "0.1.0". */
SKF_API const char *skf_version(void);

#ifdef __cplusplus
}
#endif
#endif
