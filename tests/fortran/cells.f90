! Scenarios that move cells.
! allow(use-all)
module scenarios_cells
  use, intrinsic :: iso_c_binding, only: c_bool
  use, intrinsic :: iso_fortran_env, only: int8, int16, int64, real32, real64
  use pantile
  use support
  implicit none (type, external)
  private
  public :: sections, foreign, types, halos, boxes, batches, meshes, steps, versions, tiles

  type :: point
    integer :: value = -1
    real(real64) :: other = -1
  end type point

contains

  type(pantile_array) function new(name, type, shape) result(array)
    character(*), intent(in) :: name
    integer, intent(in) :: type, shape(:)
    call pantile_define(out, name, type, shape, array)
  end function new

  ! A share of the middle axis of a(5,7,11).
  subroutine middle(layout, first, last)
    type(pantile_layout), intent(out) :: layout
    integer, intent(out) :: first, last
    call slab(7, first, last)
    call pantile_layout_box(io, [1, first, 1], [5, last - first + 1, 11], layout)
  end subroutine middle

  subroutine sections()
    integer :: a(5, 7, 11), wide(10, 7, 11), first, last, pass
    integer, allocatable :: own(:, :, :)
    type(point) :: points(5, 7, 11)
    type(pantile_layout) :: mine
    type(pantile_array) :: arrays(5)
    a = reshape(values(size(a)), shape(a))
    call middle(mine, first, last)
    allocate (own, source=a(:, first:last, :))
    do pass = 1, 2
      arrays = [new(path("own"), PANTILE_I32, shape(a)), new(path("section"), PANTILE_I32, shape(a)), &
                new(path("backwards"), PANTILE_I32, shape(a)), new(path("component"), PANTILE_I32, shape(a)), &
                new(path("expression"), PANTILE_I32, shape(a))]
      wide(10:1:-2, :, :) = a
      points%value = a
      if (pass == 2) call pantile_batch_begin(io)
      call pantile_write(arrays(1), own, mine)
      call pantile_write(arrays(2), a(:, first:last, :), mine)
      call pantile_write(arrays(3), wide(10:1:-2, first:last, :), mine)
      call pantile_write(arrays(4), points(:, first:last, :)%value, mine)
      call pantile_write(arrays(5), 2 * own - a(:, first:last, :), mine)
      wide = -1
      points%value = -1
      call pantile_read(arrays(1), wide(10:1:-2, first:last, :), mine)
      call pantile_read(arrays(2), points(:, first:last, :)%value, mine)
      if (pass == 2) call pantile_batch_end(io)
      call expect(all(wide(10:1:-2, first:last, :) == own) .and. count(wide /= -1) == size(own), "a strided read")
      call expect(all(points(:, first:last, :)%value == own) .and. all(points%other == -1), "a component's read")
    end do
  contains
    function path(name)
      character(*), intent(in) :: name
      character(20) :: path
      path = merge("alone/", "batch/", pass == 1) // name
    end function path
  end subroutine sections

  ! Reads an array that another program has made, and negates it.
  subroutine foreign()
    integer :: a(5, 7, 11), got(5, 7, 11), first, last
    type(pantile_layout) :: mine
    type(pantile_array) :: array
    a = reshape(values(size(a)), shape(a))
    call middle(mine, first, last)
    call pantile_find(out, "", array)
    got = -1
    call pantile_read(array, got(:, first:last, :), mine)
    call expect(all(got(:, first:last, :) == a(:, first:last, :)), "the cells of another program")
    call pantile_write(array, -got(:, first:last, :), mine)
  end subroutine foreign

  ! Each type with another rank.
  subroutine types()
    integer :: v(24), i4(2, 3, 4)
    integer(int8) :: i1(24)
    integer(int16) :: i2(4, 6)
    integer(int64) :: i8
    real(real32) :: f4(2, 3, 2, 2)
    real(real64) :: f8(1, 2, 1, 3, 1, 2, 1, 1, 2, 1, 1, 1, 1, 1, 1)
    complex(real32) :: c8(24)
    complex(real64) :: c16(6, 4)
    logical :: wide(3, 8)
    logical(c_bool) :: narrow(24)
    type(pantile_array) :: a(10)
    v = mod(values(24), 201) - 100
    a = [new("int8", PANTILE_I8, shape(i1)), new("int16", PANTILE_I16, shape(i2)), &
         new("int32", PANTILE_I32, shape(i4)), new("int64", PANTILE_I64, shape(i8)), &
         new("float32", PANTILE_F32, shape(f4)), new("float64", PANTILE_F64, shape(f8)), &
         new("complex64", PANTILE_C64, shape(c8)), new("complex128", PANTILE_C128, shape(c16)), &
         new("logical", PANTILE_BOOL, shape(wide)), new("bool", PANTILE_BOOL, shape(narrow))]
    call pantile_write(a(1), int(v, int8))
    call pantile_write(a(2), int(v, int16))
    call pantile_write(a(3), v)
    call pantile_write(a(4), huge(i8))
    call pantile_write(a(5), real(v, real32) / 4)
    call pantile_write(a(6), real(v, real64) / 3)
    call pantile_write(a(7), cmplx(v, 1, real32))
    call pantile_write(a(8), cmplx(2, v, real64))
    call pantile_write(a(9), v > 0)
    call pantile_write(a(10), logical(v < 0, c_bool))
    wide = .true.
    call pantile_read(a(1), i1)
    call pantile_read(a(2), i2)
    call pantile_read(a(3), i4)
    call pantile_read(a(4), i8)
    call pantile_read(a(5), f4)
    call pantile_read(a(6), f8)
    call pantile_read(a(7), c8)
    call pantile_read(a(8), c16)
    call pantile_read(a(9), wide)
    call pantile_read(a(10), narrow)
    call expect(all(i1 == v .and. [i2] == v .and. [i4] == v) .and. i8 == huge(i8), "integers")
    call expect(all([f4] == real(v, real32) / 4 .and. [f8] == real(v, real64) / 3), "reals")
    call expect(all(c8 == cmplx(v, 1, real32) .and. [c16] == cmplx(2, v, real64)), "complex numbers")
    call expect(all([wide] .eqv. v > 0) .and. all(narrow .eqv. v < 0), "logicals")
    call pantile_read(a(1), wide)
    call expect(all([wide] .eqv. v /= 0), "numbers as logicals")
  end subroutine types

  subroutine halos()
    call with_halo("scalar", reshape([2, 2, 2, 2], [2, 2]))
    call with_halo("list", reshape([1, 1, 3, 3], [2, 2]))
    call with_halo("sides", reshape([0, 1, 2, 3], [2, 2]))
  end subroutine halos

  subroutine with_halo(form, h)
    character(*), intent(in) :: form
    integer, intent(in) :: h(2, 2)
    integer :: a(9, 6), first, last
    integer, allocatable :: field(:, :), got(:, :)
    logical, allocatable :: mask(:, :)
    type(pantile_layout) :: mine
    type(pantile_array) :: array
    a = reshape(values(size(a)), shape(a))
    call slab(9, first, last)
    if (form == "scalar") call pantile_layout_box(io, [first, 1], [last - first + 1, 6], mine, h(1, 1))
    if (form == "list") call pantile_layout_box(io, [first, 1], [last - first + 1, 6], mine, h(1, :))
    if (form == "sides") call pantile_layout_box(io, [first, 1], [last - first + 1, 6], mine, h)
    allocate (field(first - h(1, 1):last + h(2, 1), 1 - h(1, 2):6 + h(2, 2)), source=-1)
    allocate (got, source=field)
    allocate (mask, source=field < 0)
    field(first:last, 1:6) = a(first:last, :)
    array = new(form, PANTILE_I32, shape(a))
    call pantile_write(array, field, mine)
    call pantile_read(array, got, mine)
    call pantile_read(array, mask, mine)
    call expect(all(got == field) .and. all(mask .eqv. field /= 0), "a read leaves the halo alone")
    call pantile_layout_free(mine)
  end subroutine with_halo

  ! Rank 0 has two boxes of a(6,4), the last rank one, and any others none.
  subroutine boxes()
    type :: patch
      integer, allocatable :: cells(:, :)
    end type patch
    integer(int64), parameter :: starts(2, 3) = reshape([1, 1, 5, 2, 5, 1], [2, 3])
    integer(int64), parameter :: counts(2, 3) = reshape([4, 4, 2, 3, 2, 1], [2, 3])
    integer :: a(6, 4), i
    integer, allocatable :: own(:), flat(:)
    type(patch), target :: patches(3), got(3)
    type(pantile_layout) :: mine
    type(pantile_array) :: array
    a = reshape(values(size(a)), shape(a))
    allocate (own, source=pack([1, 2, 3], [0, 0, ranks - 1] == rank))
    allocate (flat(0))
    do i = 1, size(own)
      associate (low => starts(:, own(i)), high => starts(:, own(i)) + counts(:, own(i)) - 1)
        patches(i)%cells = a(low(1):high(1), low(2):high(2))
      end associate
      got(i)%cells = -patches(i)%cells
      flat = [flat, patches(i)%cells]
    end do
    call pantile_layout_boxes(io, starts(:, own), counts(:, own), mine)
    call pantile_write(new("flat", PANTILE_I32, shape(a)), flat, mine)
    call pantile_define(out, "patches", PANTILE_I32, shape(a, int64), array)
    call pantile_write(array, [(pantile_in_place(patches(i)%cells), i = 1, size(own))], mine)
    call pantile_read(array, [(pantile_in_place(got(i)%cells), i = 1, size(own))], mine)
    call expect(all([(all(got(i)%cells == patches(i)%cells), i = 1, size(own))]), "a buffer for each box")
    array = new("appended", PANTILE_I32, [6, 4, 0])
    call pantile_append(array, [(pantile_in_place(patches(i)%cells), i = 1, size(own))], mine)
  end subroutine boxes

  subroutine batches()
    integer :: step, times(3)
    integer, target :: shared(4), late(4)
    type(pantile_array) :: time, field, copied, in_place
    time = new("time", PANTILE_I32, [0])
    field = new("field", PANTILE_BOOL, [2, 0])
    copied = new("copied", PANTILE_I32, [4])
    in_place = new("in_place", PANTILE_I32, [4])
    shared = 1
    late = 0
    call pantile_batch_begin(io)
    do step = 1, 3
      call pantile_append(time, 10 * step)
      call pantile_append(field, [step > 1, step > 2])
    end do
    call pantile_read(time, times)
    call expect(all(times == [10, 20, 30]), "a read sees the appends before it, and is done when it returns")
    call pantile_write(copied, shared)
    call pantile_write(in_place, pantile_in_place(shared))
    call pantile_read(in_place, pantile_in_place(late))
    call expect(all(late == 0), "a read in place waits for the batch's end")
    shared = 2
    call pantile_batch_end(io)
    call expect(all(late == 2), "a write in place takes the cells at the batch's end")
  end subroutine batches

  ! Cells are dealt to the ranks in turn and backwards, with a place for a halo first.
  subroutine meshes()
    integer :: a(12, 5), i
    integer, allocatable :: own(:), field(:, :), got(:, :)
    type(pantile_layout) :: mine
    type(pantile_array) :: array
    a = reshape(values(size(a)), shape(a))
    allocate (own, source=[(i, i = 12 - rank, 1, -ranks)])
    allocate (field(0:size(own), 5), got(0:size(own), 5), source=-1)
    field(1:, :) = a(own, :)
    call pantile_layout_indices(io, [12, 5], [0, own], mine)
    array = new("cells_first", PANTILE_I32, [12, 5])
    call pantile_write(array, field, mine)
    call pantile_read(array, got, mine)
    call expect(all(got == field), "cells by their indices")
    call pantile_layout_indices(io, [5_int64, 12_int64], int(own, int64), mine, first_axis=2)
    call pantile_write(new("levels_first", PANTILE_I32, [5, 12]), transpose(a(own, :)), mine)
    call pantile_layout_indices(io, [4, 3, 5], own, mine, axes=2)
    call pantile_append(new("two_axes", PANTILE_I32, [4, 3, 5, 0]), a(own, :), mine)

    array = new("particles", PANTILE_I32, [3, 0])
    call pantile_append_rows(array, spread([1, 2, 3] + 10 * rank, 2, rank))
    call pantile_batch_begin(io)
    call pantile_append_rows(array, [7, 8, 9] + 10 * rank)
    call pantile_batch_end(io)
  end subroutine meshes

  subroutine steps()
    integer :: step, pending
    type(pantile_dataset) :: history
    type(pantile_array) :: u, other
    call pantile_open(io, "history.zarr", PANTILE_MODE_CREATE, history, "background=on")
    call pantile_define(history, "sea/u", PANTILE_I32, [300, 0], u, ["x   ", "time"])
    call pantile_define(history, "other", PANTILE_I32, [0], other)
    do step = 1, 6
      call pantile_append(u, step * values(300))
      call pantile_append(other, step)
      call pantile_commit(history)
      call pantile_test(history, pending)
      call expect(pending >= 0 .and. pending <= step, "commits that are pending")
    end do
    call pantile_wait(history)
    pending = -1
    call pantile_test(history, pending)
    call expect(pending == 0, "nothing is pending after a wait")
    call pantile_rewind(history, "time ", 4, "sea")
    call pantile_rewind(history, "", 5_int64, "other")
    call pantile_repack(u, "shard=300,2")
    call pantile_close(history)
  end subroutine steps

  subroutine versions()
    type(pantile_dataset) :: versioned
    type(pantile_array) :: u
    character(:), allocatable :: text
    integer :: step
    call pantile_open(io, "out.tiledb", PANTILE_MODE_CREATE, versioned)
    call pantile_define(versioned, "u", PANTILE_I32, [300, 0], u)
    do step = 1, 3
      call pantile_append(u, step * values(300))
      call pantile_commit(versioned)
    end do
    call pantile_consolidate(versioned, "mode=fragments ", text)
    call expect(index(text, "merged 3 into 1") > 0, "the report of a consolidation")
    call pantile_vacuum(versioned)
    call pantile_history(versioned, text)
    call expect(index(text, "regions") == index(text, "regions", back=.true.), "one commit is left")
    call pantile_close(versioned)
  end subroutine versions

  subroutine tiles()
    integer :: a(5, 7), seen(1), status
    integer(int64), allocatable :: start(:), count(:)
    real(real64), pointer :: cells(:)
    integer, pointer :: wrong(:)
    type(pantile_array) :: array
    type(pantile_tiles) :: iterator
    type(pantile_layout) :: mine
    a = reshape(values(size(a)), shape(a))
    call pantile_define(out, "a", PANTILE_I32, shape(a), array, options="tile=2,3")
    call pantile_write(array, a)
    call pantile_tiles_open(array, PANTILE_F64, iterator)
    call pantile_tiles_next(iterator, wrong, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the tiles' type, float64")
    seen = 0
    do
      call pantile_tiles_next(iterator, cells, start, count)
      if (.not. associated(cells)) exit
      call expect(all(cells == [a(start(1):start(1) + count(1) - 1, start(2):start(2) + count(2) - 1)]), "a tile")
      seen = seen + size(cells)
    end do
    call pantile_tiles_close(iterator)
    call pantile_layout_box(io, [rank + 1], [1], mine)
    call pantile_write(new("seen", PANTILE_I32, [ranks]), seen, mine)
  end subroutine tiles
end module scenarios_cells
