! A context shared by the ranks of a communicator. A program that uses it also links sketchfit::mpi.
module sketchfit_mpi
  use sketchfit_c
  implicit none
  private
  public :: skf_mpi_context_create

  interface
    integer(c_int) function c_create_shared(comm, options, ctx) &
      bind(c, name='skf_mpi_context_create_f')
      import
      integer(c_int), value :: comm
      type(skf_context_options), intent(in) :: options
      type(c_ptr), intent(out) :: ctx
    end function
  end interface

contains

  ! comm is an integer from `use mpi`, or comm%MPI_VAL from `use mpi_f08`.
  integer(c_int) function skf_mpi_context_create(ctx, comm, options) result(status)
    type(skf_context), intent(out) :: ctx
    integer, intent(in) :: comm
    type(skf_context_options), intent(in), optional :: options
    status = c_create_shared(int(comm, c_int), context_options(options), ctx%handle)
  end function
end module
