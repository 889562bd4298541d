"""The errors that sniafom raises."""


class InputError(ValueError):
    """An argument is wrong. The message names the cause and the remedy."""


class ReadError(InputError):
    """A file cannot be read. The message names it and, where there is one, the line."""


class UnscorableError(InputError):
    """A model is well formed, but none of the recipe's fits can run on it."""


class MissingDataError(InputError):
    """A training, band or magnitude system is neither shipped nor available to sncosmo."""


class WorkerError(RuntimeError):
    """A worker process died. ``partial`` holds the results that were finished."""

    def __init__(self, cause: str, partial: object) -> None:
        super().__init__(cause, partial)
        self.partial = partial

    def __str__(self) -> str:
        return (
            f"A worker died ({self.args[0]}), most often from lack of memory. The finished results "
            "are in this error's .partial; run the rest again on a new executor."
        )


def reason(error: Exception) -> str:
    """An error as the text of a status column."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
