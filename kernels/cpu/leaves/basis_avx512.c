/* The bases' leaves for AVX-512. */
#define BASIS_LEAVES skf_avx512_basis
#define LANES 8
#define VECTORS 8
#include "cpu/basis/leaves.inc"
