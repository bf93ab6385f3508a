/* The manual page, made from the commands' own help, so that the two cannot differ. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "options.h"

/* Prints sketchfit(1) in roff. */
void print_manual(const command *const *commands, int count);

#endif
