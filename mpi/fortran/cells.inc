! The body of a module with the calls that take cells of the Fortran type CELL, which the library calls CELL_TYPE.
  use, intrinsic :: iso_c_binding, only: c_associated, c_bool, c_f_pointer, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use pantile_attributes, only: get_numbers, set_numbers
  use pantile_buffers, only: buffer_of, pantile_buffer, WIDE_BOOL
  use pantile_constants
  use pantile_handles, only: pantile_array, pantile_layout, pantile_node, pantile_tiles
  use pantile_iterators, only: next_tile
  use pantile_transfers, only: DO_APPEND, DO_APPEND_ROWS, DO_READ, DO_WRITE, move
  implicit none (type, external)
  private
  public :: pantile_write, pantile_read, pantile_append, pantile_append_rows, pantile_in_place, pantile_attribute_set, &
    pantile_attribute_get, pantile_tiles_next

  interface pantile_write
    module procedure write_cells
  end interface pantile_write
  interface pantile_read
    module procedure read_cells
  end interface pantile_read
  interface pantile_append
    module procedure append_cells
  end interface pantile_append
  interface pantile_append_rows
    module procedure append_rows
  end interface pantile_append_rows
  interface pantile_in_place
    module procedure in_place
  end interface pantile_in_place
  interface pantile_attribute_set
    module procedure set_attribute
  end interface pantile_attribute_set
  interface pantile_attribute_get
    module procedure get_attribute
  end interface pantile_attribute_get
  interface pantile_tiles_next
    module procedure tiles_next
  end interface pantile_tiles_next

contains

  subroutine write_cells(array, cells, layout, status)
    type(pantile_array), intent(in) :: array
    CELL, contiguous, target, intent(in) :: cells(..)
    type(pantile_layout), intent(in), optional :: layout
    integer, intent(out), optional :: status
    call move(DO_WRITE, array, buffer_of(cells, CELL_TYPE), layout, status)
  end subroutine write_cells

  subroutine read_cells(array, cells, layout, status)
    type(pantile_array), intent(in) :: array
    CELL, contiguous, target, intent(inout) :: cells(..)
    type(pantile_layout), intent(in), optional :: layout
    integer, intent(out), optional :: status
    call move(DO_READ, array, buffer_of(cells, CELL_TYPE), layout, status)
  end subroutine read_cells

  subroutine append_cells(array, cells, layout, status)
    type(pantile_array), intent(in) :: array
    CELL, contiguous, target, intent(in) :: cells(..)
    type(pantile_layout), intent(in), optional :: layout
    integer, intent(out), optional :: status
    call move(DO_APPEND, array, buffer_of(cells, CELL_TYPE), layout, status)
  end subroutine append_cells

  subroutine append_rows(array, cells, status)
    type(pantile_array), intent(in) :: array
    CELL, contiguous, target, intent(in) :: cells(..)
    integer, intent(out), optional :: status
    call move(DO_APPEND_ROWS, array, buffer_of(cells, CELL_TYPE), status=status)
  end subroutine append_rows

  ! The compiler takes only a contiguous target for such a pointer, and never makes a temporary for it.
  type(pantile_buffer) function in_place(cells) result(buffer)
    CELL, pointer, contiguous, intent(in) :: cells(..)
    buffer = buffer_of([CELL ::], CELL_TYPE)
    if (associated(cells)) buffer = buffer_of(cells, CELL_TYPE)
    buffer%lasts = .true.
  end function in_place

  subroutine set_attribute(node, key, value, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key
    CELL, contiguous, target, intent(in) :: value(..)
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: status
    call set_numbers(node, key, buffer_of(value, CELL_TYPE), name, status)
  end subroutine set_attribute

  subroutine get_attribute(node, key, value, count, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key
    CELL, contiguous, target, intent(inout) :: value(..)
    integer, intent(out), optional :: count, status
    character(*), intent(in), optional :: name
    call get_numbers(node, key, buffer_of(value, CELL_TYPE), count, name, status)
  end subroutine get_attribute

  subroutine tiles_next(tiles, cells, start, count, status)
    type(pantile_tiles), intent(in) :: tiles
    CELL, pointer, intent(out) :: cells(:)
    integer(int64), allocatable, intent(out), optional :: start(:), count(:)
    integer, intent(out), optional :: status
    type(c_ptr) :: data
    integer(int64) :: length
    call next_tile(tiles, CELL_TYPE, data, length, start, count, status)
    cells => null()
    if (c_associated(data)) call c_f_pointer(data, cells, [length])
  end subroutine tiles_next
#undef CELL
#undef CELL_TYPE
