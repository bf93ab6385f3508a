/* Householder QR in a tile, by panels of columns. A panel's reflections act together, as
 * I - V T V^H, and complex factors are in the real form of cpu/pass.h. */
#ifndef SKF_CPU_PANELS_H
#define SKF_CPU_PANELS_H

#include "cpu/leaves.h"

enum { SKF_PANEL = SKF_STRIP }; /* real columns */

typedef struct {
  _Alignas(SKF_LINE) double negated[2][SKF_PANEL * SKF_PANEL]; /* -T, and -T^H */
  skf_tile v;        /* its strips that are not zero; no columns if it all is */
  int64_t first_row; /* of those */
} skf_panel;

/* Makes a panel from columns that the `reflect` leaf has reduced from `row` on, and
 * overwrites their part of R. They are zero from `end_row`. */
void skf_make_panel(const skf_leaves *leaves, skf_tile columns, int64_t row, int64_t end_row,
                    const skf_reflector *reflectors, bool is_complex, skf_panel *panel);

/* Multiplies up to SKF_PANEL real columns by the panel's Q, or Q^H. */
void skf_apply_panel(const skf_leaves *leaves, const skf_panel *panel, bool adjoint,
                     bool is_complex, skf_tile columns);

#endif
