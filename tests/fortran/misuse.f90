! Scenarios of mistakes, most of them by the last rank alone.
! allow(use-all)
module scenarios_misuse
  use, intrinsic :: iso_fortran_env, only: real32
  use pantile
  use support
  implicit none (type, external)
  private
  public :: wrong_buffers, wrong_batches, wrong_arguments, unchecked

  type(pantile_array) :: u
  type(pantile_layout) :: mine
  integer :: wrong ! 1 on the last rank, and otherwise 0

contains

  ! Commits u(4, 3 * ranks) with cells of 1.
  subroutine prepare()
    wrong = merge(1, 0, rank == ranks - 1)
    call pantile_define(out, "u", PANTILE_I32, [4, 3 * ranks], u)
    call pantile_layout_box(io, [1, 3 * rank + 1], [4, 3], mine)
    call pantile_write(u, spread(1, 1, 12), mine)
    call pantile_commit(out)
  end subroutine prepare

  ! After a refused write, nothing can be committed until a rollback.
  subroutine write_failed(status, words)
    integer, intent(in) :: status
    character(*), intent(in) :: words
    integer :: committed
    call failed(status, PANTILE_E_ARGUMENT, words)
    call pantile_commit(out, committed)
    call expect(committed == PANTILE_E_STATE, "a commit after '" // words // "'")
    call pantile_rollback(out)
  end subroutine write_failed

  subroutine wrong_buffers()
    integer, target :: cells(9, 9), box(4, 3)
    integer, allocatable, target :: unallocated(:, :)
    real(real32), target :: reals(4, 1)
    logical, target :: mask(4, 3)
    type(pantile_layout) :: other
    type(pantile_array) :: gone
    integer :: status, i
    call prepare()
    cells = 2
    call pantile_write(u, cells(:4, :3 - wrong), mine, status)
    call write_failed(status, "u: the buffer has the shape (4, 2) where (4, 3) is needed")
    call pantile_write(u, cells(:4 - wrong, :3 + wrong), mine, status)
    call write_failed(status, "(3, 4) where (4, 3)")
    call pantile_append(u, cells(:4 + wrong, 1), status=status)
    call write_failed(status, "(5) where (4)")
    call pantile_append_rows(u, cells(:4 + wrong, :2), status)
    call write_failed(status, "(5, 2) where (4, 2)")
    call pantile_write(u, 2, status=status)
    call write_failed(status, "the shape () where (4, ")
    call pantile_read(u, cells(:4, :3 * (1 - wrong)), mine, status)
    call failed(status, PANTILE_E_ARGUMENT, "(4, 0) where (4, 3)")
    call expect(ranks == 1 .eqv. index(pantile_message(), "rank ") /= 1, "the message names the rank")
    call expect(all(cells == 2), "a refused read changes nothing")
    call pantile_read(u, pantile_in_place(unallocated), mine, status)
    call failed(status, PANTILE_E_ARGUMENT, "(0) where (4, 3)")
    call pantile_read(u, pantile_in_place(mask), mine, status)
    call failed(status, PANTILE_E_ARGUMENT, "kind c_bool")
    call pantile_read(u, [(pantile_in_place(box), i = 1, 1 + wrong)], mine, status)
    call failed(status, PANTILE_E_ARGUMENT, "there are 2 buffers for 1 boxes")

    if (wrong == 0) other = mine
    call pantile_write(u, cells(:4, :3), other, status)
    call write_failed(status, "the layout has not been made")
    call pantile_layout_box(io, [1 + wrong, 1], [4, 3], other)
    call pantile_read(u, box, other, status)
    call failed(status, PANTILE_E_ARGUMENT, "the layout reaches to (5, 3), but the array has the shape (4, ")
    call pantile_layout_boxes(io, reshape([1, 1, 1, 2], [2, 2]), reshape([4, 3, 4, 1], [2, 2]), other)
    call pantile_read(u, cells(:4, :4 - wrong), other, status)
    call failed(status, PANTILE_E_ARGUMENT, "(4, 3) where (16)")
    call pantile_read(u, [pantile_in_place(box), pantile_in_place(reals)], other, status)
    call failed(status, PANTILE_E_ARGUMENT, "differ in type")

    call pantile_define(out, "gone", PANTILE_I32, [0], gone)
    call pantile_write(gone, [1, 2], status=status)
    call write_failed(status, "(2) where (0)")
    call pantile_read(gone, cells, status=status)
    call failed(status, PANTILE_E_STATE, "the array is gone")
    call pantile_attribute_set(gone, "units", "K", status=status)
    call failed(status, PANTILE_E_NOT_FOUND, "undone by a rollback")
    call pantile_view_free(gone)
    call pantile_read(gone, cells, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the array has not been defined")
  end subroutine wrong_buffers

  subroutine wrong_batches()
    integer :: cells(4, 3), whole(4, 3 * ranks), status
    call prepare()
    cells = 2
    call pantile_batch_begin(io)
    call pantile_batch_begin(io, status)
    call failed(status, PANTILE_E_STATE, "already open")
    call pantile_write(u, cells, mine)
    call pantile_write(u, cells(:, 1 + wrong:), mine)
    call pantile_batch_end(io, status)
    call write_failed(status, "(4, 2) where (4, 3)")

    call pantile_batch_begin(io)
    call pantile_read(u, cells(1 + wrong:, :), mine, status)
    call failed(status, PANTILE_E_ARGUMENT, "(3, 3) where (4, 3)")
    call pantile_write(u, cells, mine)
    call pantile_batch_end(io, status)
    call write_failed(status, "(3, 3) where (4, 3)")

    call pantile_batch_begin(io)
    call pantile_append(u, cells(:, 1))
    call pantile_write(u, whole)
    call pantile_batch_end(io, status)
    call write_failed(status, "is needed")
    call pantile_batch_end(io, status)
    call failed(status, PANTILE_E_STATE, "no batch is open")
  end subroutine wrong_batches

  subroutine wrong_arguments()
    integer, parameter :: ones(3) = 1
    character, parameter :: names(3) = ["x", "y", "z"]
    type(pantile_layout) :: other
    type(pantile_array) :: v
    type(pantile_dataset) :: missing
    integer :: status
    call prepare()
    call pantile_layout_box(io, [1, 1 - wrong], [1, 2], other, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the start (1, 0) and the count (1, 2); indices start at 1")
    call pantile_layout_box(io, [1, 1], ones(:2 - wrong), other, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "differ in number")
    call pantile_layout_box(io, [1, 1], [1, 1], other, ones(:2 + wrong), status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the shape (2) or (2, 2), not (3)")
    call pantile_layout_indices(io, [4, 3], [4 + wrong], other, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the index 5 is outside 1:4")
    call pantile_layout_indices(io, [4, 3], [1], other, 2, 1 + wrong, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the shape (4, 3) has no axes 2:3")
    call pantile_define(out, "v", PANTILE_I32, [4, 3], v, names(:2 + wrong), status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the shape (4, 3) has 3 dimension names")
    call pantile_define(out, "v", PANTILE_I32, [4, 3], v, options="order=0,1", status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the axis 0, but the axes are 1 to 2")
    call pantile_resize(u, ones(:2 - wrong), status)
    call failed(status, PANTILE_E_ARGUMENT, "cannot get the shape (1)")
    call pantile_open(io, "missing.zarr", PANTILE_MODE_READ, missing, status=status)
    call failed(status, PANTILE_E_NOT_FOUND, "missing.zarr")
    call pantile_define(missing, "v", PANTILE_I32, [4, 3], v, names, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "the dataset is NULL")
    call pantile_commit(out, status)
    call expect(status == PANTILE_OK, "a refusal does not outlast its call")
  end subroutine wrong_arguments

  ! Without a status: a collective call, or one that only the last rank makes.
  subroutine unchecked()
    call prepare()
    if (rank == 0) print "(a)", "before"
    if (argument(3) == "collective") call pantile_write(u, spread(2, 1, 12 + wrong), mine)
    if (argument(3) == "local" .and. wrong == 1) call pantile_find(out, "v", u)
    call pantile_commit(out)
    print "(a)", "after"
  end subroutine unchecked
end module scenarios_misuse
