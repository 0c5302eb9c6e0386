"""Strong and weak scaling studies. All but the report needs only Python 3.9's standard library."""


class Refusal(Exception):
    """A cause that the user can remove. It is shown as one line."""
