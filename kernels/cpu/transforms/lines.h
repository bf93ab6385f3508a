/* Fourier transforms of a few lines with no gaps, by plans that are kept between calls. */
#ifndef SKF_CPU_LINES_H
#define SKF_CPU_LINES_H

#include "common/fftw_module.h"
#include "cpu/state.h"

typedef struct skf_line_plan skf_line_plan;

/* Of the transforms that stand in for a line with a large prime factor; 0 for any other. */
int64_t skf_padded_length(int64_t length);

/* The scratch that each thread needs for a run. */
int64_t skf_line_room_bytes(skf_line_transform lines);

/* The plan lasts until the next of these calls. Unless `whole` is 0, the lines are the strided
 * parts of a line of that length, and the plan can turn them. Planning spoils `room`, which holds
 * the input, output and scratch of a run, so a call takes the same memory with a new plan as with a
 * kept one. */
skf_status skf_plan_lines(skf_device_state *state, skf_line_transform lines, int64_t whole,
                          char *room, const skf_line_plan **plan);

/* All three addresses are aligned for FFTW. */
void skf_run_lines(const skf_line_plan *plan, const char *from, char *to, char *room);

/* Multiplies entry k of a transformed line by the whole's root of unity to the power `part` k. */
void skf_turn_line(const skf_line_plan *plan, int64_t part, const char *from, char *to);

#endif
