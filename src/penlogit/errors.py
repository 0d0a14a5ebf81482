"""The exception for invalid user input."""


class InputError(ValueError):
    """Invalid data, options or files. The command line prints it as one line, with no traceback."""
