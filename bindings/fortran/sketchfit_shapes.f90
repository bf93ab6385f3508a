! Turns the addresses and shapes of Fortran arrays into views, whatever their type.
module sketchfit_shapes
  use sketchfit_c
  implicit none

  integer(c_int64_t), parameter :: NOT_A_VIEW = -1 ! as a leading dimension

contains

  ! `below` and `beside` are the addresses of entries (2, 1) and (1, 2), where those exist.
  type(skf_matrix) function strided_view(first, below, beside, rows, cols, dtype) result(view)
    type(c_ptr), intent(in) :: first, below, beside
    integer(c_int64_t), intent(in) :: rows, cols
    integer(c_int), intent(in) :: dtype
    integer(c_int64_t) :: entry, down, across
    entry = c_dtype_size(dtype)
    down = merge(distance(first, below), entry, rows > 1)
    across = merge(distance(first, beside), entry, cols > 1)
    view = skf_matrix(data=first, rows=rows, cols=cols, ld=NOT_A_VIEW, dtype=dtype)
    if (mod(down, entry) /= 0 .or. mod(across, entry) /= 0) return
    if (down == entry .and. (cols == 1 .or. across >= rows*entry)) then
      view%ld = max(across/entry, rows)
    else if (across == entry .and. down >= cols*entry) then
      view%ld = down/entry
      view%layout = SKF_ROW_MAJOR
    end if
  end function

  integer(c_int64_t) function distance(from, to)
    type(c_ptr), intent(in) :: from, to
    distance = transfer(to, 0_c_intptr_t) - transfer(from, 0_c_intptr_t)
  end function

  ! Of a contiguous array. Dimensions after the first count together as columns.
  type(skf_matrix) function packed_view(array, dtype) result(view)
    type(*), intent(in), target :: array(..)
    integer(c_int), intent(in) :: dtype
    integer(c_int64_t) :: extents(rank(array))
    extents = shape(array, c_int64_t)
    view = skf_matrix(rows=product(extents(:min(1, rank(array)))), cols=product(extents(2:)), &
                      dtype=dtype)
    if (size(array, kind=c_int64_t) > 0) view%data = c_loc(array)
  end function

  ! Of a contiguous array whose last dimension counts the members; -1 if it has no such dimension.
  integer(c_int64_t) function members(array)
    type(*), intent(in) :: array(..)
    members = -1
    if (rank(array) == 2 .or. rank(array) == 3) members = size(array, rank(array), c_int64_t)
  end function

  type(skf_batch) function packed_batch(array, dtype, shared) result(batch)
    type(*), intent(in), target :: array(..)
    integer(c_int), intent(in) :: dtype
    logical, intent(in) :: shared
    type(skf_matrix) :: first
    first = packed_view(array, dtype)
    if (.not. shared) first%cols = merge(size(array, min(2, rank(array)), c_int64_t), 1_c_int64_t, &
                                         rank(array) == 3)
    batch = skf_batch_strided(first, merge(0_c_int64_t, first%rows*first%cols, shared))
  end function
end module
