! Fits a trend and a yearly cycle to daily values: all at once, and then a year at a time.
program seasons
  use, intrinsic :: iso_fortran_env, only: real64
  use sketchfit
  implicit none
  integer, parameter :: days = 365, years = 40
  real(real64), parameter :: pi = acos(-1d0), truth(4) = [9.5d0, 0.02d0, -7d0, 2d0]
  real(real64), allocatable :: a(:, :), b(:), time(:)
  real(real64) :: whole(4), streamed(4)
  type(skf_context) :: ctx
  type(skf_accumulator) :: rows
  type(skf_lstsq_report) :: report
  integer :: day

  allocate (time(days*years), a(days*years, 3), b(days*years))
  time(:) = [(1980 + real(day, real64)/days, day=1, days*years)]
  a(:, 1) = time
  a(:, 2) = cos(2*pi*time)
  a(:, 3) = sin(2*pi*time)
  b(:) = truth(1) + matmul(a, truth(2:))

  call require(skf_context_create(ctx))
  call require(skf_lstsq(ctx, a, b, whole, skf_lstsq_options(intercept=1), report))
  print '(a, 4f10.5, a, es8.1)', 'at once: ', whole, '   condition', report%condition

  call require(skf_accumulator_create(ctx, rows, 3, 1, SKF_FLOAT64, &
                                      skf_accumulator_options(intercept=1)))
  do day = 1, days*years, days
    call require(skf_accumulator_add(ctx, rows, a(day:day + days - 1, :), b(day:day + days - 1)))
  end do
  call require(skf_accumulator_solve(ctx, rows, streamed))
  print '(a, 4f10.5)', 'streamed:', streamed

  call skf_accumulator_destroy(rows)
  call skf_context_destroy(ctx)
  deallocate (time, a, b)
  if (.not. all(abs([whole - truth, streamed - truth]) < 1d-9)) error stop 'a wrong answer'

contains

  subroutine require(status)
    integer, intent(in) :: status
    if (skf_has_answer(status)) return
    print '(a)', skf_message(ctx)
    error stop
  end subroutine
end program
