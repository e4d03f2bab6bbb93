"""The fastcrf command. commands.py has the subcommands."""

INTERRUPTED = 130  # what a shell reports for a program that SIGINT ended
# Imports and batches make many objects and few cycles. Python's 700 spends a tenth of the time.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main(arguments: list[str] | tuple[str, ...] | None = None) -> int:
    """Run the command line, and return its exit status."""
    # Every import is in here: they take most of a short command's time, and Ctrl-C may come then.
    try:
        import atexit
        import gc

        if arguments is None:  # so the process is ours
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
            atexit.register(gc.freeze)  # which spares it the last collections
        from fastcrf.cli.interrupts import ctrl_c_put_off

        with ctrl_c_put_off():
            from fastcrf.cli.commands import run
        return run(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
