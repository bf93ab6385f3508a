/* The orthonormal columns S W of a wide system, in whichever form it has them. A "step" is a host
 * matrix of coordinates in that basis. */
#ifndef SKF_LSTSQ_WIDE_BASIS_H
#define SKF_LSTSQ_WIDE_BASIS_H

#include "lstsq/wide_system.h"

/* Turns the system's factor from that of A^T, with its columns times `shares`, into that of S. */
skf_status skf_extend_basis(skf_wide_system *system, const double *shares);

/* Chooses the form, once the rank is known, and sets whitened_lead. */
skf_status skf_open_basis(skf_wide_system *system);

/* to = W from, or W^H from. */
skf_status skf_whiten_wide(const skf_wide_system *system, bool adjoint, skf_matrix from,
                           skf_matrix to);

/* The last block of S W step. */
skf_status skf_find_slack(const skf_wide_system *system, skf_matrix step, skf_matrix slack);

/* Its first block, if the system has reflections. */
skf_status skf_reflect_step(const skf_wide_system *system, skf_matrix step, skf_matrix x);

#endif
