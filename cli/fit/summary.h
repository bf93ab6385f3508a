/* Prints a regression. */
#ifndef CLI_FIT_SUMMARY_H
#define CLI_FIT_SUMMARY_H

#include <sketchfit/regression.h>

#include "options.h"

bool print_summary(const settings *s, const skf_regression_summary *summary,
                   const skf_lstsq_report *solve, failure *why);

#endif
