"""A tool call cut down to what patterns need: sizes, hashes and bounded, redacted excerpts."""

import re
from functools import cache
from itertools import islice
from typing import Any, TypeVar
from zlib import crc32

from ahocorasick_rs import AhoCorasick

from kibitzer.bundle import vocabulary
from kibitzer.sources.events import Call, Change
from kibitzer.sources.redact import MARK, excerpt, is_secret_name, redact, speaks_of_a_secret, tail_excerpt, well_formed

MAX_COMMAND_CHARS = 8000
MAX_PROMPT_CHARS = 500
MAX_REPLY_CHARS = 500
_MAX_PATH_CHARS = 1000
_MAX_VALUE_CHARS = 200
_MAX_ITEMS = (20, 30, 4)  # of a table or list, by its depth
_SCANNED_OUTPUT_CHARS = 3000

PATH_KEYS = ("file_path", "notebook_path", "absolute_path", "path", "relative_path")
_FILE_CONTENT_KEYS = frozenset({"content", "contents", "new_source", "file_text"})
_SECRET_FILE = re.compile(r"(?:^|[/\\])(?:\.env[^/\\]*|\.netrc|\.pgpass|id_\w+|credentials|.*\.(?:pem|key))$")
_SHOWS_SECRET_FILE = re.compile(r"\.env\b|\.pgpass|\bprintenv\b")
_SETTING = re.compile(r"(?<=\w=)\S++|(?m:^(?:[^\s:]++:){4}\S++$)")
_LABEL_KEYS = ("name", "key", "element", "label", "selector", "field")
_HEREDOC = re.compile(r"""(?<!<)<<-? ?\\?(["']?)([A-Za-z_]\w{0,40})\1[^\n]{0,2000}+\n""")
_PREAMBLE = re.compile(r"\s*+<(ide_\w+|system[_-]instruction|hook_context)>")
_COMMENT = re.compile(r"\s*+(?:$|//|/\*|\*[ /]|\*$|# |#$|-- )")
_WORD = re.compile(r"(\w+)")

AnyCall = TypeVar("AnyCall", bound=Call)


def trim_call(call: AnyCall, arguments: object, response: str) -> AnyCall:
    """Fill in a call that has its name, id and error flag."""
    given = arguments if isinstance(arguments, dict) else {"input": arguments}
    call.tool_input = trim_value(given)
    # The model words its description anew each time; that does not make it another call.
    call.input_hash = _hash(*sorted(f"{k}={v}" for k, v in given.items() if k != "description"))
    call.response_chars = len(response)
    if call.is_error or "command" in given:
        call.tool_response = _telling_lines(response, call.is_error)
    hashed = [response[:20_000], response[max(len(response) - 2000, 20_000) :]]
    if call.is_error or "fail" in call.tool_response.lower():
        hashed = [_times().sub("", part) for part in hashed]
    call.response_hash = _hash(*hashed)
    if "new_string" in given or "content" in given or "edits" in given:
        call.change = _change(given)
        if _SECRET_FILE.search(str(given.get("file_path"))[-100:]):
            call.tool_input = {"file_path": call.tool_input["file_path"]}
            call.tool_response = call.tool_response.partition("\n")[0]  # the rest of an error quotes the edit
            call.change = Change(call.change.lines)
    elif call.tool_response and _SHOWS_SECRET_FILE.search(str(given.get("command"))[:MAX_COMMAND_CHARS]):
        call.tool_response = _SETTING.sub(MARK, call.tool_response)
    return call


def trim_value(value: Any, key: str = "", depth: int = 0) -> Any:
    if isinstance(value, str):
        if key == "command" and depth == 1:
            return _trim_command(value)
        if key in PATH_KEYS and depth == 1:
            return excerpt(value, _MAX_PATH_CHARS)
        if depth == 1 and key in _FILE_CONTENT_KEYS:
            return f"[{len(value)} characters]"
        return MARK if is_secret_name(key) else excerpt(value, _MAX_VALUE_CHARS)
    if isinstance(value, dict | list) and depth >= len(_MAX_ITEMS):
        return "…"
    if isinstance(value, dict):
        items = islice(_without_labelled_secret(value).items(), _MAX_ITEMS[depth])
        return {_trim_key(name): trim_value(item, name, depth + 1) for name, item in items}
    if isinstance(value, list):
        return [trim_value(item, key, depth + 1) for item in value[: _MAX_ITEMS[depth]]]
    return value


def _without_labelled_secret(table: dict[str, Any]) -> dict[str, Any]:
    """As in `{"element": "Password field", "text": ...}`."""
    held = table.keys() & {"value", "text"}
    if held and any(speaks_of_a_secret(str(table.get(key, ""))) for key in _LABEL_KEYS):
        return table | dict.fromkeys(held, MARK)
    return table


def _trim_key(name: str) -> str:
    return name if len(name) < 20 and name.isidentifier() else excerpt(name, 100)


def prompt_excerpt(prompt: str) -> str:
    """The person's own words, without what an editor or a hook put before them."""
    start = 0
    while (tag := _PREAMBLE.match(prompt, start)) and (end := prompt.find(f"</{tag[1]}>", tag.end())) >= 0:
        start = end + len(tag[1]) + 3
    return excerpt(prompt[start:].lstrip(), MAX_PROMPT_CHARS)


def reply_excerpt(reply: str) -> str:
    return tail_excerpt(reply.rstrip(), MAX_REPLY_CHARS)


def response_text(response: object) -> str:
    """What the model saw, from a string or a list of content blocks."""
    if isinstance(response, list):
        return "\n".join(str(b.get("text", "")) if isinstance(b, dict) else str(b) for b in response)
    return "" if response is None else str(response)


def _hash(*texts: str) -> int:
    return crc32("\0".join(texts).encode(errors="replace"))


def _trim_command(command: str) -> str:
    """Cut here-documents, which are file contents, and keep the commands around them."""
    kept: list[str] = []
    position = 0
    while "<<" in command and len(kept) < 150 and (opening := _HEREDOC.search(command, position)):
        closing = re.compile(rf"(?m)^\t*+{opening[2]}\r?$").search(command, opening.end())
        if not closing:
            break
        body = command[opening.end() : closing.start()]
        if _SECRET_FILE.search(_written_name(command, opening)):
            body = MARK + "\n"
        elif len(body) > _MAX_VALUE_CHARS:
            body = excerpt(body, _MAX_VALUE_CHARS) + "\n"
        kept += [command[position : opening.end()], body, closing[0]]
        position = closing.end()
    return excerpt("".join(kept) + command[position:], MAX_COMMAND_CHARS)


def _written_name(command: str, opening: re.Match[str]) -> str:
    line = command[max(opening.start() - 200, 0) : opening.end()].rstrip("\n").rpartition("\n")[2]
    targets = re.findall(r""">\s?["']?([^\s"'<>]{1,200})""", line)
    return targets[-1] if targets else ""


def _telling_lines(output: str, failed: bool) -> str:
    """The lines that speak of trouble or sum up a run; of a failure, its start and end as well."""
    if failed and len(output) <= 600:
        return excerpt(output, 600)
    scanned = output[-_SCANNED_OUTPUT_CHARS:]
    if failed and len(output) > _SCANNED_OUTPUT_CHARS:
        scanned = output[: min(_SCANNED_OUTPUT_CHARS, len(output) - _SCANNED_OUTPUT_CHARS)] + scanned
    found = _output_cues().find_matches_as_indexes(well_formed(scanned).lower())
    starts = dict.fromkeys(scanned.rfind("\n", 0, start) + 1 for _, start, _ in found)
    lines = [scanned[start : start + 600].partition("\n")[0].strip() for start in starts]
    telling = [excerpt(line, 160) for line in (lines if len(lines) <= 5 else lines[:3] + lines[-2:])]
    return "\n".join([excerpt(output, 160), *telling, tail_excerpt(output, 160)] if failed else telling)


@cache
def _output_cues() -> AhoCorasick:
    return AhoCorasick(vocabulary("outcomes")["output"]["cues"])


@cache
def _times() -> re.Pattern[str]:
    return re.compile(vocabulary("outcomes")["output"]["times"])


def _change(arguments: dict[str, Any]) -> Change:
    edits = arguments.get("edits")
    parts = [edit for edit in edits if isinstance(edit, dict)] if isinstance(edits, list) else [arguments]
    old = "\n".join(str(part.get("old_string", "")) for part in parts)
    new = "\n".join(str(part.get("new_string", part.get("content", ""))) for part in parts)
    if not old:
        return Change(new.count("\n") + 1, added=excerpt(new, 400) or None)
    old_lines, new_lines = old.split("\n"), new.split("\n")
    removed, added = set(old_lines) - set(new_lines), set(new_lines) - set(old_lines)
    only_comments = bool(removed or added) and all(map(_COMMENT.match, removed | added))
    change = Change(0 if only_comments else max(len(removed), len(added), 1))
    change.added = excerpt("\n".join(line for line in new_lines if line in added), 400) or None
    change.removed = excerpt("\n".join(line for line in old_lines if line in removed), 400) or None
    if len(old_lines) == len(new_lines) and len(old) + len(new) < 8000:
        swaps: set[tuple[str, str]] = set()
        for before, after in zip(old_lines, new_lines, strict=True):
            if before != after:
                old_words, new_words = _WORD.split(before), _WORD.split(after)
                swaps.update(pair for pair in zip(old_words, new_words, strict=False) if pair[0] != pair[1])
                if len(swaps) > 1 or len(old_words) != len(new_words):
                    return change
        if swaps and all(name.isidentifier() for name in min(swaps)) and redact(old + "\n" + new) == old + "\n" + new:
            change.renamed_from, change.renamed_to = (well_formed(name[:100]) for name in min(swaps))
    return change
