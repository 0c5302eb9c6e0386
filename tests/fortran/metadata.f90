! Scenarios of attributes, inquiries, and the text of options and selections.
! allow(use-all)
module scenarios_metadata
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use pantile
  use support
  implicit none (type, external)
  private
  public :: attributes, inquiries, texts

  real(real64) :: progress = -1

contains

  subroutine attributes()
    type(pantile_array) :: u
    character(:), allocatable :: text
    real(real64) :: numbers(6), one
    logical :: flags(2)
    integer :: count, status
    call pantile_define(out, "sea/u", PANTILE_F32, [2], u)
    call pantile_attribute_set(out, "title  ", "  A run   ")
    call pantile_attribute_set(out, "depth", 4000_int64, name="sea")
    call pantile_attribute_set(u, "scale", 0.5_real32)
    call pantile_attribute_set(u, "range", [1, 2, 3])
    call pantile_attribute_set(u, "flags", [.true., .false.])
    call pantile_attribute_set_json(u, "nested", '{"a": [1, null]}')
    call pantile_attribute_set_json(u, "", '{"kept": 1, "dropped": 2}')
    call pantile_attribute_set_json(u, "dropped", "")

    call pantile_attribute_get(out, "title", text)
    call expect(text == "  A run" .and. len(text) == 7, "text")
    call pantile_attribute_get(out, "scale", one, name="sea/u")
    call pantile_attribute_get(u, "flags", flags)
    call expect(one == 0.5_real64 .and. all(flags .eqv. [.true., .false.]), "a number and logicals")
    numbers = 0
    call pantile_attribute_get(u, "range", numbers(::2))
    call pantile_attribute_get(u, "range", numbers(4:4), count)
    call expect(all(numbers == [1, 0, 2, 1, 3, 0]) .and. count == 3, "a list")
    call pantile_attribute_get(u, "range", one, status=status)
    call failed(status, PANTILE_E_ARGUMENT, "'range' has 3 numbers, not 1")
    call pantile_attribute_get(u, "units", text, status=status)
    call failed(status, PANTILE_E_NOT_FOUND, "no attribute 'units'")
    call pantile_attribute_get_json(u, "kept", text)
    call expect(text == "1", "the JSON of one attribute")
    call pantile_attribute_get_json(out, "", text, "sea")
    call expect(index(text, '"depth"') > 0, "the JSON of all attributes")
    call pantile_attribute_copy(out, u, source_name="sea")
    call pantile_attribute_get_json(u, "", text)
    call expect(index(text, '"depth"') > 0, "copied attributes")
    call pantile_read_text(u, text, status)
    call failed(status, PANTILE_E_ARGUMENT, "it holds numbers, and no text")
  end subroutine attributes

  subroutine note_progress(fraction)
    real(real64), intent(in) :: fraction
    progress = fraction
  end subroutine note_progress

  subroutine inquiries()
    type(pantile_array) :: u, x, part, cut
    character(:), allocatable :: text
    integer :: got(2)
    call pantile_define_group(out, "empty ")
    call pantile_define(out, "u", PANTILE_U16, [3_int64, 2_int64**33, 0_int64], u, ["x   ", "    ", "time"])
    call expect(all(pantile_array_shape(u) == [3_int64, 2_int64**33, 0_int64]), "the shape")
    call pantile_resize(u, [3, 4, 2])
    call expect(pantile_array_ndim(u) == 3, "the rank")
    call expect(all([pantile_array_length(u, 0), pantile_array_length(u, 1), pantile_array_length(u, 3), &
                     pantile_array_length(u, 4)] == [-1, 3, 2, -1]), "the lengths")
    call expect(pantile_array_dimension_name(u, 1) // pantile_array_dimension_name(u, 2) // pantile_array_name(u) &
                == "xu", "the names")
    call expect(pantile_type_name(pantile_array_type(u)) == "uint16", "the type")
    call expect(pantile_type_size(PANTILE_C64) == 8, "a type's size")
    call expect(pantile_option(1, "key") // pantile_option(0, "key") == "compute_threads", "the first option")
    call pantile_describe(out, text)
    call expect(index(text, '"uint16"') > 0, "the description")

    call pantile_on_progress(io, note_progress)
    call pantile_define(out, "x", PANTILE_I32, [3], x, ["x"])
    call pantile_write(x, [10, 20, 30])
    call expect(progress >= 0 .and. progress <= 1, "progress is reported")
    call pantile_on_progress(io)
    progress = -1
    call pantile_select(u, "2:", part)
    call pantile_select_like(x, part, cut)
    call pantile_read(cut, got)
    call expect(all(got == [20, 30]) .and. progress == -1, "a coordinate's selection")
    call expect(pantile_counter(io, "bytes_stored") > 0, "a counter")
    call pantile_statistics(io, "json", text)
    call expect(index(text, '"bytes_stored"') > 0, "the statistics")
    print "(a)", pantile_version()
  end subroutine inquiries

  ! For each pair of words, a call and its text, copies what it makes of a(5,7,11), or prints why it cannot.
  subroutine texts()
    type(pantile_array) :: a, view, copy
    character(3) :: name
    integer :: i, status
    call pantile_define(out, "a", PANTILE_I32, [5, 7, 11], a, ["x", "y", "z"])
    call pantile_write(a, values(5 * 7 * 11))
    do i = 3, command_argument_count(), 2
      write (name, "(i0)") (i - 3) / 2
      select case (argument(i))
      case ("select")
        call pantile_select(a, argument(i + 1), view, status)
      case ("where")
        call pantile_where(a, argument(i + 1), view, "fill=-1", status)
      case ("define")
        call pantile_select(a, "", view, status)
      case default
        call pantile_reduce(a, argument(i), view, argument(i + 1), status)
      end select
      if (status == PANTILE_OK) then
        call pantile_define_like(out, name, view, copy, merge(argument(i + 1), argument(99), argument(i) == "define"), &
                                 status)
      end if
      if (status == PANTILE_OK) call pantile_copy(view, copy)
      if (status /= PANTILE_OK) print "(a)", pantile_message()
      call pantile_view_free(view)
    end do
  end subroutine texts
end module scenarios_metadata
