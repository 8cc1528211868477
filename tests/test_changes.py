"""What is kept of an edit, a prompt and a reply."""

import pytest

from kibitzer.sources.events import Call
from kibitzer.sources.patches import as_edit
from kibitzer.sources.trim import prompt_excerpt, reply_excerpt, trim_call

CONTEXT = "".join(f"line {number}\n" for number in range(500))


def change(arguments):
    return trim_call(Call("tool"), arguments, "ok").change


@pytest.mark.parametrize(
    ("arguments", "removed", "added"),
    [
        ({"old_string": CONTEXT + "def a():", "new_string": CONTEXT + "@skip\ndef a():"}, None, "@skip"),
        ({"old_string": "@skip\na\nb", "new_string": "@skip\na\n@skip\nb"}, None, "@skip"),
        ({"old_string": "a\nb\na", "new_string": "b\na"}, "a", None),
        ({"old_string": "a\r\nb\r\n", "new_string": "a\nc\n"}, "b", "c"),
        ({"old_string": "a\nb", "new_string": ""}, "a\nb", None),
        (
            {"edits": [{"old_string": "a\nx", "new_string": "b\nx"}, {"old_string": "c", "new_string": "d"}]},
            "a\nc",
            "b\nd",
        ),
        ({"path": "a.py", "edits": [{"oldText": "a", "newText": "b"}]}, "a", "b"),
        ({"file_path": "a.py", "content": "a\nb"}, None, "a\nb"),
        ({"notebook_path": "a.ipynb", "new_source": "a = 1"}, None, "a = 1"),
        (as_edit("*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-a\n+b\n*** End Patch"), "a", "b"),
        ({"file_path": ".env.example", "content": "PORT=80"}, None, "PORT=80"),
        ({"file_path": "web/.env", "old_string": "A=a", "new_string": "A=b"}, None, None),
    ],
)
def test_the_lines_that_differ_are_kept(arguments, removed, added):
    found = change(arguments)
    assert (found.removed, found.added) == (removed, added)


@pytest.mark.parametrize(("name", "added"), [("DB_PASSWORD", "[redacted]"), ("DB_HOST", "  value: marzipan")])
def test_a_changed_value_is_judged_with_the_name_above_it(name, added):
    old = f"- name: {name}\n  value: "
    assert change({"old_string": old + "quince", "new_string": old + "marzipan"}).added == added


def test_a_large_edit_is_cut_short_but_counted_in_full():
    found = change({"old_string": CONTEXT, "new_string": CONTEXT.upper()})
    assert (found.removed, found.added) == (CONTEXT[:1000] + "…", CONTEXT.upper()[:1000] + "…")
    assert found.lines == 500


def test_a_prompt_keeps_its_start_and_a_reply_its_end():
    assert prompt_excerpt("<ide_selection>a</ide_selection>\n" + CONTEXT) == CONTEXT[:2000] + "…"
    assert reply_excerpt(CONTEXT) == CONTEXT.rstrip()[-1000:]
