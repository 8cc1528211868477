"""Everything that can be found wrong with patterns without running them on data."""

from kibitzer.bundle import vocabulary
from kibitzer.errors import KibitzerError
from kibitzer.patterns.bulk import BulkSandbox
from kibitzer.patterns.setup import Setup
from kibitzer.patterns.watchdog import exit_with


def broken_patterns(setup: Setup) -> dict[str, str]:
    """The built-in ones are checked only where the user has set their parameters."""
    broken = dict(setup.broken)
    suspects = [
        each
        for name, each in setup.patterns.items()
        if each.layer != "built-in" or name in setup.settings["patterns"]
    ]
    if suspects:
        with BulkSandbox(exit_with) as sandbox:
            for pattern in suspects:
                try:
                    for model in vocabulary("models"):
                        sandbox.check(setup.rule(pattern, model))
                except KibitzerError as error:
                    broken[pattern.id] = f"{pattern.path}: {error}"
    return broken
