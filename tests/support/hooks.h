/* The emulated GPU's hooks, for tests that count, starve or capture. */
#ifndef TEST_HOOKS_H
#define TEST_HOOKS_H

#include "emulate/include/emulator.h"

/* On any other back end, announces that the test is skipped, and returns NULL. */
const emulator_hooks *emulator_or_skip(void);

#endif
