"""Enumerate the mutants of the reference: each changes one expression of one function."""

import ast
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mult],
    ast.Mod: [ast.Add],
    ast.Pow: [ast.Mult],
    ast.RShift: [ast.LShift],
    ast.BitXor: [ast.BitOr],
    ast.BitAnd: [ast.BitOr],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.GtE],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.LtE],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}
NAME_PAIRS = [
    *(("min", "max"), ("minimum", "maximum"), ("any", "all"), ("zeros", "ones")),
    *(("count", "weight"), ("sum_at_risk", "sum_events"), ("LEFT", "RIGHT")),
]
NAMES = {**dict(NAME_PAIRS), **{b: a for a, b in NAME_PAIRS}, "case_weight": "weight"}


@dataclass(frozen=True)
class Mutant:
    """`function` is the qualified name, and `lines` those of the changed expression."""

    path: Path
    function: str
    lines: range
    description: str
    tree: ast.Module
    original: ast.AST
    replacement: ast.AST

    @property
    def id(self) -> str:
        return f"{self.path.stem}.{self.function}: {self.description}"

    def compile_function(self) -> CodeType:
        tree = deepcopy(self.tree, {id(self.original): self.replacement})
        stack = [compile(ast.fix_missing_locations(tree), self.path, "exec")]
        while (code := stack.pop()).co_qualname != self.function:
            stack += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        return code


def enumerate_mutants(path: Path) -> Iterator[Mutant]:
    tree = ast.parse(path.read_text(encoding="utf-8"))
    classes = [(f"{node.name}.", node) for node in tree.body if isinstance(node, ast.ClassDef)]
    for prefix, scope in [("", tree), *classes]:
        for function in (node for node in scope.body if isinstance(node, ast.FunctionDef)):
            occurrences = Counter()
            for node, parent in _walk(function.body, function):
                for replacement in _create_replacements(node):
                    is_atom = isinstance(node, ast.Constant | ast.Name)
                    context = f" in {_format_node(parent)}" if is_atom else ""
                    text = f"{_format_node(node)} -> {_format_node(replacement)}{context}"
                    occurrences[text] += 1
                    text += f" #{occurrences[text]}" * (occurrences[text] > 1)
                    lines = range(node.lineno, node.end_lineno + 1)
                    yield Mutant(path, prefix + function.name, lines, text, tree, node, replacement)


def _format_node(node):
    return ast.unparse(node).partition("\n")[0]


def _walk(nodes, parent):
    """Yield each node with its parent, other than those of annotations and error messages."""
    for node in nodes:
        if isinstance(node, ast.Raise | ast.ExceptHandler | ast.arguments):
            continue
        yield node, parent
        annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
        yield from _walk([n for n in ast.iter_child_nodes(node) if n not in annotations], node)


def _create_replacements(node):
    def change(**fields):
        return ast.copy_location(type(node)(**dict(ast.iter_fields(node)) | fields), node)

    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op):
            yield from (change(op=other()) for other in OPERATORS.get(type(op), ()))
        case ast.Compare(ops=[op]):
            yield from (change(ops=[other()]) for other in OPERATORS.get(type(op), ()))
        case ast.UnaryOp(operand=operand) | ast.Call(func=ast.Name("abs"), args=[operand]):
            yield operand
        case ast.Constant(value=bool(value)):
            yield change(value=not value)
        case ast.Constant(value=int(value) | float(value)):
            yield from (change(value=value + step) for step in (1, -1))
        case ast.Constant(value="right"):
            yield change(value="left")
        case ast.Attribute(attr=name) if name in NAMES:
            yield change(attr=NAMES[name])
        case ast.Name(id="min" | "max" as name):
            yield change(id=NAMES[name])
        case ast.Break():
            yield ast.Pass()
    match node:  # Omit a term or a factor.
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Div()):
            yield left
        case ast.BinOp(left=left, op=ast.Mult() | ast.BitAnd(), right=right):
            yield from (left, right)
        case ast.BoolOp(values=values):
            yield from values
        case ast.AugAssign():
            yield ast.Pass()
