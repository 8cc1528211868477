"""A tool call cut down to what patterns need: sizes, hashes and bounded, redacted excerpts."""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from itertools import islice, pairwise
from typing import Any, TypeVar
from zlib import crc32

from ahocorasick_rs import BytesAhoCorasick, Implementation

from kibitzer.bundle import vocabulary
from kibitzer.sources.changes import EDIT_KEYS, WHOLE_FILE_KEYS, change_of
from kibitzer.sources.events import Call, Change
from kibitzer.sources.redact import excerpt, tail_excerpt, without
from kibitzer.sources.secrets import files
from kibitzer.sources.secrets.names import Holds, is_secret, names_an_id, what_it_holds
from kibitzer.sources.secrets.programs import READ_A_SECRET
from kibitzer.sources.secrets.words import MARK, is_plain

MAX_COMMAND_CHARS = 8000
MAX_PROMPT_CHARS = 2000
MAX_REPLY_CHARS = 1000
_MAX_PATH_CHARS = 1000
_MAX_VALUE_CHARS = 200
_MAX_ITEMS = (20, 30, 4)  # of a table or list, by its depth
_SCANNED_OUTPUT_CHARS = 3000

PATH_KEYS = ("file_path", "notebook_path", "absolute_path", "path", "relative_path")
_FILE_KEYS = (*PATH_KEYS, "filePath", "filepath", "filename", "file", "target_file")  # as MCP servers name it too
_LABEL_KEYS = ("name", "key", "element", "label", "selector", "field")
_SHORT_ANSWER = re.compile(r"(?i)(?:yes|no|exit|quit|.)?(?>(?:[\x00-\x20]|\[[A-D])*)")
_ID = re.compile(r"[\w-]{0,64}+", re.ASCII)
_HEREDOC = re.compile(r"""(?<!<)<<-? ?\\?(["']?)([A-Za-z_][\w-]{0,40})\1[^\n]{0,2000}+\n""")
_PREAMBLE = re.compile(r"\s*+<(ide_\w+|system[_-]instruction|hook_context)>")

AnyCall = TypeVar("AnyCall", bound=Call)


def trim_call(call: AnyCall, arguments: object, response: str) -> AnyCall:
    """Fill in a call that has its name, id and error flag."""
    given = _as_table(arguments)
    call.tool_input = _trim_table(given, 0)
    call.input_hash = input_hash(given)
    call.response_chars = len(response)
    if response and (call.is_error or "command" in given):
        call.tool_response = _telling_lines(response, call.is_error)
    call.response_hash = _response_hash(response, call.is_error or "fail" in call.tool_response.lower())
    if not EDIT_KEYS.isdisjoint(given):
        call.change = change_of(given)
    if call.change or "text" in given:
        _drop_secret_edit(call, given)
    if call.tool_response and not call.change:
        call.tool_response = without_printed_secrets(call.tool_response, given)
    return call


def without_printed_secrets(output: str, arguments: dict[str, Any]) -> str:
    prints_secrets = files.prints_secrets(str(arguments.get("command"))[:MAX_COMMAND_CHARS])
    return files.without_content(output) if prints_secrets else output


def input_hash(arguments: object) -> int:
    """The model words its description differently each time; that does not make it another call."""
    named = sorted([f"{key}={value}" for key, value in _as_table(arguments).items() if key != "description"])
    return crc32("\0".join(named).encode("utf-8", "replace"))


def _as_table(arguments: object) -> dict[str, Any]:
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def _drop_secret_edit(call: Call, given: dict[str, Any]) -> None:
    """Of an edit to a secret file, or a patch with one among its files, only the paths and the size are kept."""
    patched = given.get("files")
    paths = [*map(given.get, _FILE_KEYS), *(patched if isinstance(patched, list) else ())]
    if any(files.is_secret_file(path) for path in paths if isinstance(path, str)):
        call.tool_input = {key: value for key, value in call.tool_input.items() if key in (*_FILE_KEYS, "files")}
        call.tool_response = call.tool_response.partition("\n")[0]  # the rest of an error quotes the edit
        call.change = call.change and Change(call.change.lines)


def trim_value(value: Any, key: str = "", depth: int = 0) -> Any:
    if isinstance(value, str):
        return _field(key, depth == 1)[1](value)
    if not isinstance(value, (dict, list)):
        return MARK if type(value) is int and what_it_holds(key) is Holds.PASSWORD else value
    if depth >= len(_MAX_ITEMS):
        return "…"
    if isinstance(value, dict):
        return _trim_table(value, depth)
    # In a list of arguments, an option names the item after it.
    items = pairwise(["", *value[: _MAX_ITEMS[depth]]])
    return [trim_value(item, before if _is_option(before) else key, depth + 1) for before, item in items]


def _is_option(item: object) -> bool:
    return isinstance(item, str) and item.startswith("--") and "=" not in item and len(item) < 50


def _trim_table(table: dict[str, Any], depth: int) -> dict[str, Any]:
    if "text" in table or "value" in table:
        table = _without_typed_secret(table)
    trimmed = {}
    for key, value in islice(table.items(), _MAX_ITEMS[depth]):
        kept_key, trim_text = _field(key, depth == 0)
        trimmed[kept_key] = trim_text(value) if type(value) is str else trim_value(value, key, depth + 1)
    return trimmed


@lru_cache(maxsize=1000)
def _field(key: str, is_argument: bool) -> tuple[str, Callable[[str], str]]:
    """A key as it is stored, and what trims the text under it. This is decided once, since import sees it often."""
    return excerpt(key, 100), (is_argument and _ARGUMENT_TRIMMERS.get(key)) or _trimmer_by_name(key)


def _trimmer_by_name(key: str) -> Callable[[str], str]:
    is_variable = key.isupper() and not names_an_id(key)
    if held := what_it_holds(key) or (Holds.KEY if is_variable else Holds.NOTHING):
        return lambda text: MARK if is_secret(held, text) else excerpt(text, _MAX_VALUE_CHARS)
    if names_an_id(key):
        return lambda text: text if _ID.fullmatch(text) else excerpt(text, _MAX_VALUE_CHARS)
    return partial(excerpt, limit=_MAX_VALUE_CHARS)


def _trim_keystrokes(typed: str) -> str:
    """A call that types into a running program does not show whether that program asked for a password."""
    return typed[:_MAX_VALUE_CHARS] if _SHORT_ANSWER.fullmatch(typed) else MARK


def _without_typed_secret(table: dict[str, Any]) -> dict[str, Any]:
    """Text for a field that is labelled as secret, or one odd word for a field with any label or none."""
    held = max(what_it_holds(word) for key in _LABEL_KEYS for word in _label_words(table.get(key)))
    typed = {key: str(table[key])[:_MAX_VALUE_CHARS] for key in table.keys() & {"text", "value"}}
    return table | {key: MARK for key, text in typed.items() if is_secret(held, text) or _is_odd_word(text)}


def _label_words(label: object) -> list[str]:
    """With each pair of neighbours too, for "API key"."""
    words = re.findall(r"\w+", label[:100]) if isinstance(label, str) else []
    return ["", *words, *map("_".join, pairwise(words))]


def _is_odd_word(text: str) -> bool:
    return len(text) >= 6 and " " not in text and "://" not in text and not is_plain(text)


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


def _response_hash(response: str, failed: bool) -> int:
    """Of its first 20,000 characters and its last 2,000."""
    start, end = response[:20_000], response[20_000:][-2000:]
    if failed:
        start, end = _times().sub("", start), _times().sub("", end)
    return crc32(b"\0" + end.encode("utf-8", "replace"), crc32(start.encode("utf-8", "replace")))


def _trim_command(command: str) -> str:
    if "<<" in command:
        command = _with_short_heredocs(command)
    if written := files.written_spans(command[: 2 * MAX_COMMAND_CHARS]):
        command = without(command, written)
    return excerpt(command, MAX_COMMAND_CHARS)


_ARGUMENT_TRIMMERS: dict[str, Callable[[str], str]] = {
    "command": _trim_command,
    "chars": _trim_keystrokes,
    **dict.fromkeys(PATH_KEYS, partial(excerpt, limit=_MAX_PATH_CHARS)),
    **dict.fromkeys(WHOLE_FILE_KEYS, lambda content: f"[{len(content)} characters]"),
}


def _with_short_heredocs(command: str) -> str:
    """Cut here-documents, which are file contents, and keep the commands around them."""
    kept: list[str] = []
    position = 0
    while len(kept) < 150 and (opening := _HEREDOC.search(command, position)):
        closing = re.compile(rf"\n\t*+{opening[2]}\r?(?=\n|$)").search(command, opening.end() - 1)
        body = command[opening.end() : closing.start() + 1 if closing else None]
        line = command[max(opening.start() - 200, 0) : opening.end() - 1].rpartition("\n")[2]
        if files.writes_secret_file(line) or re.search(READ_A_SECRET, line.lower()):
            body = MARK + "\n"
        elif closing and len(body) > _MAX_VALUE_CHARS:
            body = excerpt(body, _MAX_VALUE_CHARS) + "\n"
        kept += [command[position : opening.end()], body, closing[0][1:] if closing else ""]
        position = closing.end() if closing else len(command)
    return "".join(kept) + command[position:]


def _telling_lines(output: str, failed: bool) -> str:
    """The lines that speak of trouble or sum up a run; of a failure, its start and end as well."""
    if failed and len(output) <= 600:
        return excerpt(output, 600)
    scanned = output[-_SCANNED_OUTPUT_CHARS:]
    if failed and len(output) > _SCANNED_OUTPUT_CHARS:
        scanned = output[: min(_SCANNED_OUTPUT_CHARS, len(output) - _SCANNED_OUTPUT_CHARS)] + scanned
    found = _output_cues().find_matches_as_indexes(scanned.encode("ascii", "replace").lower())
    if not (found or failed):
        return ""
    starts = sorted({scanned.rfind("\n", 0, start) + 1 for _, start, _ in found})
    del starts[3:-2]
    lines = [scanned[start : start + 600].partition("\n")[0].strip() for start in starts]
    telling = [excerpt(line, 160) for line in lines]
    return "\n".join([excerpt(output, 160), *telling, tail_excerpt(output, 160)] if failed else telling)


@cache
def _output_cues() -> BytesAhoCorasick:
    cues = vocabulary("outcomes")["output"]["cues"]
    return BytesAhoCorasick([cue.encode("ascii", "replace") for cue in cues], implementation=Implementation.DFA)


@cache
def _times() -> re.Pattern[str]:
    return re.compile(vocabulary("outcomes")["output"]["times"])
