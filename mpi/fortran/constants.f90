! The constants of pantile.h. The modes have longer names, since PANTILE_READ would be pantile_read.
module pantile_constants
  implicit none (type, external)
  private

  integer, parameter, public :: PANTILE_MAX_DIMS = 16

  integer, parameter, public :: PANTILE_OK = 0, PANTILE_E_ARGUMENT = 1, PANTILE_E_NOT_FOUND = 2, &
    PANTILE_E_EXISTS = 3, PANTILE_E_ACCESS = 4, PANTILE_E_IO = 5, PANTILE_E_DAMAGED = 6, PANTILE_E_UNSUPPORTED = 7, &
    PANTILE_E_RANGE = 8, PANTILE_E_LIMIT = 9, PANTILE_E_MEMORY = 10, PANTILE_E_MISMATCH = 11, &
    PANTILE_E_CONFLICT = 12, PANTILE_E_STATE = 13

  integer, parameter, public :: PANTILE_BOOL = 1, PANTILE_I8 = 2, PANTILE_I16 = 3, PANTILE_I32 = 4, PANTILE_I64 = 5, &
    PANTILE_U8 = 6, PANTILE_U16 = 7, PANTILE_U32 = 8, PANTILE_U64 = 9, PANTILE_F16 = 10, PANTILE_F32 = 11, &
    PANTILE_F64 = 12, PANTILE_C64 = 13, PANTILE_C128 = 14, PANTILE_TEXT = -1, PANTILE_RAGGED = -2

  integer, parameter, public :: PANTILE_MODE_READ = 0, PANTILE_MODE_CREATE = 1, PANTILE_MODE_OVERWRITE = 2, &
    PANTILE_MODE_UPDATE = 3, PANTILE_MODE_UPDATE_OR_CREATE = 4, PANTILE_MODE_GUEST = 5
end module pantile_constants
