! Contexts and datasets.
module pantile_datasets
  use, intrinsic :: iso_c_binding, only: c_bool, c_double, c_f_pointer, c_funloc, c_loc, c_null_funptr, c_null_ptr, &
    c_ptr
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08, only: MPI_Comm, MPI_Comm_dup, MPI_Comm_free, MPI_COMM_NULL
  use pantile_constants, only: PANTILE_OK
  use pantile_handles, only: conclude, context_state, drop_notes, pantile_context, pantile_dataset, pantile_progress
  use pantile_library, only: c_close, c_commit, c_define_group, c_describe, c_finalize, c_init, c_message, &
    c_on_progress, c_open, c_option, c_rollback, c_counter, c_statistics, c_test, c_type_name, c_type_size, &
    c_version, c_wait
  use pantile_text, only: from_c, to_c
  implicit none (type, external)
  private
  public :: pantile_message, pantile_version, pantile_type_size, pantile_type_name, pantile_option, pantile_init, &
    pantile_finalize, pantile_counter, pantile_statistics, pantile_on_progress, pantile_open, pantile_commit, &
    pantile_test, pantile_wait, pantile_rollback, pantile_close, pantile_describe, pantile_define_group

  interface pantile_init
    module procedure init_mpi, init_mpi_f08, init_alone
  end interface pantile_init

contains

  function pantile_message() result(text)
    character(:), allocatable :: text
    text = from_c(c_message())
  end function pantile_message

  function pantile_version() result(text)
    character(:), allocatable :: text
    text = from_c(c_version())
  end function pantile_version

  integer function pantile_type_size(type)
    integer, intent(in) :: type
    pantile_type_size = c_type_size(type)
  end function pantile_type_size

  function pantile_type_name(type) result(text)
    integer, intent(in) :: type
    character(:), allocatable :: text
    text = from_c(c_type_name(type))
  end function pantile_type_name

  function pantile_option(index, part) result(text)
    integer, intent(in) :: index
    character(*), intent(in) :: part
    character(:), allocatable :: text
    text = from_c(c_option(index - 1, to_c(part)))
  end function pantile_option

  subroutine init_mpi(comm, context, options, status)
    integer, intent(in) :: comm
    type(pantile_context), intent(out) :: context
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    logical(c_bool) :: alone
    integer :: outcome
    alone = comm == MPI_COMM_NULL%mpi_val
    outcome = c_init(comm, alone, to_c(options), context%handle)
    if (outcome == PANTILE_OK) then
      allocate (context%state, source=context_state(context%handle))
      if (.not. alone) call MPI_Comm_dup(MPI_Comm(comm), context%state%comm)
    end if
    call conclude(outcome, status)
  end subroutine init_mpi

  subroutine init_mpi_f08(comm, context, options, status)
    type(MPI_Comm), intent(in) :: comm
    type(pantile_context), intent(out) :: context
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    call init_mpi(comm%mpi_val, context, options, status)
  end subroutine init_mpi_f08

  subroutine init_alone(context, options, status)
    type(pantile_context), intent(out) :: context
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    call init_mpi_f08(MPI_COMM_NULL, context, options, status)
  end subroutine init_alone

  subroutine pantile_finalize(context, status)
    type(pantile_context), intent(inout) :: context
    integer, intent(out), optional :: status
    call conclude(c_finalize(context%handle), status)
    if (.not. associated(context%state)) return
    if (context%state%comm%mpi_val /= MPI_COMM_NULL%mpi_val) call MPI_Comm_free(context%state%comm)
    call drop_notes(context%state)
    deallocate (context%state)
  end subroutine pantile_finalize

  real(real64) function pantile_counter(context, name)
    type(pantile_context), intent(in) :: context
    character(*), intent(in) :: name
    pantile_counter = c_counter(context%handle, to_c(name))
  end function pantile_counter

  subroutine pantile_statistics(context, form, text, status)
    type(pantile_context), intent(in) :: context
    character(*), intent(in) :: form
    character(:), allocatable, intent(out) :: text
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_statistics(context%handle, to_c(form), address), status)
    text = from_c(address)
  end subroutine pantile_statistics

  subroutine pantile_on_progress(context, report)
    type(pantile_context), intent(in) :: context
    procedure(pantile_progress), optional :: report
    call c_on_progress(context%handle, c_null_funptr, c_null_ptr)
    if (.not. (present(report) .and. associated(context%state))) return
    context%state%report => report
    call c_on_progress(context%handle, c_funloc(pass_progress), c_loc(context%state))
  end subroutine pantile_on_progress

  subroutine pass_progress(user, fraction) bind(c, name="pt_fortran_progress")
    type(c_ptr), value :: user
    real(c_double), value :: fraction
    type(context_state), pointer :: state
    call c_f_pointer(user, state)
    call state%report(fraction)
  end subroutine pass_progress

  subroutine pantile_open(context, uri, mode, dataset, options, status)
    type(pantile_context), intent(in) :: context
    character(*), intent(in) :: uri
    integer, intent(in) :: mode
    type(pantile_dataset), intent(out) :: dataset
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: status
    integer :: outcome
    outcome = c_open(context%handle, to_c(uri), mode, to_c(options), dataset%handle)
    if (outcome == PANTILE_OK) dataset%state => context%state
    call conclude(outcome, status)
  end subroutine pantile_open

  subroutine pantile_commit(dataset, status)
    type(pantile_dataset), intent(in) :: dataset
    integer, intent(out), optional :: status
    call conclude(c_commit(dataset%handle), status)
  end subroutine pantile_commit

  subroutine pantile_test(dataset, pending, status)
    type(pantile_dataset), intent(in) :: dataset
    integer, intent(out) :: pending
    integer, intent(out), optional :: status
    call conclude(c_test(dataset%handle, pending), status)
  end subroutine pantile_test

  subroutine pantile_wait(dataset, status)
    type(pantile_dataset), intent(in) :: dataset
    integer, intent(out), optional :: status
    call conclude(c_wait(dataset%handle), status)
  end subroutine pantile_wait

  subroutine pantile_rollback(dataset, status)
    type(pantile_dataset), intent(in) :: dataset
    integer, intent(out), optional :: status
    call conclude(c_rollback(dataset%handle), status)
  end subroutine pantile_rollback

  subroutine pantile_close(dataset, status)
    type(pantile_dataset), intent(inout) :: dataset
    integer, intent(out), optional :: status
    call conclude(c_close(dataset%handle), status)
    dataset%state => null()
  end subroutine pantile_close

  subroutine pantile_describe(dataset, json, status)
    type(pantile_dataset), intent(in) :: dataset
    character(:), allocatable, intent(out) :: json
    integer, intent(out), optional :: status
    type(c_ptr) :: address
    address = c_null_ptr
    call conclude(c_describe(dataset%handle, address), status)
    json = from_c(address)
  end subroutine pantile_describe

  subroutine pantile_define_group(dataset, name, status)
    type(pantile_dataset), intent(in) :: dataset
    character(*), intent(in) :: name
    integer, intent(out), optional :: status
    call conclude(c_define_group(dataset%handle, to_c(name)), status)
  end subroutine pantile_define_group
end module pantile_datasets
