"""The errors that sniafom raises."""


class InputError(ValueError):
    """An argument is wrong. The message names the cause and the remedy."""


class ReadError(InputError):
    """A file cannot be read. The message names it and, where there is one, the line."""


class UnscorableError(InputError):
    """A model is well formed, but none of the recipe's fits can run on it."""


class MissingDataError(InputError):
    """A training, band or magnitude system is neither shipped nor available to sncosmo."""
