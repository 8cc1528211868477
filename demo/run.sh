#!/bin/sh
# The coach on a bundled session, then queries and a report on simulated ones. Nothing of yours is touched.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
HOME=$(mktemp -d)
KIBITZER_HOME="$HOME/state"
export HOME KIBITZER_HOME
trap 'rm -rf "$HOME"' EXIT
cd "$HOME"

show() {
    printf '\n$ kibitzer %s\n' "$*"
    kibitzer "$@"
}

cp "$checkout/fixtures/demo/session.jsonl" .
show replay session.jsonl

printf '\nSimulating ten weeks of sessions, with some advice withheld...\n'
python "$checkout/demo/simulate.py"
show sql "SELECT suggestion_type, count(*) AS suggested, round(avg(followed::INT), 2) AS follow_rate
  FROM coach_suggestions GROUP BY ALL ORDER BY follow_rate DESC"
mkdir -p "$checkout/.cache"
show report --html "$checkout/.cache/demo.html"
show report
