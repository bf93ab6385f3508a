! Contexts, and the calls on views, which may lie in any memory.
module sketchfit_views
  use sketchfit_c
  implicit none

  abstract interface
    integer(c_int) function skf_poll_function(user) bind(c)
      import
      type(c_ptr), value :: user
    end function
  end interface

  interface skf_lstsq
    module procedure lstsq_views
  end interface
  interface skf_lstsq_batched
    module procedure batched_views
  end interface
  interface skf_accumulator_add
    module procedure add_views
  end interface
  interface skf_accumulator_solve
    module procedure solve_views
  end interface

contains

  elemental logical function skf_has_answer(status)
    integer(c_int), intent(in) :: status
    skf_has_answer = c_has_answer(status) /= 0
  end function

  function skf_status_name(status) result(name)
    integer(c_int), intent(in) :: status
    character(:), allocatable :: name
    name = fortran_text(c_status_name(status))
  end function

  function skf_version() result(version)
    character(:), allocatable :: version
    version = fortran_text(c_version())
  end function

  function skf_message(ctx) result(message)
    type(skf_context), intent(in) :: ctx
    character(:), allocatable :: message
    message = trim(ctx%refusal)
    if (message == '') message = fortran_text(c_message(ctx%handle))
  end function

  integer(c_int) function skf_context_create(ctx, options) result(status)
    type(skf_context), intent(out) :: ctx
    type(skf_context_options), intent(in), optional :: options
    status = c_context_create(context_options(options), ctx%handle)
  end function

  subroutine skf_context_destroy(ctx)
    type(skf_context), intent(inout) :: ctx
    call c_context_destroy(ctx%handle)
    ctx = skf_context()
  end subroutine

  integer(c_int) function skf_context_set_stream(ctx, stream) result(status)
    type(skf_context), intent(inout) :: ctx
    type(c_ptr), intent(in) :: stream
    status = c_set_stream(entered(ctx), stream)
  end function

  ! Without poll, ends the polling.
  integer(c_int) function skf_context_set_poll(ctx, poll, user) result(status)
    type(skf_context), intent(inout) :: ctx
    procedure(skf_poll_function), optional :: poll
    type(c_ptr), intent(in), optional :: user
    type(c_funptr) :: address
    type(c_ptr) :: passed
    address = c_null_funptr
    passed = c_null_ptr
    if (present(poll)) address = c_funloc(poll)
    if (present(user)) passed = user
    status = c_set_poll(entered(ctx), address, passed)
  end function

  integer(c_int) function skf_cuda_device_count(ctx) result(count)
    type(skf_context), intent(inout) :: ctx
    count = c_device_count(entered(ctx))
  end function

  ! The result points at the views.
  type(skf_lstsq_options) function solver_options(given, weights, standard_errors) result(options)
    type(skf_lstsq_options), intent(in), optional :: given
    type(skf_matrix), intent(in), optional, target :: weights, standard_errors
    options = skf_lstsq_options()
    if (present(given)) options = given
    options%size = c_sizeof(options)
    if (present(weights)) options%weights = c_loc(weights)
    if (present(standard_errors)) options%standard_errors = c_loc(standard_errors)
  end function

  integer(c_int) function lstsq_views(ctx, a, b, x, options, report, weights, standard_errors) &
    result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_matrix), intent(in) :: a, b, x
    type(skf_lstsq_options), intent(in), optional :: options
    type(skf_lstsq_report), intent(out), optional :: report
    type(skf_matrix), intent(in), optional, target :: weights, standard_errors
    if (present(report)) report%size = c_sizeof(report)
    status = c_lstsq(entered(ctx), a, b, solver_options(options, weights, standard_errors), x, report)
  end function

  integer(c_int) function batched_views(ctx, count, a, b, x, options, report, weights) &
    result(status)
    type(skf_context), intent(inout) :: ctx
    integer(c_int64_t), intent(in) :: count
    type(skf_batch), intent(in) :: a, b, x
    type(skf_batched_options), intent(in), optional :: options
    type(skf_batched_report), intent(out), optional :: report
    type(skf_batch), intent(in), optional, target :: weights
    type(skf_batched_options) :: passed
    if (present(options)) passed = options
    passed%size = c_sizeof(passed)
    if (present(weights)) passed%weights = c_loc(weights)
    if (present(report)) report%size = c_sizeof(report)
    status = c_batched(entered(ctx), count, a, b, passed, x, report)
  end function

  integer(c_int) function skf_accumulator_create(ctx, accumulator, cols, targets, dtype, options) &
    result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(out) :: accumulator
    integer, intent(in) :: cols, targets
    integer(c_int), intent(in) :: dtype
    type(skf_accumulator_options), intent(in), optional :: options
    type(skf_accumulator_options) :: passed
    if (present(options)) passed = options
    passed%size = c_sizeof(passed)
    status = c_create(entered(ctx), int(cols, c_int64_t), int(targets, c_int64_t), dtype, passed, &
                      accumulator%handle)
  end function

  subroutine skf_accumulator_destroy(accumulator)
    type(skf_accumulator), intent(inout) :: accumulator
    call c_destroy(accumulator%handle)
    accumulator = skf_accumulator()
  end subroutine

  integer(c_int) function add_views(ctx, accumulator, a, b, weights) result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(inout) :: accumulator
    type(skf_matrix), intent(in) :: a, b
    type(skf_matrix), intent(in), optional :: weights
    status = c_add(entered(ctx), accumulator%handle, a, b, weights)
  end function

  integer(c_int) function skf_accumulator_merge(ctx, accumulator, other) result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(inout) :: accumulator
    type(skf_accumulator), intent(in) :: other
    status = c_merge(entered(ctx), accumulator%handle, other%handle)
  end function

  integer(c_int) function skf_accumulator_join(ctx, own, joined) result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(in) :: own
    type(skf_accumulator), intent(out) :: joined
    status = c_join(entered(ctx), own%handle, joined%handle)
  end function

  integer(c_int) function solve_views(ctx, accumulator, x, options, report, standard_errors) &
    result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(in) :: accumulator
    type(skf_matrix), intent(in) :: x
    type(skf_lstsq_options), intent(in), optional :: options
    type(skf_lstsq_report), intent(out), optional :: report
    type(skf_matrix), intent(in), optional, target :: standard_errors
    if (present(report)) report%size = c_sizeof(report)
    status = c_solve(entered(ctx), accumulator%handle, &
                     solver_options(options, standard_errors=standard_errors), x, report)
  end function

  integer(c_int) function skf_accumulator_describe(ctx, accumulator, info) result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(in) :: accumulator
    type(skf_accumulator_info), intent(out) :: info
    info%size = c_sizeof(info)
    status = c_describe(entered(ctx), accumulator%handle, info)
  end function

  integer(c_int) function skf_accumulator_save(ctx, accumulator, path) result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(in) :: accumulator
    character(*), intent(in) :: path
    status = c_save(entered(ctx), accumulator%handle, c_text(path))
  end function

  integer(c_int) function skf_accumulator_load(ctx, accumulator, path) result(status)
    type(skf_context), intent(inout) :: ctx
    type(skf_accumulator), intent(out) :: accumulator
    character(*), intent(in) :: path
    status = c_load(entered(ctx), c_text(path), accumulator%handle)
  end function
end module
