/* The demonstration: one large regression, solved and then checked by LAPACK. */
#ifndef BENCH_DEMO_H
#define BENCH_DEMO_H

#include "options.h"

/* Ends the program with a message if there is no answer, or LAPACK disagrees. */
void bench_run_demo(bench_machine *machine, const bench_options *options);

#endif
