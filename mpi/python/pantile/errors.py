"""An exception for each status of the library. Each is also the built-in one that a Python program would expect."""


class Error(Exception):
    """A failure of the library. That of a collective call is raised on all ranks."""


class ArgumentError(Error, ValueError):
    """A wrong argument or option."""


class NotFoundError(Error, KeyError):
    """No such array, group or attribute."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would put the sentence in quotes


class NoDatasetError(Error, FileNotFoundError):
    """There is nothing to open."""


class ExistsError(Error, FileExistsError):
    """The target is taken."""


class AccessError(Error, PermissionError):
    """No permission, or opened for reading."""


class StoreError(Error, OSError):
    """The store failed, as with a full disk."""


class DamagedError(Error, OSError):
    """A tile, index or document is not what it must be."""


class UnsupportedError(Error, NotImplementedError):
    """A codec, type or feature, which the message names."""


class RangeError(Error, OverflowError):
    """A value does not fit its type."""


class LimitError(Error, ValueError):
    """Past one of the stated limits."""


class BudgetError(MemoryError, Error):
    """The budget, or the system, has too little memory."""


class MismatchError(Error, ValueError):
    """Ranks made different collective calls, or passed different arguments."""


class ConflictError(Error, OSError):
    """Another writer holds the dataset, or changed it during a read."""


class StateError(Error, RuntimeError):
    """Not possible now, as a commit after a failed write."""
