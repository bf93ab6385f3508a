! Ranks with different numbers of rows fit one line, and then fail together.
program ranks
  use mpi_f08
  use sketchfit
  use sketchfit_mpi
  implicit none
  type(skf_context) :: ctx
  type(skf_accumulator) :: own, joined
  double precision :: a(4, 2), b(4), x(2)
  integer :: rank, first, last

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  a = reshape([1, 1, 1, 1, 0, 1, 2, 3], [4, 2])
  b = [1, 2, 2, 5]
  first = merge(1, 2, rank == 0)
  last = merge(1, 4, rank == 0)
  call expect(skf_mpi_context_create(ctx, MPI_COMM_WORLD%MPI_VAL), SKF_OK)
  call expect(skf_lstsq(ctx, a(first:last, :), b(first:last), x), SKF_OK)
  if (.not. all(abs(x - [0.7d0, 1.2d0]) < 1d-14)) error stop 'the solve is wrong'

  x = 0
  call expect(skf_accumulator_create(ctx, own, 2, 1, SKF_FLOAT64), SKF_OK)
  call expect(skf_accumulator_add(ctx, own, a(first:last, :), b(first:last)), SKF_OK)
  call expect(skf_accumulator_join(ctx, own, joined), SKF_OK)
  call expect(skf_accumulator_solve(ctx, joined, x), SKF_OK)
  if (.not. all(abs(x - [0.7d0, 1.2d0]) < 1d-14)) error stop 'the join is wrong'
  call skf_accumulator_destroy(own)
  call skf_accumulator_destroy(joined)

  call expect(skf_lstsq(ctx, a(first:last, :), b(1:1), x), SKF_INVALID_ARGUMENT)
  call skf_context_destroy(ctx)
  call MPI_Finalize()

contains

  subroutine expect(status, expected)
    integer, intent(in) :: status, expected
    if (status /= expected) error stop skf_message(ctx)
  end subroutine
end program
