"""The figures of docs/precision.md: what the built-in advice puts at stake in Claude Code's sessions.

Each folder that is given holds one folder for each repository, with Claude Code's transcripts under `claude/`.
"""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import recount
from bench import User, print_table

_COST = "SELECT session_id, sum(dollars) AS dollars FROM model_turns WHERE dollars IS NOT NULL GROUP BY ALL"


def _rows(user: User, *arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(user.run(*arguments, "--format", "json").output))


def _shares(at_stake: Counter[Path], cost: Counter[Path], folders: list[Path]) -> list[object]:
    repositories = [each for each in cost if each.parent in folders and cost[each]]
    total = sum(cost[each] for each in repositories)
    median = statistics.median(at_stake[each] / cost[each] for each in repositories)
    share = sum(at_stake[each] for each in repositories) / total
    return [len(repositories), f"${total:,.0f}", f"{share:.1%}", f"{median:.1%}"]


def _by_repository(rows: list[dict[str, Any]], column: str, repositories: dict[str, Path]) -> Counter[Path]:
    sums: Counter[Path] = Counter()
    for row in rows:
        if row["session_id"] in repositories:
            sums[repositories[row["session_id"]]] += row[column] or 0
    return sums


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=lambda name: Path(name).resolve())
    folders = parser.parse_args().folders
    with tempfile.TemporaryDirectory() as name:
        user = User(Path(name))
        user.run("import", *folders)
        sessions, calls, costs = user.count("sessions"), user.count("tool_calls"), _rows(user, "sql", _COST)
        hits, recountable = (_rows(user, "backtest", *names, "--hits") for names in ([], recount.PATTERNS))
    print(f"{sessions:,} sessions, {calls:,} calls, {100 * len(hits) / calls:.2f} suggestions per 100 calls")

    repositories: dict[str, Path] = {}
    raw_cost: Counter[Path] = Counter()
    raw_at_stake: Counter[Path] = Counter()
    for repository in (each for folder in folders for each in sorted(folder.iterdir())):
        for (session_id, agent_id), turns in recount.read_threads(repository / "claude").items():
            repositories[session_id] = repository
            own = [hit for hit in recountable if (hit["session_id"], hit["agent_id"]) == (session_id, agent_id)]
            raw_cost[repository] += sum(turn.dollars for turn in turns)
            raw_at_stake[repository] += recount.at_stake(turns, own)

    cost = _by_repository(costs, "dollars", repositories)
    at_stake, of_three = (_by_repository(rows, "dollars_at_stake", repositories) for rows in (hits, recountable))
    rows = [[folder.name, *_shares(at_stake, cost, [folder])] for folder in folders]
    rows.append(["All", *_shares(at_stake, cost, folders)])
    rows.append([f"All, only {', '.join(recount.PATTERNS)}", *_shares(of_three, cost, folders)])
    rows.append(["The same, counted again", *_shares(raw_at_stake, raw_cost, folders)])
    print_table("At stake", ["", "Repositories", "Cost", "Share", "In the median repository"], rows)

    rows = []
    for pattern, count in Counter(hit["suggestion_type"] for hit in hits).most_common():
        own = [hit for hit in hits if hit["suggestion_type"] == pattern]
        rows.append([pattern, count, f"${_by_repository(own, 'dollars_at_stake', repositories).total():,.0f}"])
    print_table("By pattern", ["Pattern", "Suggestions, on any host", "At stake"], rows)


if __name__ == "__main__":
    main()
