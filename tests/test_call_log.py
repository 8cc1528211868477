"""A long thread's calls, packed in the runner and handed to the patterns that read them all."""

from machine import read
from test_moments import rule


def test_a_pattern_added_late_sees_its_columns_of_the_oldest_calls(machine):
    rule(machine, "calls", "SELECT count(*) AS n FROM thread_calls()", on="stop", once_per="hit", message="{{ n }}")
    agent = machine.session()
    agent.turn(*(read(f"m{number:03}.py") for number in range(350)))
    assert agent.send("Stop") == {"systemMessage": "[kibitzer] 350"}

    agent.turn(*(read(f"n{number:03}.py") for number in range(230)))
    assert agent.send("Stop") == {"systemMessage": "[kibitzer] 580"}

    query = "SELECT min(file) AS first, count(DISTINCT file) AS n FROM thread_calls()"
    rule(machine, "calls", query, on="stop", once_per="hit", message="{{ first }} {{ n }}")
    agent.turn(read("z.py"))
    assert agent.send("Stop") == {"systemMessage": "[kibitzer] m000.py 581"}
