! Attributes of an array, of a dataset's root, or of the group or array `name` in a dataset.
module pantile_attributes
  use, intrinsic :: iso_c_binding, only: c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int64
  use pantile_arrays, only: dataset_of, pantile_array_name, pantile_array_type
  use pantile_buffers, only: address_of, copy_in, copy_out, pantile_buffer
  use pantile_constants, only: PANTILE_OK
  use pantile_handles, only: conclude, pantile_array, pantile_node, refuse
  use pantile_library, only: c_copy_attributes, c_get_json, c_get_numbers, c_get_text, c_set_json, c_set_numbers, &
    c_set_text
  use pantile_text, only: decimal, from_c, to_c
  implicit none (type, external)
  private
  public :: set_numbers, get_numbers, pantile_attribute_set, pantile_attribute_get
  public :: pantile_attribute_set_json, pantile_attribute_get_json, pantile_attribute_copy

  interface pantile_attribute_set
    module procedure set_text
  end interface pantile_attribute_set

  interface pantile_attribute_get
    module procedure get_text
  end interface pantile_attribute_get

contains

  function path_of(node, name) result(path)
    class(pantile_node), intent(in) :: node
    character(*), intent(in), optional :: name
    character(:), allocatable :: path
    path = ""
    select type (node)
    type is (pantile_array)
      path = pantile_array_name(node)
      if (pantile_array_type(node) == 0) path = "<undone by a rollback>" ! no name would mean the root
    end select
    if (present(name) .and. path /= "") path = path // "/"
    path = path // to_c(name)
  end function path_of

  subroutine set_text(node, key, value, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key, value
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: status
    call conclude(c_set_text(dataset_of(node), path_of(node, name), to_c(key), to_c(value)), status)
  end subroutine set_text

  subroutine get_text(node, key, value, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key
    character(:), allocatable, intent(out) :: value
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_get_text(dataset_of(node), path_of(node, name), to_c(key), address), status)
    value = from_c(address)
  end subroutine get_text

  ! A blank key stands for all attributes, and blank JSON removes one.
  subroutine pantile_attribute_set_json(node, key, json, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key, json
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: status
    if (key == "") then
      call conclude(c_set_json(dataset_of(node), path_of(node, name), text=to_c(json)), status)
    else if (json == "") then
      call conclude(c_set_json(dataset_of(node), path_of(node, name), to_c(key)), status)
    else
      call conclude(c_set_json(dataset_of(node), path_of(node, name), to_c(key), to_c(json)), status)
    end if
  end subroutine pantile_attribute_set_json

  subroutine pantile_attribute_get_json(node, key, json, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key
    character(:), allocatable, intent(out) :: json
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    if (key == "") then
      call conclude(c_get_json(dataset_of(node), path_of(node, name), text=address), status)
    else
      call conclude(c_get_json(dataset_of(node), path_of(node, name), to_c(key), address), status)
    end if
    json = from_c(address)
  end subroutine pantile_attribute_get_json

  subroutine pantile_attribute_copy(source, target, source_name, target_name, status)
    class(pantile_node), intent(in) :: source, target
    character(*), intent(in), optional :: source_name, target_name
    integer, intent(out), optional :: status
    call conclude(c_copy_attributes(dataset_of(source), path_of(source, source_name), dataset_of(target), &
                                    path_of(target, target_name)), status)
  end subroutine pantile_attribute_copy

  subroutine set_numbers(node, key, buffer, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key
    type(pantile_buffer), intent(in) :: buffer
    character(*), intent(in), optional :: name
    integer, intent(out), optional :: status
    integer(int8), allocatable, target :: copy(:)
    type(c_ptr) :: values
    values = address_of(buffer)
    if (buffer%is_wide) call copy_in(buffer, copy, values)
    call conclude(c_set_numbers(dataset_of(node), path_of(node, name), to_c(key), buffer%type, buffer%size, values), &
                  status)
  end subroutine set_numbers

  ! Without `count`, the attribute must have as many numbers as the buffer.
  subroutine get_numbers(node, key, buffer, count, name, status)
    class(pantile_node), intent(in) :: node
    character(*), intent(in) :: key
    type(pantile_buffer), intent(in) :: buffer
    integer, intent(out), optional :: count, status
    character(*), intent(in), optional :: name
    integer(int8), allocatable, target :: copy(:)
    type(c_ptr) :: values
    integer(int64) :: found
    integer :: outcome
    values = address_of(buffer)
    if (buffer%is_wide) call copy_in(buffer, copy, values)
    found = buffer%size
    outcome = c_get_numbers(dataset_of(node), path_of(node, name), to_c(key), buffer%type, found, values)
    if (allocated(copy)) call copy_out(copy, buffer)
    if (present(count)) count = merge(int(found), 0, outcome == PANTILE_OK)
    if (outcome == PANTILE_OK .and. found /= buffer%size .and. .not. present(count)) then
      call refuse("the attribute '" // trim(key) // "' has " // decimal(found) // " numbers, not " // &
                  decimal(buffer%size), status)
    else
      call conclude(outcome, status)
    end if
  end subroutine get_numbers
end module pantile_attributes
