/* Solves bundles with the instruction set that includes this file, after its other leaves. Each
 * part builds on those before it. */
/* clang-format off */
#include "cpu/batched/lanes.inc"
#include "cpu/batched/read.inc"
#include "cpu/batched/forecast.inc"
#include "cpu/batched/fold.inc"
#include "cpu/batched/triangle.inc"
#include "cpu/batched/design.inc"
#include "cpu/batched/answer.inc"
#include "cpu/batched/wide.inc"
/* clang-format on */

static void fold_bundle(lanes_work *work, bool along, const skf_bundle *next) {
  if (!along) fold_rows(work, ACROSS, next->members, next->count, NULL);
  for (int lane = 0; along && lane < work->count; lane++) {
    bool last = lane + 1 == work->count;
    fold_rows(work, lane, last ? next->members : work->members[lane + 1], last ? next->count : 1,
              NULL);
  }
}

SEPARATE void solve_wide_bundle(const skf_bundle_site *site, const skf_bundle *bundle,
                                const skf_bundle *next) {
  wide_work self;
  lanes_work *work = &self.lanes;
  skf_member transposes[LANES];
  int64_t used_rows[LANES];
  open_wide(site, bundle, transposes, &self);
  weigh_rows(&self, used_rows);
  if (!bundle->repeats_factor) {
    start_triangles(work);
    for (int i = 0; i < work->n; i++)
      triangle_row(work, i, work->parts)[i * work->parts] = self.diagonal[i];
    fold_bundle(work, bundle->route == SKF_ROUTE_WIDE_ALONG, next);
  }
  WITH_CONSTANT_PARTS(work, answer_wide(site, &self, used_rows, parts));
}

static void solve_bundle(const skf_bundle_site *site, const skf_bundle *bundle,
                         const skf_bundle *next) {
  if (bundle->route >= SKF_ROUTE_WIDE_ACROSS) return solve_wide_bundle(site, bundle, next);
  lanes_work work;
  open_lanes(site, bundle->members, bundle->count, &work);
  if (site->design) {
    apply_design(&work, site->design, next);
  } else {
    start_triangles(&work);
    fold_bundle(&work, bundle->route == SKF_ROUTE_ALONG, next);
  }
  WITH_CONSTANT_PARTS(&work, answer_bundle(site, &work, parts));
}
