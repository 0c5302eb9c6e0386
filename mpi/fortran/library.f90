! The calls of pantile.h and native.c, each as c_NAME.
! Each has its own interface, since gfortran 12 loses `value` in procedures that share one.
! allow(assumed-size)
module pantile_library
  use, intrinsic :: iso_c_binding, only: c_bool, c_char, c_double, c_funptr, c_int, c_int32_t, c_int64_t, c_ptr, &
    c_size_t
  implicit none (type, external)
  public

  interface
    integer(c_int32_t) function c_init(comm, is_null, options, context) bind(c, name="pt_fortran_init")
      import
      implicit none (type, external)
      integer(c_int), value :: comm
      logical(c_bool), value :: is_null
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(inout) :: context
    end function c_init

    subroutine c_stop() bind(c, name="pt_fortran_stop")
      import
      implicit none (type, external)
    end subroutine c_stop

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      implicit none (type, external)
      type(c_ptr), value :: text
    end function c_strlen

    type(c_ptr) function c_message() bind(c, name="pantile_message")
      import
      implicit none (type, external)
    end function c_message

    integer(c_int32_t) function c_refuse(context, status, message) bind(c, name="pantile_refuse")
      import
      implicit none (type, external)
      type(c_ptr), value :: context
      integer(c_int32_t), value :: status
      character(kind=c_char), intent(in) :: message(*)
    end function c_refuse

    type(c_ptr) function c_version() bind(c, name="pantile_version")
      import
      implicit none (type, external)
    end function c_version

    integer(c_int32_t) function c_type_size(type) bind(c, name="pantile_type_size")
      import
      implicit none (type, external)
      integer(c_int32_t), value :: type
    end function c_type_size

    type(c_ptr) function c_type_name(type) bind(c, name="pantile_type_name")
      import
      implicit none (type, external)
      integer(c_int32_t), value :: type
    end function c_type_name

    integer(c_int32_t) function c_finalize(handle) bind(c, name="pantile_finalize")
      import
      implicit none (type, external)
      type(c_ptr), intent(inout) :: handle
    end function c_finalize

    real(c_double) function c_counter(context, name) bind(c, name="pantile_counter")
      import
      implicit none (type, external)
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: name(*)
    end function c_counter

    integer(c_int32_t) function c_statistics(handle, text, found) bind(c, name="pantile_statistics")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(inout) :: found
    end function c_statistics

    subroutine c_on_progress(context, report, user) bind(c, name="pantile_on_progress")
      import
      implicit none (type, external)
      type(c_ptr), value :: context, user
      type(c_funptr), value :: report
    end subroutine c_on_progress

    type(c_ptr) function c_option(index, part) bind(c, name="pantile_option")
      import
      implicit none (type, external)
      integer(c_int32_t), value :: index
      character(kind=c_char), intent(in) :: part(*)
    end function c_option

    integer(c_int32_t) function c_open(context, uri, mode, options, dataset) bind(c, name="pantile_open")
      import
      implicit none (type, external)
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: uri(*), options(*)
      integer(c_int32_t), value :: mode
      type(c_ptr), intent(inout) :: dataset
    end function c_open

    integer(c_int32_t) function c_commit(handle) bind(c, name="pantile_commit")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end function c_commit

    integer(c_int32_t) function c_test(dataset, pending) bind(c, name="pantile_test")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      integer(c_int32_t), intent(out) :: pending
    end function c_test

    integer(c_int32_t) function c_wait(handle) bind(c, name="pantile_wait")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end function c_wait

    integer(c_int32_t) function c_rewind(dataset, group, dimension, steps) bind(c, name="pantile_rewind")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: group(*)
      character(kind=c_char), intent(in), optional :: dimension(*)
      integer(c_int64_t), value :: steps
    end function c_rewind

    integer(c_int32_t) function c_rollback(handle) bind(c, name="pantile_rollback")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end function c_rollback

    integer(c_int32_t) function c_close(handle) bind(c, name="pantile_close")
      import
      implicit none (type, external)
      type(c_ptr), intent(inout) :: handle
    end function c_close

    integer(c_int32_t) function c_describe(dataset, json) bind(c, name="pantile_describe")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      type(c_ptr), intent(inout) :: json
    end function c_describe

    integer(c_int32_t) function c_history(dataset, json) bind(c, name="pantile_history")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      type(c_ptr), intent(inout) :: json
    end function c_history

    integer(c_int32_t) function c_consolidate(dataset, text, report) bind(c, name="pantile_consolidate")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(inout) :: report
    end function c_consolidate

    integer(c_int32_t) function c_vacuum(dataset, text, report) bind(c, name="pantile_vacuum")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(inout) :: report
    end function c_vacuum

    integer(c_int32_t) function c_define(dataset, name, type, ndim, shape, names, options, array) &
      bind(c, name="pantile_define")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: name(*), options(*)
      integer(c_int32_t), value :: type, ndim
      integer(c_int64_t), intent(in) :: shape(*)
      type(c_ptr), intent(in) :: names(*)
      type(c_ptr), intent(inout) :: array
    end function c_define

    integer(c_int32_t) function c_define_like(dataset, name, model, options, array) bind(c, name="pantile_define_like")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset, model
      character(kind=c_char), intent(in) :: name(*), options(*)
      type(c_ptr), intent(inout) :: array
    end function c_define_like

    integer(c_int32_t) function c_define_group(handle, text) bind(c, name="pantile_define_group")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: text(*)
    end function c_define_group

    integer(c_int32_t) function c_find(handle, text, found) bind(c, name="pantile_find")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(inout) :: found
    end function c_find

    type(c_ptr) function c_array_name(array) bind(c, name="pantile_array_name")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
    end function c_array_name

    integer(c_int32_t) function c_array_type(handle) bind(c, name="pantile_array_type")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end function c_array_type

    integer(c_int32_t) function c_array_ndim(handle) bind(c, name="pantile_array_ndim")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end function c_array_ndim

    integer(c_int64_t) function c_array_length(array, axis) bind(c, name="pantile_array_length")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
      integer(c_int32_t), value :: axis
    end function c_array_length

    type(c_ptr) function c_array_dimension_name(array, axis) bind(c, name="pantile_array_dimension_name")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
      integer(c_int32_t), value :: axis
    end function c_array_dimension_name

    integer(c_int32_t) function c_resize(array, shape) bind(c, name="pantile_resize")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
      integer(c_int64_t), intent(in) :: shape(*)
    end function c_resize

    integer(c_int32_t) function c_repack(handle, text) bind(c, name="pantile_repack")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: text(*)
    end function c_repack

    integer(c_int32_t) function c_ticket(handle, text) bind(c, name="pantile_ticket")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
      type(c_ptr), intent(inout) :: text
    end function c_ticket

    integer(c_int32_t) function c_fingerprint(handle, most, fingerprint) bind(c, name="pantile_fingerprint")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: most
      integer(c_int64_t), intent(inout) :: fingerprint
    end function c_fingerprint

    integer(c_int32_t) function c_select(handle, text, found) bind(c, name="pantile_select")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(inout) :: found
    end function c_select

    integer(c_int32_t) function c_select_like(array, model, view) bind(c, name="pantile_select_like")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, model
      type(c_ptr), intent(inout) :: view
    end function c_select_like

    integer(c_int32_t) function c_reduce(array, statistic, options, view) bind(c, name="pantile_reduce")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
      character(kind=c_char), intent(in) :: statistic(*), options(*)
      type(c_ptr), intent(inout) :: view
    end function c_reduce

    integer(c_int32_t) function c_where(array, condition, options, view) bind(c, name="pantile_where")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
      character(kind=c_char), intent(in) :: condition(*), options(*)
      type(c_ptr), intent(inout) :: view
    end function c_where

    subroutine c_view_free(handle) bind(c, name="pantile_view_free")
      import
      implicit none (type, external)
      type(c_ptr), intent(inout) :: handle
    end subroutine c_view_free

    integer(c_int32_t) function c_set_numbers(dataset, name, key, type, count, values) &
      bind(c, name="pantile_attribute_set_numbers")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset, values
      character(kind=c_char), intent(in) :: name(*), key(*)
      integer(c_int32_t), value :: type
      integer(c_int64_t), value :: count
    end function c_set_numbers

    integer(c_int32_t) function c_set_text(dataset, name, key, text) bind(c, name="pantile_attribute_set_text")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in), optional :: key(*), text(*)
    end function c_set_text

    integer(c_int32_t) function c_set_json(dataset, name, key, text) bind(c, name="pantile_attribute_set_json")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in), optional :: key(*), text(*)
    end function c_set_json

    integer(c_int32_t) function c_get_numbers(dataset, name, key, type, count, values) &
      bind(c, name="pantile_attribute_get_numbers")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset, values
      character(kind=c_char), intent(in) :: name(*), key(*)
      integer(c_int32_t), value :: type
      integer(c_int64_t), intent(inout) :: count
    end function c_get_numbers

    integer(c_int32_t) function c_get_text(dataset, name, key, text) bind(c, name="pantile_attribute_get_text")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in), optional :: key(*)
      type(c_ptr), intent(inout) :: text
    end function c_get_text

    integer(c_int32_t) function c_get_json(dataset, name, key, text) bind(c, name="pantile_attribute_get_json")
      import
      implicit none (type, external)
      type(c_ptr), value :: dataset
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in), optional :: key(*)
      type(c_ptr), intent(inout) :: text
    end function c_get_json

    integer(c_int32_t) function c_copy_attributes(source, source_name, target, target_name) &
      bind(c, name="pantile_attribute_copy")
      import
      implicit none (type, external)
      type(c_ptr), value :: source, target
      character(kind=c_char), intent(in) :: source_name(*), target_name(*)
    end function c_copy_attributes

    integer(c_int32_t) function c_read_text(array, text) bind(c, name="pantile_read_text")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
      type(c_ptr), intent(inout) :: text
    end function c_read_text

    integer(c_int32_t) function c_layout_boxes(context, ndim, boxes, starts, counts, halo, options, layout) &
      bind(c, name="pantile_layout_boxes")
      import
      implicit none (type, external)
      type(c_ptr), value :: context
      integer(c_int32_t), value :: ndim
      integer(c_int64_t), value :: boxes
      integer(c_int64_t), intent(in) :: starts(*), counts(*), halo(*)
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(inout) :: layout
    end function c_layout_boxes

    integer(c_int32_t) function c_layout_indices(context, ndim, shape, first_axis, axes, count, indices, &
                                                 options, layout) &
      bind(c, name="pantile_layout_indices")
      import
      implicit none (type, external)
      type(c_ptr), value :: context
      integer(c_int32_t), value :: ndim, first_axis, axes
      integer(c_int64_t), intent(in) :: shape(*), indices(*)
      integer(c_int64_t), value :: count
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(inout) :: layout
    end function c_layout_indices

    subroutine c_layout_free(handle) bind(c, name="pantile_layout_free")
      import
      implicit none (type, external)
      type(c_ptr), intent(inout) :: handle
    end subroutine c_layout_free

    integer(c_int32_t) function c_write(array, layout, type, data) bind(c, name="pantile_write")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, layout, data
      integer(c_int32_t), value :: type
    end function c_write

    integer(c_int32_t) function c_read(array, layout, type, data) bind(c, name="pantile_read")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, layout, data
      integer(c_int32_t), value :: type
    end function c_read

    integer(c_int32_t) function c_append(array, layout, type, data) bind(c, name="pantile_append")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, layout, data
      integer(c_int32_t), value :: type
    end function c_append

    integer(c_int32_t) function c_append_rows(array, rows, type, data) bind(c, name="pantile_append_rows")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, data
      integer(c_int64_t), value :: rows
      integer(c_int32_t), value :: type
    end function c_append_rows

    integer(c_int32_t) function c_write_boxes(array, layout, type, data) bind(c, name="pantile_write_boxes")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, layout, data
      integer(c_int32_t), value :: type
    end function c_write_boxes

    integer(c_int32_t) function c_read_boxes(array, layout, type, data) bind(c, name="pantile_read_boxes")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, layout, data
      integer(c_int32_t), value :: type
    end function c_read_boxes

    integer(c_int32_t) function c_append_boxes(array, layout, type, data) bind(c, name="pantile_append_boxes")
      import
      implicit none (type, external)
      type(c_ptr), value :: array, layout, data
      integer(c_int32_t), value :: type
    end function c_append_boxes

    integer(c_int32_t) function c_batch_begin(handle) bind(c, name="pantile_batch_begin")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end function c_batch_begin

    integer(c_int32_t) function c_batch_end(handle) bind(c, name="pantile_batch_end")
      import
      implicit none (type, external)
      type(c_ptr), value :: handle
    end function c_batch_end

    integer(c_int32_t) function c_copy(source, target) bind(c, name="pantile_copy")
      import
      implicit none (type, external)
      type(c_ptr), value :: source, target
    end function c_copy

    integer(c_int32_t) function c_tiles_open(array, type, options, tiles) bind(c, name="pantile_tiles_open")
      import
      implicit none (type, external)
      type(c_ptr), value :: array
      integer(c_int32_t), value :: type
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(inout) :: tiles
    end function c_tiles_open

    integer(c_int32_t) function c_tiles_next(tiles, data, start, count) bind(c, name="pantile_tiles_next")
      import
      implicit none (type, external)
      type(c_ptr), value :: tiles
      type(c_ptr), intent(inout) :: data
      integer(c_int64_t), intent(inout) :: start(*), count(*)
    end function c_tiles_next

    integer(c_int32_t) function c_tiles_close(handle) bind(c, name="pantile_tiles_close")
      import
      implicit none (type, external)
      type(c_ptr), intent(inout) :: handle
    end function c_tiles_close
  end interface
end module pantile_library
