! The constants and structs of the C headers, which state each field's contract. Every component
! starts at its default, and the calls fill in `size`.
module sketchfit_types
  use, intrinsic :: iso_c_binding, only: c_double, c_funptr, c_int, c_int32_t, c_int64_t, &
                                         c_null_funptr, c_null_ptr, c_ptr
  implicit none
  private :: c_double, c_funptr, c_int, c_int32_t, c_int64_t, c_null_funptr, c_null_ptr, c_ptr

  enum, bind(c)
    enumerator :: SKF_OK = 0, SKF_RANK_DEFICIENT, SKF_NOT_CONVERGED, SKF_NON_FINITE
    enumerator :: SKF_INVALID_ARGUMENT, SKF_OUT_OF_MEMORY, SKF_NO_DEVICE, SKF_DEVICE_ERROR
    enumerator :: SKF_CHECK_FAILED, SKF_IO_ERROR, SKF_CALLBACK_FAILED, SKF_INTERRUPTED
    enumerator :: SKF_FLOAT64 = 0, SKF_FLOAT32, SKF_COMPLEX128, SKF_COMPLEX64
    enumerator :: SKF_COLUMN_MAJOR = 0, SKF_ROW_MAJOR
    enumerator :: SKF_HOST = 0, SKF_DEVICE, SKF_PINNED
    enumerator :: SKF_DEVICE_AUTO = 0, SKF_DEVICE_CPU, SKF_DEVICE_CUDA
    enumerator :: SKF_METHOD_EXACT = 0, SKF_METHOD_QR, SKF_METHOD_SKETCH, SKF_METHOD_SAMPLE
  end enum

  type, bind(c) :: skf_matrix
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: rows = 0, cols = 1, ld = 0
    integer(c_int) :: layout = SKF_COLUMN_MAJOR, dtype = SKF_FLOAT64, memory = SKF_HOST
    integer(c_int32_t) :: reserved = 0
  end type

  type, bind(c) :: skf_allocator
    type(c_funptr) :: allocate = c_null_funptr, release = c_null_funptr
    type(c_ptr) :: user = c_null_ptr
  end type

  type, bind(c) :: skf_context_options
    integer(c_int64_t) :: size = 0
    integer(c_int) :: device = SKF_DEVICE_AUTO
    integer(c_int32_t) :: device_index = 0
    type(c_ptr) :: stream = c_null_ptr
    integer(c_int64_t) :: memory_limit = 0
    type(skf_allocator) :: allocator
  end type

  type, bind(c) :: skf_lstsq_options
    integer(c_int64_t) :: size = 0, seed = 0
    type(c_ptr) :: weights = c_null_ptr
    real(c_double) :: ridge = 0
    integer(c_int) :: method = SKF_METHOD_EXACT
    integer(c_int32_t) :: intercept = 0, check = 0, skip_full_pass = 0
    type(c_ptr) :: standard_errors = c_null_ptr
    type(c_ptr) :: residual_norms = c_null_ptr, error_estimates = c_null_ptr
    real(c_double) :: epsilon = 0, failure = 0
    integer(c_int64_t) :: count = 0
  end type

  type, bind(c) :: skf_lstsq_report
    integer(c_int64_t) :: size = 0, rows = 0, cols = 0, rank = 0, residual_df = 0
    real(c_double) :: condition = 0, residual_norm = 0, error_estimate = 0, seconds = 0
    real(c_double) :: check_difference = 0, check_backward_error = 0
    integer(c_int) :: status = SKF_INVALID_ARGUMENT, method = 0, device = 0
    integer(c_int32_t) :: device_index = 0, reads = 0, minimum_norm = 0
    integer(c_int64_t) :: count = 0
    real(c_double) :: excess = 0, check_excess = 0
  end type

  type, bind(c) :: skf_batch
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: rows = 0, cols = 1, member_stride = 0, row_stride = 1, col_stride = 0
    type(c_ptr) :: pointers = c_null_ptr, views = c_null_ptr
    integer(c_int) :: dtype = SKF_FLOAT64, memory = SKF_HOST
  end type

  type, bind(c) :: skf_batched_options
    integer(c_int64_t) :: size = 0
    type(c_ptr) :: weights = c_null_ptr, lists = c_null_ptr
    real(c_double) :: ridge = 0
    type(c_ptr) :: ridges = c_null_ptr
    integer(c_int32_t) :: check = 0, reserved = 0
    type(c_ptr) :: statuses = c_null_ptr, ranks = c_null_ptr, minimum_norms = c_null_ptr
    type(c_ptr) :: conditions = c_null_ptr, residual_norms = c_null_ptr
    type(c_ptr) :: standard_errors = c_null_ptr, r = c_null_ptr
  end type

  type, bind(c) :: skf_batched_report
    integer(c_int64_t) :: size = 0, count = 0, deficient = 0, failed = 0, first_failed = -1
    real(c_double) :: seconds = 0, check_difference = 0, check_backward_error = 0
    integer(c_int) :: status = SKF_INVALID_ARGUMENT, device = 0
    integer(c_int32_t) :: device_index = 0, complete = 0
  end type

  type, bind(c) :: skf_accumulator_options
    integer(c_int64_t) :: size = 0
    integer(c_int32_t) :: intercept = 0
    integer(c_int) :: method = SKF_METHOD_EXACT
  end type

  type, bind(c) :: skf_accumulator_info
    integer(c_int64_t) :: size = 0, rows = 0, used_rows = 0, cols = 0, targets = 0
    type(c_ptr) :: note = c_null_ptr
    integer(c_int64_t) :: note_bytes = 0
    integer(c_int) :: dtype = 0, method = 0
    integer(c_int32_t) :: intercept = 0, reserved = 0
  end type

  type :: skf_context
    type(c_ptr) :: handle = c_null_ptr ! the skf_context *, for C code
    character(160) :: refusal = ''     ! why this module did not pass the last call on
  end type

  type :: skf_accumulator
    type(c_ptr) :: handle = c_null_ptr ! the skf_accumulator *, for C code
  end type
end module
