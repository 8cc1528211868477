"""forget."""

from datetime import datetime

import click

from kibitzer.cli.options import When
from kibitzer.cli.output import counted, note, printable
from kibitzer.home import Home
from kibitzer.store.forget import forget_sessions
from kibitzer.store.forget_plan import Plan, plan_forgetting
from kibitzer.store.scope import Scope
from kibitzer.store.scratch import scratch_folder


@click.command()
@click.option("--session", help="This session; the start of its id is enough.")
@click.option("--project", help="Every session that worked in this project: its folder, or its name.")
@click.option(
    "--older-than", "--before", "before", type=When(), help="Sessions that ended before this age (90d) or date."
)
@click.option("--all", "everything", is_flag=True, help="Every session so far.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def forget(
    session: str | None, project: str | None, before: datetime | None, everything: bool, dry_run: bool, yes: bool
) -> None:
    """Remove sessions for good. A later import does not bring them back."""
    # An unset shell variable must not mean all.
    if any(text is not None and not text.strip() for text in (session, project)) or not (
        session or project or before or everything
    ):
        raise click.UsageError("say what to forget: --session, --project, --older-than or --all")
    if everything and (session or project or before):
        raise click.UsageError("--all goes with no other choice of sessions")
    home, scope = Home.locate(), Scope(project, session=session)
    if dry_run:
        plan = plan_forgetting(home, scope, before, note)
        return click.echo(f"Would forget {_size(plan)}.{_projects(plan)}")
    with scratch_folder(home, note) as scratch:
        plan = plan_forgetting(home, scope, before, note)
        if not yes:
            try:
                click.confirm(f"This forgets {_size(plan)}.{_projects(plan)}\nFor good?", abort=True, err=True)
            except click.Abort:
                raise click.ClickException("nothing was forgotten. In a script, add --yes") from None
        forget_sessions(home, plan, scratch)
    click.echo(f"Forgot {_size(plan)}.{_projects(plan)}")
    return click.echo("The hosts' own transcripts, exports and saved pages are not touched.")


def _size(plan: Plan) -> str:
    return f"{counted(len(plan.session_ids), 'session')} with {counted(plan.calls, 'call')}"


def _projects(plan: Plan) -> str:
    lines = dict.fromkeys(plan.named_projects or (), "no stored session started here")
    lines |= {project: counted(sessions, "session") for project, sessions in plan.sessions_by_project.most_common()}
    return printable("".join(f"\n  {project}: {sessions}" for project, sessions in lines.items()))
