! Views of device memory, on the emulated GPU, whose module also stands in for the CUDA runtime.
program device
  use, intrinsic :: iso_c_binding
  use sketchfit
  implicit none
  interface
    integer(c_int) function emulator_allocate(data, bytes) bind(c)
      import
      type(c_ptr), intent(out) :: data
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function emulator_copy(to, from, bytes, stream) bind(c)
      import
      type(c_ptr), value :: to, from, stream
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function emulator_create_stream(stream) bind(c)
      import
      type(c_ptr), intent(out) :: stream
    end function
  end interface
  integer(c_int64_t), parameter :: rows = 60, cols = 3, members = 4, each = rows/members
  real(c_double), parameter :: wanted(cols) = [2, -1, 3]
  real(c_double), target :: table(rows, cols + 1), x(cols, members)
  real(c_double), pointer :: resident(:, :), answers(:, :)
  type(c_ptr) :: stream, memory
  type(skf_context) :: ctx
  type(skf_lstsq_report) :: report

  call random_number(table)
  table(:, cols + 1) = matmul(table(:, :cols), wanted)
  call require(skf_context_create(ctx))
  call require(emulator_create_stream(stream))
  call require(skf_context_set_stream(ctx, stream))
  call require(emulator_allocate(memory, c_sizeof(table)))
  call require(emulator_copy(memory, c_loc(table), c_sizeof(table), stream))
  call c_f_pointer(memory, resident, shape(table))

  x = 0
  call require(skf_lstsq(ctx, skf_view(resident(:, :cols), SKF_DEVICE), &
                         skf_view(resident(:, cols + 1), SKF_DEVICE), skf_view(x(:, 1)), &
                         report=report))
  if (report%device /= SKF_DEVICE_CUDA) error stop 'the GPU was not used'
  if (.not. all(abs(x(:, 1) - wanted) < 1d-13)) error stop 'the solve is wrong'

  x = 0
  call require(emulator_allocate(memory, c_sizeof(x)))
  call c_f_pointer(memory, answers, shape(x))
  call require(skf_lstsq_batched(ctx, members, &
                                 skf_batch_strided(skf_view(resident(:each, :cols), SKF_DEVICE), each), &
                                 skf_batch_strided(skf_view(resident(:each, cols + 1), SKF_DEVICE), each), &
                                 skf_batch_strided(skf_view(answers(:, 1), SKF_DEVICE), cols)))
  call require(emulator_copy(c_loc(x), memory, c_sizeof(x), stream))
  if (.not. all(abs(x - spread(wanted, 2, members)) < 1d-13)) error stop 'the batch is wrong'
  call skf_context_destroy(ctx)

contains

  subroutine require(status)
    integer(c_int), intent(in) :: status
    if (status /= 0) error stop 'a call failed: '//skf_message(ctx)
  end subroutine
end program
