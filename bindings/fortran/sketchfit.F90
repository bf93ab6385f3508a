! `use sketchfit`: least squares on arrays of four types, and on views of any memory.

#define REAL_TYPE real(c_double)
#define REAL_DTYPE SKF_FLOAT64

module sketchfit_float64
#define ENTRY_TYPE real(c_double)
#define DTYPE SKF_FLOAT64
#include "sketchfit_arrays.inc"
end module

module sketchfit_complex128
#define ENTRY_TYPE complex(c_double)
#define DTYPE SKF_COMPLEX128
#include "sketchfit_arrays.inc"
end module

#undef REAL_TYPE
#undef REAL_DTYPE
#define REAL_TYPE real(c_float)
#define REAL_DTYPE SKF_FLOAT32

module sketchfit_float32
#define ENTRY_TYPE real(c_float)
#define DTYPE SKF_FLOAT32
#include "sketchfit_arrays.inc"
end module

module sketchfit_complex64
#define ENTRY_TYPE complex(c_float)
#define DTYPE SKF_COMPLEX64
#include "sketchfit_arrays.inc"
end module

! The generic names of all these modules merge into one each.
module sketchfit
  use sketchfit_types
  use sketchfit_c, only: skf_batch_strided
  use sketchfit_views, only: skf_has_answer, skf_status_name, skf_version, skf_message, &
    skf_context_create, skf_context_destroy, skf_context_set_stream, skf_context_set_poll, &
    skf_poll_function, skf_cuda_device_count, &
    skf_accumulator_create, skf_accumulator_destroy, skf_accumulator_merge, skf_accumulator_join, &
    skf_accumulator_describe, skf_accumulator_save, skf_accumulator_load
  use sketchfit_float64
  use sketchfit_float32
  use sketchfit_complex128
  use sketchfit_complex64
  implicit none
end module
