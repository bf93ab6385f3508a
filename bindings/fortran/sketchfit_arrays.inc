! The body of a module for arrays of ENTRY_TYPE, which C calls DTYPE. REAL_TYPE and REAL_DTYPE are
! the real type of the same precision.
use sketchfit_shapes
use sketchfit_views
implicit none
private
public :: skf_view, skf_lstsq, skf_lstsq_batched, skf_accumulator_add, skf_accumulator_solve

interface skf_view
  module procedure view_vector, view_matrix
end interface
interface skf_lstsq
  module procedure lstsq_arrays
end interface
interface skf_lstsq_batched
  module procedure batched_arrays
end interface
interface skf_accumulator_add
  module procedure add_arrays
end interface
interface skf_accumulator_solve
  module procedure solve_arrays
end interface

contains

! The argument is a pointer so that the compiler refuses what would not outlive the view.
type(skf_matrix) function view_matrix(array, memory) result(view)
  ENTRY_TYPE, intent(in), pointer :: array(:, :)
  integer(c_int), intent(in), optional :: memory
  integer(c_int64_t) :: first(2), second(2), extents(2)
  extents = shape(array, c_int64_t)
  first = lbound(array, kind=c_int64_t)
  second = first + min(extents - 1, 1_c_int64_t)
  view = skf_matrix(rows=extents(1), cols=extents(2), dtype=DTYPE)
  if (all(extents > 0)) &
    view = strided_view(c_loc(array(first(1), first(2))), c_loc(array(second(1), first(2))), &
                        c_loc(array(first(1), second(2))), extents(1), extents(2), DTYPE)
  if (present(memory)) view%memory = memory
end function

type(skf_matrix) function view_vector(array, memory) result(view)
  ENTRY_TYPE, intent(in), pointer :: array(:)
  integer(c_int), intent(in), optional :: memory
  ENTRY_TYPE, pointer :: column(:, :)
  column(1:size(array, kind=c_int64_t), 1:1) => array
  view = view_matrix(column, memory)
end function

! A in place if a view can describe it, as it can a(1:m, 1:n), and otherwise a copy.
logical function viewed(a, copy, view)
  ENTRY_TYPE, intent(in), target :: a(:, :)
  ENTRY_TYPE, intent(inout), allocatable, target :: copy(:, :)
  type(skf_matrix), intent(out) :: view
  integer :: failure
  failure = 0
  view = view_matrix(a)
  if (view%ld == NOT_A_VIEW) allocate (copy, source=a, stat=failure)
  viewed = failure == 0
  if (allocated(copy)) view = view_matrix(copy)
end function

integer(c_int) function lstsq_arrays(ctx, a, b, x, options, report, weights, standard_errors) &
  result(status)
  type(skf_context), intent(inout) :: ctx
  ENTRY_TYPE, intent(in), target :: a(:, :)
  ENTRY_TYPE, intent(in), contiguous, target :: b(..)
  ENTRY_TYPE, intent(inout), contiguous, target :: x(..)
  type(skf_lstsq_options), intent(in), optional :: options
  type(skf_lstsq_report), intent(out), optional :: report
  REAL_TYPE, intent(in), optional, contiguous, target :: weights(:)
  REAL_TYPE, intent(inout), optional, contiguous, target :: standard_errors(..)
  ENTRY_TYPE, allocatable, target :: copy(:, :)
  type(skf_matrix) :: view
  type(skf_matrix), allocatable :: weights_view, errors_view ! absent while not allocated
  if (present(weights)) weights_view = packed_view(weights, REAL_DTYPE)
  if (present(standard_errors)) errors_view = packed_view(standard_errors, REAL_DTYPE)
  if (viewed(a, copy, view)) then
    status = lstsq_views(ctx, view, packed_view(b, DTYPE), packed_view(x, DTYPE), options, report, &
                         weights_view, errors_view)
  else
    status = refused(ctx, SKF_OUT_OF_MEMORY, 'no memory for a copy of the section A', .true.)
  end if
end function

integer(c_int) function batched_arrays(ctx, a, b, x, options, report, weights, statuses, ranks) &
  result(status)
  type(skf_context), intent(inout) :: ctx
  ENTRY_TYPE, intent(in), contiguous, target :: a(..), b(..)
  ENTRY_TYPE, intent(inout), contiguous, target :: x(..)
  type(skf_batched_options), intent(in), optional :: options
  type(skf_batched_report), intent(out), optional :: report
  REAL_TYPE, intent(in), optional, contiguous, target :: weights(:, :)
  integer(c_int32_t), intent(inout), optional, contiguous, target :: statuses(:), ranks(:)
  type(skf_batched_options) :: passed
  type(skf_batch), allocatable :: weights_batch
  character(:), allocatable :: odd
  integer(c_int64_t) :: count
  count = members(b)
  if (present(options)) passed = options
  if (present(weights)) then
    if (members(weights) /= count) odd = 'weights'
    weights_batch = packed_batch(weights, REAL_DTYPE, .false.)
  end if
  if (present(statuses)) then
    if (size(statuses, kind=c_int64_t) /= count) odd = 'statuses'
    if (size(statuses) > 0) passed%statuses = c_loc(statuses)
  end if
  if (present(ranks)) then
    if (size(ranks, kind=c_int64_t) /= count) odd = 'ranks'
    if (size(ranks) > 0) passed%ranks = c_loc(ranks)
  end if
  if (members(x) /= count) odd = 'X'
  if (rank(a) /= 2 .and. members(a) /= count) odd = 'A'
  if (count < 0) then
    status = refused(ctx, SKF_INVALID_ARGUMENT, 'B must be (m, count) or (m, k, count)', .false.)
  else if (allocated(odd)) then
    status = refused(ctx, SKF_INVALID_ARGUMENT, 'the last dimensions of '//odd// &
                     ' and B count the members, but differ', .false.)
  else
    status = batched_views(ctx, count, packed_batch(a, DTYPE, rank(a) == 2), &
                           packed_batch(b, DTYPE, .false.), packed_batch(x, DTYPE, .false.), &
                           passed, report, weights_batch)
  end if
end function

integer(c_int) function add_arrays(ctx, accumulator, a, b, weights) result(status)
  type(skf_context), intent(inout) :: ctx
  type(skf_accumulator), intent(inout) :: accumulator
  ENTRY_TYPE, intent(in), target :: a(:, :)
  ENTRY_TYPE, intent(in), contiguous, target :: b(..)
  REAL_TYPE, intent(in), optional, contiguous, target :: weights(:)
  ENTRY_TYPE, allocatable, target :: copy(:, :)
  type(skf_matrix) :: view
  type(skf_matrix), allocatable :: weights_view
  if (present(weights)) weights_view = packed_view(weights, REAL_DTYPE)
  if (viewed(a, copy, view)) then
    status = add_views(ctx, accumulator, view, packed_view(b, DTYPE), weights_view)
  else
    status = refused(ctx, SKF_OUT_OF_MEMORY, 'no memory for a copy of the section A', .false.)
  end if
end function

integer(c_int) function solve_arrays(ctx, accumulator, x, options, report, standard_errors) &
  result(status)
  type(skf_context), intent(inout) :: ctx
  type(skf_accumulator), intent(in) :: accumulator
  ENTRY_TYPE, intent(inout), contiguous, target :: x(..)
  type(skf_lstsq_options), intent(in), optional :: options
  type(skf_lstsq_report), intent(out), optional :: report
  REAL_TYPE, intent(inout), optional, contiguous, target :: standard_errors(..)
  type(skf_matrix), allocatable :: errors_view
  if (present(standard_errors)) errors_view = packed_view(standard_errors, REAL_DTYPE)
  status = solve_views(ctx, accumulator, packed_view(x, DTYPE), options, report, errors_view)
end function

#undef ENTRY_TYPE
#undef DTYPE
