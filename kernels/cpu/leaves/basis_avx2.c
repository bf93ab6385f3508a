/* The bases' leaves for AVX2. */
#define BASIS_LEAVES skf_avx2_basis
#define LANES 4
#define VECTORS 4
#include "cpu/basis/leaves.inc"
