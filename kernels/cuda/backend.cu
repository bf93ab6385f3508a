/* The module's table. */
#include "cuda/basis/basis.h"
#include "cuda/batched/batched.h"
#include "cuda/draw/draw.h"
#include "cuda/operations.h"
#include "cuda/pass/pass.h"
#include "cuda/selection/selection.h"
#include "cuda/sketch/sketch.h"
#include "cuda/sparse/sparse.h"
#include "cuda/transfer.h"
#include "cuda/transforms/transforms.h"
#include "cuda/vectors/vectors.h"

namespace {

constexpr skf_backend make_table() {
  skf_backend table = {};
  table.version = SKF_BACKEND_VERSION;
  table.memory = SKF_DEVICE;
  table.sparse = &skf::sparse_ops;
  table.count = skf::count_devices;
  table.describe = skf::describe_device;
  table.open = skf::open_device;
  table.close = skf::close_device;
  table.enter = skf::enter;
  table.leave = skf::leave;
  table.allocate = skf::allocate;
  table.release = skf::release;
  table.reachable = skf::reachable;
  table.upload_start = skf::upload_start;
  table.upload_finish = skf::upload_finish;
  table.row_squares = skf::row_squares;
  table.bases = &skf::basis_ops;
  table.pack = skf::pack;
  table.inspect = skf::inspect;
  table.pass_begin = skf_cuda_pass_begin;
  table.pass_rows = skf_cuda_pass_rows;
  table.pass_end = skf_cuda_pass_end;
  table.copy = skf::copy;
  table.rescale = skf::rescale;
  table.add = skf::add;
  table.multiply = skf::multiply;
  table.triangular = skf::triangular;
  table.cholesky = skf::cholesky;
  table.column_norms = skf::column_norms;
  table.householder = skf::householder;
  table.index_scores = skf::index_scores;
  table.sum_chances = skf::sum_chances;
  table.draw = skf::draw;
  table.sparse_sketch = skf::sparse_sketch;
  table.add_picks = skf::add_picks;
  table.draw_normals = skf::draw_normals;
  table.batch_width = skf::batch_width;
  table.solve_batch = skf::solve_batch;
  table.gather = skf::gather;
  table.selection = &skf::selection_table;
  table.vectors = &skf::vector_ops;
  table.transforms = &skf::transform_ops;
  return table;
}

} // namespace

const skf_backend *skf_cuda_backend(void) {
  static constexpr skf_backend table = make_table();
  return &table;
}
