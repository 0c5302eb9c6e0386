! Arrays and their views. The library has the axes in reverse, and counts them from 0.
module pantile_arrays
  use, intrinsic :: iso_c_binding, only: c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int64
  use pantile_constants, only: PANTILE_MAX_DIMS, PANTILE_OK
  use pantile_handles, only: conclude, pantile_array, pantile_dataset, pantile_node, refuse, refuse_together
  use pantile_library, only: c_array_dimension_name, c_array_length, c_array_name, c_array_ndim, c_array_type, &
    c_repack, c_copy, c_define, c_define_like, c_find, c_read_text, c_reduce, c_view_free, c_resize, c_select, &
    c_select_like, c_where, c_ticket, c_fingerprint
  use pantile_text, only: decimal, from_c, to_c, translate_options, translate_selection, tuple
  implicit none (type, external)
  private
  public :: define_array, resize_array, dataset_of, pantile_define_like, pantile_find, pantile_array_name, &
    pantile_array_type, pantile_array_ndim, pantile_array_length, pantile_array_shape, pantile_array_dimension_name, &
    pantile_repack, pantile_select, pantile_select_like, pantile_reduce, pantile_view_free, pantile_copy, &
    pantile_read_text, pantile_where, pantile_ticket, pantile_fingerprint

contains

  type(c_ptr) function dataset_of(node)
    class(pantile_node), intent(in) :: node
    select type (node)
    type is (pantile_array)
      dataset_of = node%dataset
    class default
      dataset_of = node%handle
    end select
  end function dataset_of

  ! Ends a call that made `array` from a dataset or from another array.
  subroutine adopt(outcome, parent, array, status)
    integer, intent(in) :: outcome
    class(pantile_node), intent(in) :: parent
    type(pantile_array), intent(inout) :: array
    integer, intent(out), optional :: status
    if (outcome == PANTILE_OK) then
      array%state => parent%state
      array%dataset = dataset_of(parent)
    end if
    call conclude(outcome, status)
  end subroutine adopt

  subroutine define_array(dataset, name, type, shape, array, dimension_names, options, status)
    type(pantile_dataset), intent(in) :: dataset
    character(*), intent(in) :: name
    integer, intent(in) :: type
    integer(int64), intent(in) :: shape(:)
    type(pantile_array), intent(out) :: array
    character(*), intent(in), optional :: dimension_names(:), options
    integer, intent(out), optional :: status
    character(:), allocatable :: translated, problem
    character, allocatable, target :: letters(:, :)
    type(c_ptr) :: names(size(shape))
    integer :: ndim, axis
    ndim = size(shape)
    call translate_options(options, ndim, translated, problem)
    names = c_null_ptr
    if (present(dimension_names)) then
      if (size(dimension_names) /= ndim) problem = "the shape " // tuple(shape) // " has " // &
                                                   decimal(size(dimension_names, kind=int64)) // " dimension names"
      allocate (letters(len(dimension_names) + 1, ndim))
      do axis = 1, min(ndim, size(dimension_names))
        letters(:len_trim(dimension_names(axis)) + 1, axis) = transfer(to_c(dimension_names(axis)), letters)
        if (dimension_names(axis) /= "") names(ndim + 1 - axis) = c_loc(letters(1, axis))
      end do
    end if
    call refuse_together(dataset%state, problem)
    call adopt(c_define(dataset%handle, to_c(name), type, ndim, shape(ndim:1:-1), names, to_c(translated), &
                        array%handle), dataset, array, status)
  end subroutine define_array

  subroutine pantile_define_like(dataset, name, model, array, options, status)
    type(pantile_dataset), intent(in) :: dataset
    character(*), intent(in) :: name
    type(pantile_array), intent(in) :: model
    type(pantile_array), intent(out) :: array
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    character(:), allocatable :: translated, problem
    call translate_options(options, pantile_array_ndim(model), translated, problem)
    if (associated(model%state)) call refuse_together(dataset%state, problem)
    call adopt(c_define_like(dataset%handle, to_c(name), model%handle, to_c(translated), array%handle), dataset, &
               array, status)
  end subroutine pantile_define_like

  subroutine pantile_find(dataset, name, array, status)
    type(pantile_dataset), intent(in) :: dataset
    character(*), intent(in) :: name
    type(pantile_array), intent(out) :: array
    integer, intent(out), optional :: status
    call adopt(c_find(dataset%handle, to_c(name), array%handle), dataset, array, status)
  end subroutine pantile_find

  function pantile_array_name(array) result(name)
    type(pantile_array), intent(in) :: array
    character(:), allocatable :: name
    name = from_c(c_array_name(array%handle))
  end function pantile_array_name

  integer function pantile_array_type(array)
    type(pantile_array), intent(in) :: array
    pantile_array_type = c_array_type(array%handle)
  end function pantile_array_type

  integer function pantile_array_ndim(array)
    type(pantile_array), intent(in) :: array
    pantile_array_ndim = c_array_ndim(array%handle)
  end function pantile_array_ndim

  integer(int64) function pantile_array_length(array, axis)
    type(pantile_array), intent(in) :: array
    integer, intent(in) :: axis
    pantile_array_length = c_array_length(array%handle, pantile_array_ndim(array) - axis)
  end function pantile_array_length

  function pantile_array_shape(array) result(shape)
    type(pantile_array), intent(in) :: array
    integer(int64), allocatable :: shape(:)
    integer :: axis
    allocate (shape(pantile_array_ndim(array)))
    do axis = 1, size(shape)
      shape(axis) = pantile_array_length(array, axis)
    end do
  end function pantile_array_shape

  function pantile_array_dimension_name(array, axis) result(name)
    type(pantile_array), intent(in) :: array
    integer, intent(in) :: axis
    character(:), allocatable :: name
    name = from_c(c_array_dimension_name(array%handle, pantile_array_ndim(array) - axis))
  end function pantile_array_dimension_name

  subroutine resize_array(array, shape, status)
    type(pantile_array), intent(in) :: array
    integer(int64), intent(in) :: shape(:)
    integer, intent(out), optional :: status
    integer(int64), parameter :: SPARE(PANTILE_MAX_DIMS) = 0 ! the library reads as many as the array has axes
    if (size(shape) /= pantile_array_ndim(array)) then
      call refuse_together(array%state, "an array of the shape " // tuple(pantile_array_shape(array)) // &
                           " cannot get the shape " // tuple(shape))
    end if
    call conclude(c_resize(array%handle, [shape(size(shape):1:-1), SPARE]), status)
  end subroutine resize_array

  subroutine pantile_repack(array, options, status)
    type(pantile_array), intent(in) :: array
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    character(:), allocatable :: translated, problem
    call translate_options(options, pantile_array_ndim(array), translated, problem)
    call refuse_together(array%state, problem)
    call conclude(c_repack(array%handle, to_c(translated)), status)
  end subroutine pantile_repack

  subroutine pantile_ticket(array, ticket, status)
    type(pantile_array), intent(in) :: array
    character(:), allocatable, intent(out) :: ticket
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_ticket(array%handle, address), status)
    ticket = from_c(address)
  end subroutine pantile_ticket

  subroutine pantile_fingerprint(array, most, fingerprint, status)
    type(pantile_array), intent(in) :: array
    integer, intent(in) :: most
    integer(int64), intent(out) :: fingerprint
    integer, intent(out), optional :: status
    fingerprint = 0
    call conclude(c_fingerprint(array%handle, int(most, int64), fingerprint), status)
  end subroutine pantile_fingerprint

  subroutine pantile_select(array, selection, view, status)
    type(pantile_array), intent(in) :: array
    character(*), intent(in) :: selection
    type(pantile_array), intent(out) :: view
    integer, intent(out), optional :: status
    character(:), allocatable :: translated, problem
    call translate_selection(selection, pantile_array_shape(array), translated, problem)
    if (problem /= "" .and. associated(array%state)) then
      call refuse(problem, status)
    else
      call adopt(c_select(array%handle, to_c(translated), view%handle), array, view, status)
    end if
  end subroutine pantile_select

  subroutine pantile_select_like(array, model, view, status)
    type(pantile_array), intent(in) :: array, model
    type(pantile_array), intent(out) :: view
    integer, intent(out), optional :: status
    call adopt(c_select_like(array%handle, model%handle, view%handle), array, view, status)
  end subroutine pantile_select_like

  subroutine pantile_where(array, condition, view, options, status)
    type(pantile_array), intent(in) :: array
    character(*), intent(in) :: condition
    type(pantile_array), intent(out) :: view
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    call adopt(c_where(array%handle, to_c(condition), to_c(options), view%handle), array, view, status)
  end subroutine pantile_where

  subroutine pantile_reduce(array, statistic, view, options, status)
    type(pantile_array), intent(in) :: array
    character(*), intent(in) :: statistic
    type(pantile_array), intent(out) :: view
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    character(:), allocatable :: translated, problem
    call translate_options(options, pantile_array_ndim(array), translated, problem)
    if (problem /= "" .and. associated(array%state)) then
      call refuse(problem, status)
    else
      call adopt(c_reduce(array%handle, to_c(statistic), to_c(translated), view%handle), array, view, status)
    end if
  end subroutine pantile_reduce

  subroutine pantile_view_free(view)
    type(pantile_array), intent(inout) :: view
    call c_view_free(view%handle)
    view = pantile_array()
  end subroutine pantile_view_free

  subroutine pantile_copy(source, target, status)
    type(pantile_array), intent(in) :: source, target
    integer, intent(out), optional :: status
    call conclude(c_copy(source%handle, target%handle), status)
  end subroutine pantile_copy

  subroutine pantile_read_text(array, lines, status)
    type(pantile_array), intent(in) :: array
    character(:), allocatable, intent(out) :: lines
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_read_text(array%handle, address), status)
    lines = from_c(address)
  end subroutine pantile_read_text
end module pantile_arrays
