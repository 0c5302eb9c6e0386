! The caller's cells without their Fortran type, and whether they fit a call.
module pantile_buffers
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int64
  use pantile_constants, only: PANTILE_BOOL, PANTILE_MAX_DIMS
  use pantile_handles, only: pantile_layout
  use pantile_library, only: c_type_size
  use pantile_text, only: decimal, tuple
  implicit none (type, external)
  private
  public :: buffer_of, address_of, copy_in, copy_out, shape_problem, layout_problem

  ! In place of a pantile_type for default logicals, which the library gets as a copy in bytes.
  integer, parameter, public :: WIDE_BOOL = -1

  type, public :: pantile_buffer
    ! With a c_ptr here, gfortran would optimize as if calls that get the buffer could not reach the cells.
    integer(int8), pointer, contiguous :: bytes(:) => null()
    integer :: type = 0, rank = 0
    integer(int64) :: extents(PANTILE_MAX_DIMS) = 0, size = 0
    logical :: is_wide = .false.
    logical :: lasts = .false. ! beyond the call, so it is no temporary of the compiler
  end type pantile_buffer

contains

  type(pantile_buffer) function buffer_of(cells, type) result(buffer)
    type(*), contiguous, target, intent(in) :: cells(..)
    integer, intent(in) :: type
    integer :: width
    buffer%is_wide = type == WIDE_BOOL
    buffer%type = merge(PANTILE_BOOL, type, buffer%is_wide)
    buffer%rank = rank(cells)
    buffer%extents(:buffer%rank) = max(0_int64, shape(cells, int64)) ! gfortran has negative ones for empty sections
    buffer%size = product(buffer%extents(:buffer%rank))
    width = merge(storage_size(.true.) / 8, c_type_size(buffer%type), buffer%is_wide)
    if (buffer%size > 0) call c_f_pointer(c_loc(cells), buffer%bytes, [buffer%size * width])
  end function buffer_of

  impure elemental type(c_ptr) function address_of(buffer)
    type(pantile_buffer), intent(in) :: buffer
    address_of = c_null_ptr
    if (buffer%size > 0) address_of = c_loc(buffer%bytes)
  end function address_of

  ! Gives the address of a copy, which is NULL where there are no cells or no memory.
  subroutine copy_in(buffer, copy, address)
    type(pantile_buffer), intent(in) :: buffer
    integer(int8), allocatable, target, intent(out) :: copy(:)
    type(c_ptr), intent(out) :: address
    integer, pointer, contiguous :: logicals(:) ! those of a read may be undefined, which no logical may be
    integer(int64) :: i
    integer :: stat
    address = c_null_ptr
    if (buffer%size == 0) return
    allocate (copy(buffer%size * c_type_size(buffer%type)), stat=stat)
    if (stat /= 0) return
    address = c_loc(copy)
    if (buffer%is_wide) then
      call c_f_pointer(address_of(buffer), logicals, [buffer%size])
      do i = 1, buffer%size
        copy(i) = merge(1_int8, 0_int8, logicals(i) /= 0)
      end do
    else
      call copy_bytes(buffer%bytes, copy)
    end if
  end subroutine copy_in

  ! Dummies do not overlap, so the compiler makes no second copy.
  subroutine copy_bytes(source, target)
    integer(int8), contiguous, intent(in) :: source(:)
    integer(int8), contiguous, intent(out) :: target(:)
    target = source
  end subroutine copy_bytes

  ! For default logicals, after a read.
  subroutine copy_out(copy, buffer)
    integer(int8), intent(in) :: copy(:)
    type(pantile_buffer), intent(in) :: buffer
    logical, pointer, contiguous :: logicals(:)
    call c_f_pointer(address_of(buffer), logicals, [buffer%size])
    logicals = copy /= 0
  end subroutine copy_out

  ! True where `coarse` is `fine` with some neighbouring axes taken as one.
  pure logical function merges(coarse, fine)
    integer(int64), intent(in) :: coarse(:), fine(:)
    integer :: i, j
    merges = all([(any([(product(fine(:j)), j = 0, size(fine))] == product(coarse(:i))), i = 0, size(coarse))])
  end function merges

  ! A buffer may merge or split axes, but one of the right size with its axes swapped is a mistake.
  function shape_problem(buffer, needed) result(problem)
    type(pantile_buffer), intent(in) :: buffer
    integer(int64), intent(in) :: needed(:)
    character(:), allocatable :: problem
    problem = ""
    associate (given => buffer%extents(:buffer%rank))
      if (buffer%size == product(needed) .and. (merges(given, needed) .or. merges(needed, given))) return
      problem = "the buffer has the shape " // tuple(given) // " where " // tuple(needed) // " is needed"
    end associate
  end function shape_problem

  ! Where a rank or box has no cells, any buffer will do.
  function layout_problem(buffers, by_box, layout) result(problem)
    type(pantile_buffer), intent(in) :: buffers(:)
    logical, intent(in) :: by_box
    type(pantile_layout), intent(in) :: layout
    character(:), allocatable :: problem
    integer :: box
    problem = ""
    if (by_box .and. size(buffers) /= size(layout%has_cells)) then
      problem = "there are " // decimal(size(buffers, kind=int64)) // " buffers for " // &
                decimal(size(layout%has_cells, kind=int64)) // " boxes"
    else if (size(buffers) == size(layout%has_cells)) then
      do box = 1, size(buffers)
        if (layout%has_cells(box) .and. problem == "") problem = shape_problem(buffers(box), layout%extents(:, box))
      end do
      if (size(buffers) > 1) then
        if (any(buffers%type /= buffers(1)%type)) problem = "the buffers of the boxes differ in type"
      end if
    else if (any(layout%has_cells)) then
      problem = shape_problem(buffers(1), [sum(product(layout%extents, 1))])
    end if
  end function layout_problem
end module pantile_buffers
