/* Checks on a caller's groups, which read none of their scores. */
#ifndef SKF_DRAW_GROUPS_H
#define SKF_DRAW_GROUPS_H

#include "draw/draw.h"

/* No list of rows is longer. */
#define SKF_MOST_POSITIONS (INT64_C(1) << 52)

/* Checks only that there are groups, and copies them to scratch. */
skf_status skf_copy_groups(skf_context *ctx, const skf_design *design, skf_group **groups);

/* Fills in the sampler's count, groups, end_row, most_rows and ragged, and clears the rest. A group
 * that takes every outcome loses its scores, and its count becomes its outcomes. */
skf_status skf_read_design(skf_context *ctx, const skf_design *design, skf_sampler *sampler);

/* Whether a design, which need not be valid, names device memory. */
bool skf_design_on_device(const skf_design *design);

/* The most rows in that many replicates of a design that has been read. */
skf_status skf_most_rows(skf_context *ctx, const skf_sampler *sampler, int64_t replicates,
                         int64_t *rows);

/* "groups[3].scores", for messages; just "scores" in a design of one group. */
typedef struct {
  char text[48];
} skf_field_name;
skf_field_name skf_group_field(const skf_sampler *sampler, int64_t group, const char *field);

#endif
