/* The commands design and surrogate, and how predict uses a surrogate. */
#ifndef CLI_SURROGATE_COMMANDS_H
#define CLI_SURROGATE_COMMANDS_H

#include "predict/predict.h"

extern const command design_command, surrogate_command;
extern const predictor surrogate_predictor;

#endif
