/* The four random words that common/rows.h describes. */
#ifndef SKF_CPU_RANDOM_H
#define SKF_CPU_RANDOM_H

#include <Random123/philox.h>
#include <stdint.h>

static inline philox4x32_ctr_t skf_random_words(uint64_t seed, uint64_t index, uint32_t draw,
                                                uint32_t purpose) {
  philox4x32_ctr_t counter = {{(uint32_t)index, (uint32_t)(index >> 32), draw, purpose}};
  philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
  return philox4x32(counter, key);
}

#endif
