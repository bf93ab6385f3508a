#ifndef CLI_IMAGE_COMMANDS_H
#define CLI_IMAGE_COMMANDS_H

#include "options.h"

extern const command image_command, mask_command;

#endif
