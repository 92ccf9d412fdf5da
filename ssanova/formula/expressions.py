"""Arithmetic on columns, such as ``log(x + 1)``.

Expressions are interpreted node by node and never handed to ``eval``, so a formula can call
only the functions listed here and those that the user passes in ``context``.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

from ssanova.archive import archived
from ssanova.errors import FormulaError, SSANOVAError, unknown
from ssanova.formula.tokens import Token, spell, tokenise

MOST_TOKENS = 400
MOST_DF = 100  # of a transform that makes several columns, and its degree

_ELEMENTARY = """abs absolute sign sqrt cbrt square power exp exp2 expm1 log log2 log10 log1p
    sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh hypot
    deg2rad rad2deg floor ceil round minimum maximum clip where mod reciprocal"""
_EXPANSIONS = ("poly", "bs", "cr", "cs", "cc")
_STATEFUL = ("center", "scale", "standardize", *_EXPANSIONS)
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{pre + name: getattr(np, name) for name in _ELEMENTARY.split() for pre in ("", "np.")},
    **{name: TRANSFORMS[name] for name in (*_STATEFUL, "exp10")},
    "I": lambda value: value,
    "c": lambda *values: values,
}
_CONSTANTS = {"pi": np.pi, "np.pi": np.pi, "np.e": np.e}
_LITERALS = {"True": "True", "TRUE": "True", "False": "False", "FALSE": "False", "None": "None"}
# As in R, ^ is a power, and & and | bind less tightly than comparisons.
_SPELLINGS = {**_LITERALS, "^": "**", "&": "and", "|": "or"}
_LOGIC = re.compile(r"""(`[^`]*`|"[^"]*"|'[^']*')|(?<= )(and|or)(?= )""")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: np.logical_not,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


@archived
@dataclass(frozen=True)
class Expression:
    """A column, a constant or arithmetic on them.

    Attributes
    ----------
    text : str
        The canonical spelling, which identifies the expression.
    names : tuple of str
        The columns and context values that it reads.
    """

    text: str
    names: tuple[str, ...] = field(compare=False)
    tree: ast.expr = field(compare=False, repr=False)

    _saved = ("text",)

    def _restore(self) -> None:
        vars(self).update(vars(self.of_text(self.text)))

    @classmethod
    def of_column(cls, name: str) -> Expression:
        """Refer to one column."""
        return cls(text := spell(name), (name,), ast.Name(text))

    @staticmethod
    def of_text(text: str) -> Expression:
        """Parse an expression."""
        return parse_expression(tokenise(text))

    @property
    def elements(self) -> list[Expression]:
        """The items of a list such as ``c(5, 8)``, or else the expression itself."""
        tree = self.tree
        listed = isinstance(tree, ast.Call) and ast.unparse(tree.func) == "c"
        items = getattr(tree, "args" if listed else "elts", None)
        return [self.of_text(ast.unparse(item)) for item in items] if items else [self]

    @property
    def dividends(self) -> list[Expression]:
        """The parts of ``a / b / c``, or else the expression itself."""
        tree = self.tree
        if not (isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Div)):
            return [self]
        left, right = (self.of_text(ast.unparse(side)) for side in (tree.left, tree.right))
        return [*left.dividends, right]

    @property
    def column(self) -> str | None:
        """The name that the expression consists of, if it is nothing more."""
        return self.names[0] if isinstance(self.tree, ast.Name) else None

    def evaluate(
        self, columns: Mapping[str, Any], context: Mapping[str, Any], state: dict[str, Any]
    ) -> Any:
        """Compute the value. Transforms such as ``center`` learn into `state`, or replay it."""
        try:
            with np.errstate(all="ignore"):
                return _Interpreter(columns, context, state).visit(self.tree)
        except SSANOVAError:
            raise
        except Exception as error:
            raise FormulaError(f"Cannot compute {self.text}: {error}") from None


def parse_expression(tokens: list[Token]) -> Expression:
    """Read tokens as arithmetic, with ``^`` as a power."""
    if (
        len(tokens) == 1
        and tokens[0].kind in ("name", "quoted")
        and tokens[0].text not in _LITERALS
    ):
        return Expression.of_column(tokens[0].name)
    if len(tokens) > MOST_TOKENS:
        raise FormulaError(f"An expression has {len(tokens):,} parts; the limit is {MOST_TOKENS}.")
    # Placeholders carry names such as time.t and class through Python's parser.
    words, originals, names = [], {}, dict[str, None]()
    for token, following in zip(tokens, [*(t.text for t in tokens[1:]), ""], strict=False):
        if token.kind not in ("name", "quoted") or token.text in _LITERALS or following == "=":
            words.append(_SPELLINGS.get(token.text, token.text))
            continue
        words.append(f"_{len(words)}")
        originals[words[-1]] = spell(token.name)
        if following != "(":
            names[token.name] = None
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except SyntaxError, ValueError:
        raise FormulaError(f"Cannot read {' '.join(t.text for t in tokens)!r}.") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = originals.get(node.id, node.id)
    text = _LOGIC.sub(lambda word: word[1] or {"and": "&", "or": "|"}[word[2]], ast.unparse(tree))
    return Expression(text, tuple(names), tree)


def is_constant(name: str, context: Mapping[str, Any]) -> bool:
    """Tell whether a name has a value that does not come from the table."""
    return name in context or name in _CONSTANTS


@dataclass
class _Interpreter(ast.NodeVisitor):
    columns: Mapping[str, Any]
    context: Mapping[str, Any]
    state: dict[str, Any]

    def generic_visit(self, node: ast.AST) -> Any:
        raise FormulaError(
            f"A formula cannot contain {ast.unparse(node)}. Compute it as a column first."
        )

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        name = node.id.strip("`")
        for source in (self.columns, self.context, _CONSTANTS):
            if name in source:
                return source[name]
        raise FormulaError(f"{name!r} has no value. Quote it, or pass it in context=.")

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> Any:
        return tuple(self.visit(element) for element in node.elts)

    visit_List = visit_Tuple

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return _OPERATORS[type(node.op)](self.visit(node.operand))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return _OPERATORS[type(node.op)](self._operand(node.left), self._operand(node.right))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return reduce(_OPERATORS[type(node.op)], map(self.visit, node.values))

    def _operand(self, node: ast.expr) -> Any:
        # In floats, 9**9**9 overflows at once, and True + True is 2.
        value = self.visit(node)
        if isinstance(value, str | tuple):
            raise FormulaError(f"Cannot do arithmetic on {value!r}.")
        whole = isinstance(value, int) or (isinstance(value, np.ndarray) and value.dtype == bool)
        return np.float64(value) if whole else value

    def visit_Compare(self, node: ast.Compare) -> Any:
        sides = [self.visit(side) for side in (node.left, *node.comparators)]
        tests = zip(node.ops, sides, sides[1:], strict=False)
        return np.logical_and.reduce([_OPERATORS[type(op)](a, b) for op, a, b in tests])

    def visit_Call(self, node: ast.Call) -> Any:
        name = ast.unparse(node.func)
        function = self.context.get(name)
        if not callable(function):
            function = FUNCTIONS.get(name)
        if function is None:
            raise FormulaError(
                unknown("function", name, [*self.context, *FUNCTIONS])
                + " Your own functions go in context=."
            )
        arguments = [self.visit(argument) for argument in node.args]
        options = {str(option.arg): self.visit(option.value) for option in node.keywords}
        if isinstance(function, np.ufunc) and (options or len(arguments) != function.nin):
            # NumPy would take a further argument as the array to overwrite.
            raise FormulaError(
                f"{name}() takes {function.nin} argument(s), in {ast.unparse(node)}."
            )
        if getattr(function, "__is_stateful_transform__", False):
            sizes = [*arguments[1:2], options.get("df"), options.get("degree")]
            if name in _EXPANSIONS and any(isinstance(n, int) and n > MOST_DF for n in sizes):
                raise FormulaError(f"{ast.unparse(node)} passes the limit of {MOST_DF}. Use s().")
            options["_state"] = self.state.setdefault(ast.unparse(node), {})
        return function(*arguments, **options)
