/* Blocks of rows for testing a back end's operations, and the matrices they stand for. */
#ifndef TEST_BLOCKS_H
#define TEST_BLOCKS_H

#include "support/matrices.h"

typedef long double complex wide_complex;

typedef struct {
  int64_t rows, columns, targets; /* `columns` are those of a, without the lead */
  skf_dtype dtype;
  skf_layout a_layout, b_layout;
  int64_t gap;         /* entries after each row or column */
  int64_t offset;      /* real numbers before the first entry, to spoil its alignment */
  int64_t weight_step; /* 0: no weights */
  skf_lead lead;
} block_form;

/* The same block in host memory, for references, and in the memory of the back end under test. */
typedef struct {
  block_form form;
  skf_rows host, placed;
} test_block;

/* Draws the layouts, gap, offset, weights and lead, for an M of `unknowns` columns. */
block_form random_form(int64_t rows, int64_t unknowns, int64_t targets, skf_dtype dtype);

/* Normal entries, and weights of which about one in eight is zero. Names the case. */
test_block random_block(block_form form);

/* Places the block again, after a change to its host entries. */
void place_block(test_block *block);

/* Powers of two from 1/8 to 8. */
double *random_scale(int64_t count);

/* An entry of [M T], of a block in host memory. `scale` may be NULL. */
wide_complex block_entry(const skf_rows *host, const double *scale, int64_t row, int64_t col);
int64_t block_used_rows(const skf_rows *host);

/* Runs `body` once or, on the CPU, with a new context for each instruction set it has. */
void at_every_simd_level(void (*body)(void));

#define TEST_EVERY_LEVEL(name)                                                                     \
  static void name##_at_one_level(void);                                                           \
  TEST(name) { at_every_simd_level(name##_at_one_level); }                                         \
  static void name##_at_one_level(void)

#endif
