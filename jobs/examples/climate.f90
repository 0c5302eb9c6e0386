! A toy climate: the sun heats a globe, and a westerly wind carries the heat. Each rank holds a band of latitudes with a
! halo. Every six hours the fields go out as one more step of a dataset that follows the CF conventions.
!
!     mpirun -np 4 climate out.zarr
program climate
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08, only: MPI_COMM_WORLD, MPI_DOUBLE_PRECISION, MPI_PROC_NULL, MPI_STATUS_IGNORE, MPI_THREAD_FUNNELED, &
    MPI_Comm_rank, MPI_Comm_size, MPI_Finalize, MPI_Init_thread, MPI_Sendrecv
  use pantile, only: PANTILE_F32, PANTILE_F64, PANTILE_MODE_OVERWRITE, pantile_append, pantile_array, &
    pantile_batch_begin, pantile_batch_end, pantile_commit, pantile_context, pantile_dataset, pantile_define, &
    pantile_finalize, pantile_init, pantile_layout, pantile_layout_box, pantile_open, pantile_attribute_set, &
    pantile_write
  implicit none (type, external)

  integer, parameter :: nlon = 72, nlat = 36, hours = 48, hours_per_output = 6
  real(real64), parameter :: degree = acos(-1.0_real64) / 180
  real(real64) :: lon(nlon), lat(nlat)
  real(real64), allocatable :: tas(:, :), sun(:, :) ! each with a halo of one cell
  integer :: rank, ranks, level, first, last, hour, i
  character(1024) :: uri
  type(pantile_context) :: io
  type(pantile_dataset) :: out
  type(pantile_array) :: time_out, tas_out, sun_out
  type(pantile_layout) :: band

  call MPI_Init_thread(MPI_THREAD_FUNNELED, level)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (command_argument_count() /= 1 .or. ranks > nlat) error stop "usage: climate OUT.zarr, on at most 36 ranks"
  call get_command_argument(1, uri)

  lon = [(360 * (i - 0.5_real64) / nlon, i = 1, nlon)]
  lat = [(180 * (i - 0.5_real64) / nlat - 90, i = 1, nlat)]
  first = nlat * rank / ranks + 1
  last = nlat * (rank + 1) / ranks
  allocate (tas(0:nlon + 1, first - 1:last + 1), sun(0:nlon + 1, first - 1:last + 1), source=0.0_real64)
  tas(1:nlon, first:last) = spread(250 + 50 * cos(lat(first:last) * degree), 1, nlon)

  ! Without `status=`, a call that fails prints why, and ends the job.
  call pantile_init(MPI_COMM_WORLD, io, "memory=256MiB")
  call pantile_open(io, uri, PANTILE_MODE_OVERWRITE, out)
  call pantile_layout_box(io, [1, first], [nlon, last - first + 1], band, halo=1)
  call define_output()
  do hour = 0, hours - 1
    sun(1:nlon, first:last) = 1361 * spread(max(0.0_real64, -cos((lon + 15 * hour) * degree)), 2, last - first + 1) &
                              * spread(cos(lat(first:last) * degree), 1, nlon)
    if (mod(hour, hours_per_output) == 0) then
      call pantile_batch_begin(io)
      call pantile_append(time_out, hour)
      call pantile_append(tas_out, tas, band)
      call pantile_append(sun_out, sun, band)
      call pantile_batch_end(io)
      call pantile_commit(out)
    end if
    call advance()
  end do
  call pantile_finalize(io)
  call MPI_Finalize()

contains

  ! A last axis of length 0 announces steps.
  subroutine define_output()
    character(4), parameter :: names(3) = ["lon ", "lat ", "time"]
    type(pantile_array) :: lon_out, lat_out
    call pantile_attribute_set(out, "Conventions", "CF-1.11")
    call pantile_attribute_set(out, "title", "A toy climate")

    call pantile_define(out, "lon", PANTILE_F64, [nlon], lon_out, ["lon"])
    call describe(lon_out, "longitude", "degrees_east")
    call pantile_write(lon_out, lon)
    call pantile_define(out, "lat", PANTILE_F64, [nlat], lat_out, ["lat"])
    call describe(lat_out, "latitude", "degrees_north")
    call pantile_write(lat_out, lat)
    call pantile_define(out, "time", PANTILE_F64, [0], time_out, ["time"])
    call describe(time_out, "time", "hours since 2000-03-20 00:00:00")
    call pantile_attribute_set(time_out, "calendar", "proleptic_gregorian")

    call pantile_define(out, "tas", PANTILE_F32, [nlon, nlat, 0], tas_out, names)
    call describe(tas_out, "air_temperature", "K")
    call pantile_define(out, "rsdt", PANTILE_F32, [nlon, nlat, 0], sun_out, names)
    call describe(sun_out, "toa_incoming_shortwave_flux", "W m-2")
  end subroutine define_output

  subroutine describe(array, standard_name, units)
    type(pantile_array), intent(in) :: array
    character(*), intent(in) :: standard_name, units
    call pantile_attribute_set(array, "standard_name", standard_name)
    call pantile_attribute_set(array, "units", units)
  end subroutine describe

  subroutine advance()
    integer :: south, north
    south = merge(rank - 1, MPI_PROC_NULL, rank > 0)
    north = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
    tas(0, :) = tas(nlon, :)
    tas(nlon + 1, :) = tas(1, :)
    tas(:, first - 1) = tas(:, first) ! what stays at the poles
    tas(:, last + 1) = tas(:, last)
    call MPI_Sendrecv(tas(:, last), nlon + 2, MPI_DOUBLE_PRECISION, north, 0, tas(:, first - 1), nlon + 2, &
                      MPI_DOUBLE_PRECISION, south, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(tas(:, first), nlon + 2, MPI_DOUBLE_PRECISION, south, 0, tas(:, last + 1), nlon + 2, &
                      MPI_DOUBLE_PRECISION, north, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    tas(1:nlon, first:last) = (5 * tas(1:nlon, first:last) + 2 * tas(0:nlon - 1, first:last) &
                               + tas(2:nlon + 1, first:last) + tas(1:nlon, first - 1:last - 1) &
                               + tas(1:nlon, first + 1:last + 1)) / 10 + (sun(1:nlon, first:last) - 340) / 1000
  end subroutine advance
end program climate
