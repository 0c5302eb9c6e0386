! fortran_scenarios mpi|alone SCENARIO [WORD...]: runs a scenario on out.zarr, which tests/test_fortran.py then checks.
! allow(use-all)
program scenarios
  use mpi_f08, only: MPI_Comm_rank, MPI_Comm_size, MPI_COMM_WORLD, MPI_Finalize, MPI_Init_thread, MPI_THREAD_FUNNELED
  use pantile
  use scenarios_cells
  use scenarios_metadata
  use scenarios_misuse
  use support
  implicit none (type, external)
  integer :: level, status

  if (argument(1) == "mpi") then
    call MPI_Init_thread(MPI_THREAD_FUNNELED, level)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call pantile_init(MPI_COMM_WORLD, io, "sync=off   ")
  else
    call pantile_init(MPI_COMM_WORLD, io, status=status)
    call failed(status, PANTILE_E_STATE, "MPI is not running")
    call pantile_init(io, "sync=off")
  end if
  call pantile_open(io, "out.zarr   ", PANTILE_MODE_UPDATE_OR_CREATE, out)

  select case (argument(2))
  case ("sections")
    call sections()
  case ("foreign")
    call foreign()
  case ("types")
    call types()
  case ("halos")
    call halos()
  case ("boxes")
    call boxes()
  case ("batches")
    call batches()
  case ("meshes")
    call meshes()
  case ("steps")
    call steps()
  case ("versions")
    call versions()
  case ("tiles")
    call tiles()
  case ("attributes")
    call attributes()
  case ("inquiries")
    call inquiries()
  case ("texts")
    call texts()
  case ("wrong_buffers")
    call wrong_buffers()
  case ("wrong_batches")
    call wrong_batches()
  case ("wrong_arguments")
    call wrong_arguments()
  case ("unchecked")
    call unchecked()
  case default
    error stop "no such scenario"
  end select

  call pantile_commit(out)
  call pantile_finalize(io)
  if (argument(1) == "mpi") call MPI_Finalize()
end program scenarios
