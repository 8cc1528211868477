"""A shell command line taken apart into its simple commands."""

from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_PARSER = Parser(Language(tree_sitter_bash.language()))
# The grammar's C scanner can crash on a character past ASCII. To a shell those are all letters, so it is shown letters.
_AS_ASCII = bytes(range(128)) + b"x" * 128
_MAX_COMMANDS = 100
_LEAVES = frozenset({"word", "number", "raw_string", "comment", "heredoc_body", "function_definition"})
_ENDS_IN_A_COMMAND = frozenset({"list", "pipeline", "negated_command"})


@dataclass(slots=True)
class SimpleCommand:
    words: list[str]  # without quotes and leading assignments
    text: str  # as written, without redirections
    after_pipe: bool = False
    piped: bool = False
    writes: list[str] = field(default_factory=list)


def simple_commands(line: str) -> list[SimpleCommand]:
    """Every command that the line would run, in the order written."""
    source = line.encode(errors="replace")
    found: dict[int, SimpleCommand] = {}
    redirections: list[Node] = []
    pipes: list[Node] = []
    pending = [_PARSER.parse(source.translate(_AS_ASCII)).root_node]
    while pending and len(found) < _MAX_COMMANDS:
        node = pending.pop()
        kind = node.type
        children = node.named_children
        if kind == "command":
            found[node.start_byte] = _command(node, children, source)
            if b"$(" not in (text := source[node.start_byte : node.end_byte]) and b"`" not in text:
                continue
        elif kind == "redirected_statement":
            redirections.append(node)
        elif kind == "pipeline":
            pipes.append(node)
        pending += [child for child in reversed(children) if child.type not in _LEAVES]

    for pipe in pipes:
        stages = [found.get(_last_command(stage).start_byte) for stage in pipe.named_children]
        for index, stage in enumerate(stages):
            if stage:
                stage.piped = True
                stage.after_pipe |= index > 0 or len(stages) == 1  # one stage: fed by a here-document
    for statement in redirections:
        if command := found.get(_last_command(statement).start_byte):
            command.writes += _written_files(statement, source)
    return [command for command in found.values() if command.words]


def _command(node: Node, children: list[Node], source: bytes) -> SimpleCommand:
    words = [
        _unquoted(child, source)
        for child in children
        if child.type not in ("variable_assignment", "file_redirect", "herestring_redirect")
    ]
    return SimpleCommand([word for word in words if word], _text(node, source))


def _text(node: Node, source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def _unquoted(node: Node, source: bytes) -> str:
    kind = node.type
    if kind == "concatenation" or kind == "command_name":
        return "".join(_unquoted(child, source) for child in node.children)
    text = _text(node, source)
    return text[1:-1] if kind == "string" or kind == "raw_string" else text.replace("\\ ", " ")


def _last_command(node: Node) -> Node:
    """The grammar hangs a redirection or pipe on the whole list before it; the shell means its last command."""
    while node.named_child_count:
        if node.type == "redirected_statement":
            node = node.named_children[0]
        elif node.type in _ENDS_IN_A_COMMAND:
            node = node.named_children[-1]
        else:
            break
    return node


def _written_files(statement: Node, source: bytes) -> list[str]:
    redirects = statement.children_by_field_name("redirect")
    redirects += [inner for outer in redirects for inner in outer.children_by_field_name("redirect")]
    return [
        _unquoted(target, source)
        for redirect in redirects
        if redirect.children[0].type in (">", ">>", ">|") and (target := redirect.child_by_field_name("destination"))
    ]
