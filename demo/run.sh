#!/bin/sh
# An audit, a line of advice and a report, on simulated sessions. Nothing of yours is read or changed.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
HOME=$(mktemp -d)
KIBITZER_HOME="$HOME/state"
export HOME KIBITZER_HOME
trap 'rm -rf "$HOME"' EXIT
trap 'exit 130' INT TERM
cd "$HOME"

show() {
    printf '\n$ kibitzer %s\n' "$*"
    kibitzer "$@"
}

printf 'Simulating ten weeks of sessions. The agents are dice, so no figure below says anything of real ones.\n'
python "$checkout/demo/simulate.py"
show audit --no-import

cp "$checkout/fixtures/demo/session.jsonl" .
show replay session.jsonl

show report
mkdir -p "$checkout/.cache"
show report --html "$checkout/.cache/demo.html"
