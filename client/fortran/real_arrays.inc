! Checks arrays of real64 that may have any rank and be sections, and passes them to the library.

module reticle_real_arrays
  use, intrinsic :: iso_c_binding, only: c_double, c_loc, c_null_ptr, c_ptr, c_size_t
  use reticle_c_binding, only: outcome
  implicit none (type, external)
  private
  public :: check_shape, flattened, room_for, scatter

contains

  subroutine check_shape(name, extents, wanted, state)
    character(*), intent(in) :: name
    integer, intent(in) :: extents(:), wanted(:)
    type(outcome), intent(inout) :: state
    if (size(extents) == size(wanted)) then
      if (all(extents == wanted)) return
    end if
    call state%refuse("'" // name // " must have the extents ', *(i0, :, ', ')", wanted)
  end subroutine check_shape

  ! Gives a contiguous copy of an array that is not a scalar.
  function flattened(array) result(flat)
    real(c_double), intent(in) :: array(..)
    real(c_double), allocatable :: flat(:)
    allocate (flat(size(array, kind=c_size_t)))
#define STATEMENT flat(:) = reshape(array, [size(array, kind=c_size_t)])
#include "each_rank.inc"
  end function flattened

  ! Gives the address at which the library is to write an array. For a section, that is in `buffer`,
  ! which the caller must then scatter.
  type(c_ptr) function room_for(array, buffer) result(address)
    real(c_double), intent(inout), target :: array(..)
    real(c_double), allocatable, target, intent(out) :: buffer(:)
    if (size(array, kind=c_size_t) == 0) then
      address = c_null_ptr
    else if (is_contiguous(array)) then
      address = c_loc(array)
    else
      allocate (buffer(size(array, kind=c_size_t)))
      address = c_loc(buffer)
    end if
  end function room_for

  subroutine scatter(flat, array)
    real(c_double), intent(in) :: flat(:)
    real(c_double), intent(inout) :: array(..)
#define STATEMENT array = reshape(flat, shape(array))
#include "each_rank.inc"
  end subroutine scatter
end module reticle_real_arrays
