/* Copies a member's rows. It runs on the calling thread, and many threads may call it at once. */
#include <string.h>

#include "cpu/state.h"

/* Copies whole rows or columns, if those lie side by side in both matrices. */
static bool copy_lines(const skf_member *member, skf_slice from, int64_t first, skf_matrix to) {
  int64_t bytes = skf_entry_bytes(to.dtype);
  if (!to.rows || !to.cols) return true;
  if (!member->indices && from.row_step == 1 && skf_row_step(to) == 1) {
    for (int64_t col = 0; col < to.cols; col++)
      memcpy(skf_address(to, 0, col), (char *)from.data + (first + col * from.col_step) * bytes,
             to.rows * bytes);
    return true;
  }
  if (to.cols > 1 && (from.col_step != 1 || skf_col_step(to) != 1)) return false;
  for (int64_t row = 0; row < to.rows; row++) {
    int64_t source = skf_source_row(member, first + row);
    if (source < 0)
      memset(skf_address(to, row, 0), 0, to.cols * bytes);
    else
      memcpy(skf_address(to, row, 0), (char *)from.data + source * from.row_step * bytes,
             to.cols * bytes);
  }
  return true;
}

static void copy_entries(const skf_member *member, const skf_rows *to, int64_t first_col,
                         int64_t cols) {
  for (int64_t col = first_col; col < first_col + cols; col++)
    for (int64_t row = 0; row < to->a.rows; row++) skf_gather_entry(member, to, row, col);
}

skf_status skf_cpu_gather(skf_device_state *state, const skf_member *member, const skf_rows *to) {
  (void)state;
  if (!copy_lines(member, member->a, to->first_row, to->a)) copy_entries(member, to, 0, to->a.cols);
  if (!copy_lines(member, member->b, to->first_row, to->b))
    copy_entries(member, to, to->a.cols, to->b.cols);
  if (to->weights.data) copy_entries(member, to, to->a.cols + to->b.cols, 1);
  return SKF_OK;
}
