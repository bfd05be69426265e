"""How long jobs tell their caller what is happening."""


class Reporter:
    """Says nothing. The command line passes a subclass that prints and draws bars."""

    def say(self, message: str) -> None:
        """A line for the user."""

    def progress(self, task: str, done: int, total: int | None, note: str = "") -> None:
        """`done` of `total` units of the named task are finished."""


SILENT = Reporter()
