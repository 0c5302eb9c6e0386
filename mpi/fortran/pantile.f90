! Pantile for Fortran; docs/fortran.md is the guide.
! allow(use-all)
module pantile
  use pantile_arrays
  use pantile_attributes
  use pantile_buffers, only: pantile_buffer
  use pantile_cells_logical
  use pantile_cells_bool
  use pantile_cells_int8
  use pantile_cells_int16
  use pantile_cells_int32
  use pantile_cells_int64
  use pantile_cells_real32
  use pantile_cells_real64
  use pantile_cells_complex32
  use pantile_cells_complex64
  use pantile_constants
  use pantile_datasets
  use pantile_handles, only: pantile_array, pantile_context, pantile_dataset, pantile_layout, pantile_node, &
    pantile_progress, pantile_tiles
  use pantile_in_place_calls
  use pantile_indices_int32
  use pantile_indices_int64
  use pantile_iterators, only: pantile_tiles_close, pantile_tiles_open
  use pantile_layouts, only: pantile_layout_free
  use pantile_transfers, only: pantile_batch_begin, pantile_batch_end
  use pantile_versions
  implicit none (type, external)
  public
  private :: dataset_of, define_array, get_numbers, resize_array, set_numbers
end module pantile
