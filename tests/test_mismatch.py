import random

import pytest

from kibitzer.sources.workspace.disk import mismatch_of
from kibitzer.sources.workspace.mismatch import describe

SOURCE = """package shop

func Total(items []Item) int {
\tfor _, item := range items {
\t\tsum += item.Price * item.Count
\t\tweight += item.Weight
\t}

\treturn applyDiscount(sum, weight)
}
"""


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        ("\tsum += item.Price * item.Count\n\tweight += item.Weight", "line 6 is indented with 2 tabs, not 1 tab"),
        (
            "        sum += item.Price * item.Count\n        weight += item.Weight",
            "line 5 is indented with 2 tabs, not 8 spaces, and 1 more differ",
        ),
        ("weight += item.Weight \n\t}", "line 6 ends in nothing, not 1 space"),
        ("\t}\n\treturn applyDiscount(sum, weight)", "blank lines or line breaks differ from line 8 on"),
        ("applyDiscount(sum,weight)", "only spacing differs: line 9 reads `return applyDiscount(sum, weight)`"),
        ("\t\tsum += item.Price * item.Amount", "line 5 differs, and reads `sum += item.Price * item.Count`"),
        ("func Sum(items []Item) int {\n\tfor _, item", "line 3 differs, and reads `func Total(items []Item) int {`"),
        ("return applyDiscount(sum, weight)", None),
        ("something that was never in this file", None),
        ("item .", None),
        (" \n", None),
    ],
)  # fmt: skip
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_it_says_how_the_text_differs(old, expected, line_end):
    assert describe(SOURCE.replace("\n", line_end), old) == expected


def test_it_names_a_character_that_cannot_be_seen():
    assert describe("invoice_label = 'net\u00a0total'\n", "invoice_label = 'net total'") == (
        "line 1 has the character U+00A0 at column 21"
    )


def test_it_notices_an_edit_that_has_been_made():
    assert describe(SOURCE, "return sum", "return applyDiscount(sum, weight)") == (
        "the new text is already there, at line 9"
    )


def test_it_quotes_no_secret(tmp_path):
    content = 'database_password = "vK93hq0ZpLw71xTe"\n'
    for name in ("settings.py", ".env"):
        (tmp_path / name).write_text(content)
    edit = {"old_string": 'database_password = ""'}
    assert mismatch_of(edit, str(tmp_path / "settings.py"), None) == "line 1 differs at column 22"
    assert mismatch_of(edit, str(tmp_path / ".env"), None) is None


def test_it_names_the_file_of_a_patch_that_does_not_fit(tmp_path):
    (tmp_path / "a.go").write_text("package shop\n")
    (tmp_path / "b.go").write_text(SOURCE)
    patch = (
        "*** Begin Patch\n*** Update File: a.go\n@@\n-package  shop\n+package store\n"
        "*** Update File: b.go\n@@ func Total\n-\t\tsum += item.Price * item.Amount\n+\t\tsum++\n*** End Patch"
    )
    assert mismatch_of({"command": patch}, str(tmp_path / "a.go"), str(tmp_path)).startswith("b.go line 5 differs")


def test_any_damage_to_the_text_gets_a_short_answer_or_none():
    chance = random.Random(1)
    for _ in range(2000):
        start = chance.randrange(len(SOURCE))
        old = list(SOURCE[start : start + chance.randrange(1, 120)])
        for _ in range(chance.randrange(1, 4)):
            old[chance.randrange(len(old))] = chance.choice(["", " ", "\t", "\n", "\r", "x", "\u00a0"])
        found = describe(SOURCE, "".join(old))
        assert found is None or (len(found) <= 90 and "".join(old).replace("\r\n", "\n") not in SOURCE)
