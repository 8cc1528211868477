"""The stricter test for what is passed on. It gets raw text here, as it may from history that an old release stored."""

import pytest
import secret_samples as samples
from hypothesis import given
from hypothesis import strategies as st
from secret_samples import assert_no_part_is_left, each_line

from kibitzer.sources.outgoing import is_harmless, masked

ORDINARY_COMMANDS = r"""
    uv run pytest -q tests/test_a.py
    cd web && pnpm run lint
    NODE_ENV=test npm test
    cd sub0 && pytest ./pkg12 src/mod3
    go test ./... -run TestLogin -count=1
    cargo test -p auth-core 2>&1 | tail -20
    PYTHONPATH=src python3 -m pytest tests/test_v2.py::test_token -k login
    CI=1 RUST_LOG=shop=debug make test; echo "EXIT=$?"
    pip install -e '.[dev]' boto3 psycopg2-binary
    pnpm add @types/node@^20 zod@latest
    git clone git@github.com:acme/shop.git
    git show 3f78685 --stat
    mkdir -p build && docker run -p 8080:80 app
    npx jest --passWithNoTests
    GH_TOKEN=$GITHUB_TOKEN gh pr checks 12
    curl -H 'Content-Type: application/json' http://localhost:3000/health
"""
ORDINARY_TEXT = r"""
    ModuleNotFoundError: No module named 'acme'
    src/a.ts(3,4): error TS2345: Argument of type 'string' is not assignable
    /home/ann/shop/db/migrations/20240105120000_add_oauth2_tokens.sql
    C:\Users\ann\shop\src\Base64Encoder.cs
    Fix the login page, then deploy it to staging!
    def (parse|load)_\w+|useGetUserByIdQuery
    请修复登录页面
"""


@pytest.mark.parametrize("command", samples.lines(ORDINARY_COMMANDS))
def test_an_ordinary_command_can_be_repeated(command):
    assert is_harmless(command)


@pytest.mark.parametrize("text", samples.lines(ORDINARY_TEXT))
def test_ordinary_text_stays_readable(text):
    assert masked(text) == text


@pytest.mark.parametrize(("form", "secrets"), each_line([*samples.COMMANDS, *samples.PROMPTS, *samples.FILE_LINES]))
def test_what_storage_removes_is_masked_in_older_history(form, secrets):
    assert_no_part_is_left(lambda secret: masked(form.replace("@@", secret, 1)), secrets)


@pytest.mark.parametrize(
    "form",
    [
        "MAPS=@@ make test",
        "make test maps='@@'",
        "docker run --env=MAPS=@@ app",
        "tool -p @@",
        "tool --unlock-key @@",
        "tool --user ann:@@",
        "curl -H 'X-Shop: @@' localhost",
        "PASSWORD=[redacted]@@ make",
    ],
)
def test_a_value_that_could_be_a_password_is_masked(form):
    assert_no_part_is_left(lambda secret: masked(form.replace("@@", secret)), samples.ANY_PASSWORD)
    assert not is_harmless(form.replace("@@", "marzipan"))


@pytest.mark.parametrize(
    "word",
    [*samples.CHOSEN, *samples.ANY_TOKEN, "83920174", "my.dog.rex2024", "dev123", "P@ssword", "app2031", "admin1"],
)
def test_an_odd_word_is_masked_wherever_it_stands(word):
    assert masked(f"tool {word} now") == "tool [redacted] now"


@pytest.mark.parametrize("command", ["tool login ann marzipan", "TOKEN=[redacted] make test"])
def test_a_command_that_is_not_safe_or_not_whole_is_not_repeated(command):
    assert not is_harmless(command)


@given(
    st.lists(st.sampled_from([*"=:'\"\\ \n@;-$", "A", "-p", "-H", "token", "://", "x1y", "\ud800", "İ"])).map("".join)
)
def test_any_text_can_be_masked(text):
    assert masked(text).encode().decode() == masked(text)
