"""The interactive prompt of `kibitzer sql`. The store is opened for each statement, so it is not held meanwhile."""

import sys
from collections.abc import Callable

import click

from kibitzer.bundle import sql
from kibitzer.cli.output import note
from kibitzer.errors import KibitzerError
from kibitzer.home import Home
from kibitzer.tables import literal

_HELP = "End a statement with a semicolon. .tables lists the tables, .schema TABLE its columns, and .quit leaves."


def sql_prompt(home: Home, run: Callable[[str], None]) -> None:
    if sys.platform == "win32":
        return _loop(run)  # its console keeps its own history
    import readline

    home.prepare()
    home.sql_history.touch(0o600)
    readline.set_history_length(1000)
    if home.sql_history.stat().st_size:
        readline.read_history_file(home.sql_history)
    try:
        return _loop(run)
    finally:
        readline.write_history_file(home.sql_history)


def _loop(run: Callable[[str], None]) -> None:
    note(_HELP)
    statement = ""
    while True:
        try:
            line = input("     ...> " if statement else "kibitzer> ").rstrip()
            command, _, table = line.strip().rstrip(";").partition(" ")
            if statement or not command.startswith("."):
                statement += line + "\n" if statement or line else ""
                if not line.endswith(";"):
                    continue
                run(statement)
            elif command in (".quit", ".exit", ".q"):
                return None
            elif command == ".tables":
                run(f"SELECT DISTINCT table_name, table_comment FROM ({sql('store/describe')}) ORDER BY ALL")
            elif command == ".schema" and table:
                run(
                    f"SELECT column_name, data_type, comment FROM ({sql('store/describe')}) "
                    f"WHERE table_name = {literal(table.strip())}"
                )
            else:
                note(_HELP)
        except KibitzerError as error:
            note(str(error))
        except KeyboardInterrupt:
            click.echo()
        except EOFError:
            return click.echo()
        statement = ""
