"""Everything that can be found wrong with patterns without running them on data."""

from kibitzer.bundle import vocabulary
from kibitzer.engine.bulk import BulkSandbox
from kibitzer.engine.message import check_template
from kibitzer.engine.sandbox import Hit
from kibitzer.engine.setup import Rule, Setup
from kibitzer.engine.watchdog import exit_with
from kibitzer.errors import KibitzerError
from kibitzer.tables import struct_type


def broken_patterns(setup: Setup) -> dict[str, str]:
    """The built-in ones are checked only where the user has set their parameters."""
    broken = dict(setup.broken)
    suspects = [
        each for name, each in setup.patterns.items() if each.layer != "built-in" or name in setup.settings["patterns"]
    ]
    if suspects:
        with BulkSandbox(exit_with) as sandbox:
            for pattern in suspects:
                try:
                    for model in vocabulary("models"):
                        _check(sandbox, setup.rule(pattern, model))
                except KibitzerError as error:
                    broken[pattern.id] = f"{pattern.path}: {error}"
    return broken


def _check(sandbox: BulkSandbox, rule: Rule) -> None:
    pattern, follow = sandbox.compile(rule)
    columns = sandbox.hit_columns(pattern)
    for template in filter(None, (rule.pattern.message, rule.pattern.plain_message)):
        check_template(template, {*columns, *rule.params})
    if follow:
        sandbox.followed(follow, {(0, 0): Hit("null", struct_type(columns))})
