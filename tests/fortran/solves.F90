module polling
  use, intrinsic :: iso_c_binding
  implicit none
contains
  integer(c_int) function read_flag(user) bind(c)
    type(c_ptr), value :: user
    integer(c_int), pointer :: flag
    call c_f_pointer(user, flag)
    read_flag = flag
  end function
end module

program solves
  use polling
  use, intrinsic :: ieee_arithmetic
  use, intrinsic :: iso_c_binding
  use sketchfit
  implicit none
  type(skf_context) :: ctx
  integer :: size_of_tall = 5000

  call solved('a context', skf_context_create(ctx, skf_context_options(device=SKF_DEVICE_CPU)))
#define PRECISION_KIND c_double
#define ENTRY_TYPE real(c_double)
#define DTYPE SKF_FLOAT64
#define UNIT 1
#include "solves.inc"
#define ENTRY_TYPE complex(c_double)
#define DTYPE SKF_COMPLEX128
#define UNIT (0, 1)
#include "solves.inc"
#undef PRECISION_KIND
#define PRECISION_KIND c_float
#define ENTRY_TYPE real(c_float)
#define DTYPE SKF_FLOAT32
#define UNIT 1
#include "solves.inc"
#define ENTRY_TYPE complex(c_float)
#define DTYPE SKF_COMPLEX64
#define UNIT (0, 1)
#include "solves.inc"
  call non_finite_entries_are_named()
  call sections_of_every_kind_are_read()
  call a_poll_stops_a_solve()
  call skf_context_destroy(ctx)

contains

  subroutine non_finite_entries_are_named()
    real(c_double) :: a(3, 1), x(1)
    a = 1
    a(3, 1) = ieee_value(1d0, ieee_quiet_nan)
    call expect('NaN', skf_status_name(skf_lstsq(ctx, a, [1d0, 2d0, 3d0], x)) == 'non_finite')
    call expect('its place', index(skf_message(ctx), 'A[2, 0]') == 1)
  end subroutine

  subroutine sections_of_every_kind_are_read()
    type :: record
      integer(c_int32_t) :: label = 0
      real(c_double) :: value = 0
    end type
    type(record), target :: a(4, 2), b(4), x(2)
    real(c_double), target :: wide(8, 4)
    real(c_double), pointer :: strided(:)
    real(c_double) :: answer(2)
    a%value = reshape([1, 1, 1, 1, 0, 1, 2, 3], [4, 2])
    b%value = [1, 2, 2, 5]
    call solved('components', skf_lstsq(ctx, a%value, b%value, x%value))
    call expect('their x', all(abs(x%value - [0.7d0, 1.2d0]) < 1d-14))
    call solve_dummies(a%value, b%value, answer)
    wide = 9
    wide(1:8:2, 1:2) = a%value
    wide(2:8:2, 3) = b%value
    call solve_dummies(wide(1:8:2, 1:2), wide(2:8:2, 3), wide(1:5:4, 4))
    strided => b%value
    call solve_dummies(a%value, strided, answer)
    answer = 0
    call solved('a pointer', skf_lstsq(ctx, a%value, strided, answer))
    call expect('its x', all(abs(answer - [0.7d0, 1.2d0]) < 1d-14))
  end subroutine

  subroutine a_poll_stops_a_solve()
    integer(c_int), target :: flag = 1
    real(c_double), allocatable :: a(:, :)
    real(c_double) :: x(3)
    allocate (a(size_of_tall, 4))
    call random_number(a)
    call solved('a poll', skf_context_set_poll(ctx, read_flag, c_loc(flag)))
    call expect('it stops', skf_lstsq(ctx, a(:, 1:3), a(:, 4), x) == SKF_INTERRUPTED)
    call solved('no poll', skf_context_set_poll(ctx))
    call solved('it goes on', skf_lstsq(ctx, a(:, 1:3), a(:, 4), x))
  end subroutine

  subroutine solve_dummies(a, b, x)
    real(c_double), intent(in) :: a(:, :), b(:)
    real(c_double), intent(out) :: x(:)
    x = 0
    call solved('dummy arguments', skf_lstsq(ctx, a, b, x))
    call expect('their x', all(abs(x - [0.7d0, 1.2d0]) < 1d-14))
  end subroutine

  subroutine expect(what, holds)
    character(*), intent(in) :: what
    logical, intent(in) :: holds
    print *, what
    if (.not. holds) error stop 'that is wrong'
  end subroutine

  subroutine solved(what, status)
    character(*), intent(in) :: what
    integer(c_int), intent(in) :: status
    call expect(what//' '//skf_message(ctx), skf_has_answer(status) .and. skf_message(ctx) == '')
  end subroutine

  subroutine refusal(status, words)
    integer(c_int), intent(in) :: status
    character(*), intent(in) :: words
    call expect(skf_message(ctx), status == SKF_INVALID_ARGUMENT .and. index(skf_message(ctx), words) > 0)
  end subroutine
end program
