! The C functions, as they are. Programs use the module sketchfit instead.
module sketchfit_c
  use, intrinsic :: iso_c_binding
  use sketchfit_types
  implicit none

  interface
    integer(c_size_t) pure function c_length(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
    integer(c_int) pure function c_has_answer(status) bind(c, name='skf_has_answer')
      import
      integer(c_int), value :: status
    end function
    type(c_ptr) function c_status_name(status) bind(c, name='skf_status_name')
      import
      integer(c_int), value :: status
    end function
    integer(c_size_t) function c_dtype_size(dtype) bind(c, name='skf_dtype_size')
      import
      integer(c_int), value :: dtype
    end function
    type(c_ptr) function c_version() bind(c, name='skf_version')
      import
    end function

    integer(c_int) function c_context_create(options, ctx) bind(c, name='skf_context_create')
      import
      type(skf_context_options), intent(in) :: options
      type(c_ptr), intent(out) :: ctx
    end function
    subroutine c_context_destroy(ctx) bind(c, name='skf_context_destroy')
      import
      type(c_ptr), value :: ctx
    end subroutine
    integer(c_int) function c_set_stream(ctx, stream) bind(c, name='skf_context_set_stream')
      import
      type(c_ptr), value :: ctx, stream
    end function
    integer(c_int) function c_set_poll(ctx, poll, user) bind(c, name='skf_context_set_poll')
      import
      type(c_ptr), value :: ctx, user
      type(c_funptr), value :: poll
    end function
    type(c_ptr) function c_message(ctx) bind(c, name='skf_message')
      import
      type(c_ptr), value :: ctx
    end function
    integer(c_int) function c_device_count(ctx) bind(c, name='skf_cuda_device_count')
      import
      type(c_ptr), value :: ctx
    end function
    integer(c_int) function c_rank_count(ctx) bind(c, name='skf_rank_count')
      import
      type(c_ptr), value :: ctx
    end function
    integer(c_int) function c_ranks_agree(ctx, status, text) bind(c, name='skf_ranks_agree')
      import
      type(c_ptr), value :: ctx
      integer(c_int), value :: status
      character(kind=c_char), intent(in) :: text(*)
    end function

    integer(c_int) function c_lstsq(ctx, a, b, options, x, report) bind(c, name='skf_lstsq')
      import
      type(c_ptr), value :: ctx
      type(skf_matrix), intent(in) :: a, b, x
      type(skf_lstsq_options), intent(in) :: options
      type(skf_lstsq_report), intent(inout), optional :: report
    end function
    type(skf_batch) function skf_batch_strided(first, stride) bind(c, name='skf_batch_strided')
      import
      type(skf_matrix), value :: first
      integer(c_int64_t), value :: stride
    end function
    integer(c_int) function c_batched(ctx, count, a, b, options, x, report) &
      bind(c, name='skf_lstsq_batched')
      import
      type(c_ptr), value :: ctx
      integer(c_int64_t), value :: count
      type(skf_batch), intent(in) :: a, b, x
      type(skf_batched_options), intent(in) :: options
      type(skf_batched_report), intent(inout), optional :: report
    end function

    integer(c_int) function c_create(ctx, cols, targets, dtype, options, created) &
      bind(c, name='skf_accumulator_create')
      import
      type(c_ptr), value :: ctx
      integer(c_int64_t), value :: cols, targets
      integer(c_int), value :: dtype
      type(skf_accumulator_options), intent(in) :: options
      type(c_ptr), intent(out) :: created
    end function
    subroutine c_destroy(accumulator) bind(c, name='skf_accumulator_destroy')
      import
      type(c_ptr), value :: accumulator
    end subroutine
    integer(c_int) function c_add(ctx, accumulator, a, b, weights) &
      bind(c, name='skf_accumulator_add')
      import
      type(c_ptr), value :: ctx, accumulator
      type(skf_matrix), intent(in) :: a, b
      type(skf_matrix), intent(in), optional :: weights
    end function
    integer(c_int) function c_merge(ctx, accumulator, other) bind(c, name='skf_accumulator_merge')
      import
      type(c_ptr), value :: ctx, accumulator, other
    end function
    integer(c_int) function c_join(ctx, own, joined) bind(c, name='skf_accumulator_join')
      import
      type(c_ptr), value :: ctx, own
      type(c_ptr), intent(out) :: joined
    end function
    integer(c_int) function c_solve(ctx, accumulator, options, x, report) &
      bind(c, name='skf_accumulator_solve')
      import
      type(c_ptr), value :: ctx, accumulator
      type(skf_lstsq_options), intent(in) :: options
      type(skf_matrix), intent(in) :: x
      type(skf_lstsq_report), intent(inout), optional :: report
    end function
    integer(c_int) function c_describe(ctx, accumulator, info) &
      bind(c, name='skf_accumulator_describe')
      import
      type(c_ptr), value :: ctx, accumulator
      type(skf_accumulator_info), intent(inout) :: info
    end function
    integer(c_int) function c_save(ctx, accumulator, path) bind(c, name='skf_accumulator_save')
      import
      type(c_ptr), value :: ctx, accumulator
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_int) function c_load(ctx, path, loaded) bind(c, name='skf_accumulator_load')
      import
      type(c_ptr), value :: ctx
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: loaded
    end function
  end interface

contains

  ! Starts a call that goes on to C, whose message then counts.
  type(c_ptr) function entered(ctx)
    type(skf_context), intent(inout) :: ctx
    ctx%refusal = ''
    entered = ctx%handle
  end function

  ! Fails a call here. In place of a collective one, the other ranks must hear of it.
  integer(c_int) function refused(ctx, status, why, collective)
    type(skf_context), intent(inout) :: ctx
    integer(c_int), intent(in) :: status
    character(*), intent(in) :: why
    logical, intent(in) :: collective
    refused = status
    ctx%refusal = why
    if (.not. collective) return
    if (c_rank_count(ctx%handle) > 1) refused = c_ranks_agree(entered(ctx), status, c_text(why))
  end function

  pure function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: c_text
    c_text = trim(text)//c_null_char
  end function

  function fortran_text(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [c_length(address)])
    allocate (character(size(letters)) :: text)
    text = transfer(letters, text)
  end function

  type(skf_context_options) function context_options(given) result(options)
    type(skf_context_options), intent(in), optional :: given
    options = skf_context_options()
    if (present(given)) options = given
    options%size = c_sizeof(options)
  end function
end module
