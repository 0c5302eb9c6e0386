! The history of a versioned dataset, and its upkeep.
module pantile_versions
  use, intrinsic :: iso_c_binding, only: c_null_ptr, c_ptr
  use pantile_handles, only: conclude, pantile_dataset
  use pantile_library, only: c_consolidate, c_history, c_vacuum
  use pantile_text, only: from_c, to_c
  implicit none (type, external)
  private
  public :: pantile_history, pantile_consolidate, pantile_vacuum

contains

  subroutine pantile_history(dataset, json, status)
    type(pantile_dataset), intent(in) :: dataset
    character(:), allocatable, intent(out) :: json
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_history(dataset%handle, address), status)
    json = from_c(address)
  end subroutine pantile_history

  subroutine pantile_consolidate(dataset, options, report, status)
    type(pantile_dataset), intent(in) :: dataset
    character(*), intent(in), optional :: options
    character(:), allocatable, intent(out), optional :: report
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_consolidate(dataset%handle, to_c(options), address), status)
    if (present(report)) report = from_c(address)
  end subroutine pantile_consolidate

  subroutine pantile_vacuum(dataset, options, report, status)
    type(pantile_dataset), intent(in) :: dataset
    character(*), intent(in), optional :: options
    character(:), allocatable, intent(out), optional :: report
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_vacuum(dataset%handle, to_c(options), address), status)
    if (present(report)) report = from_c(address)
  end subroutine pantile_vacuum
end module pantile_versions
