"""Formulas of tags, for derived inputs and the unit-down condition. They are never run as code."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softsense.errors import DataError, SettingsError
from softsense.names import fold

MAX_LENGTH = 5000
MAX_DEPTH = 150

_Columns = Mapping[str, NDArray[Any]]
_Term = Callable[[_Columns], Any]

_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*")
    | `(?P<quoted>[^`]+)`
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)(?![\w.])
    | (?P<word>\w[\w.]*)(?P<call>\s*\()?
    | (?P<sign>[-+*/<>=!(),])
    | (?P<other>\S)""",
    re.VERBOSE,
)
_HINTS = (
    "Use + - * / **, < <= > >= == !=, and, or, not, and log, log10, exp, sqrt, abs, min, max. "
    "Put text in quotes, and a tag with spaces or signs in its name in `backticks`."
)


def _strict(operation: Callable[..., Any]) -> Callable[..., Any]:
    """`operation`, but undefined wherever an operand is. To NumPy, NaN < 1 is false and 1 ** NaN is 1."""
    return lambda a, b: np.where(np.isnan(a + b), np.nan, operation(a, b))


def _not(a: Any) -> Any:
    return 1 - np.abs(np.sign(a))


def _and(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0.0, np.abs(np.sign(a) * np.sign(b)))


def _finite(a: Any) -> Any:
    return np.where(np.isinf(a), np.nan, a)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: lambda a, b: _finite(a / b),
    ast.Pow: _strict(lambda a, b: _finite(a**b)),
    ast.Lt: _strict(np.less),
    ast.LtE: _strict(np.less_equal),
    ast.Gt: _strict(np.greater),
    ast.GtE: _strict(np.greater_equal),
    ast.Eq: _strict(np.equal),
    ast.NotEq: _strict(np.not_equal),
    ast.Not: _not,
    ast.And: _and,
    ast.Or: lambda a, b: _not(_and(_not(a), _not(b))),
}
_OF_ONE: dict[str, Callable[..., Any]] = {
    "log": lambda a: _finite(np.log(a)),
    "log10": lambda a: _finite(np.log10(a)),
    "exp": lambda a: _finite(np.exp(a)),
    "sqrt": np.sqrt,
    "abs": np.abs,
}
_OF_MANY: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}


class Formula:
    """A formula such as `FC101 / FC102`, or a condition such as `FC101 < 5 or state == 'Stopped'`.

    Calling it with a column per name gives floats: NaN where it is undefined or an operand is missing, and
    1 or 0 for a condition. `and` and `or` need only the operands that settle them. Text ignores letter case.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise SettingsError(f"A formula may have {MAX_LENGTH} characters, and one has {len(text)}.")
        self.text = text
        self._tags: dict[str, str] = {}
        self._text_tags: dict[str, None] = {}
        try:
            tree = ast.parse(_TOKEN.sub(self._to_python, " ".join(text.splitlines())).strip(), mode="eval")
        except (SyntaxError, RecursionError, MemoryError):
            raise self._fault("it is incomplete, or a sign is out of place") from None
        self._term = self._build(tree.body, 0)
        self.names = tuple(dict.fromkeys(self._tags.values()))
        self.text_names = tuple(self._text_tags)
        if not self.names:
            raise self._fault("it names no tag")

    def __call__(self, columns: _Columns) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):
            return np.asarray(_finite(self._term(columns)), dtype=np.float64)

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def __reduce__(self) -> tuple[type["Formula"], tuple[str]]:
        return Formula, (self.text,)

    def _fault(self, why: str) -> SettingsError:
        return SettingsError(f"Cannot read the formula {self.text!r}: {why}. {_HINTS}")

    def _to_python(self, token: re.Match[str]) -> str:
        """Python parses the grammar, but sees no tag's name: it would refuse `10FC1.PV`, and alter `µ`."""
        if token["other"]:
            raise self._fault(f"{token['other']!r} has no meaning here")
        if token["sign"]:
            return token["sign"]
        if token["text"]:
            return f" {token['text'][1:-1]!r} "
        if token["number"]:
            return f" {min(float(token['number']), 1e308)!r} "
        word = (token["word"] or "").lower()
        if word in ("and", "or", "not") or (token["call"] and word in _OF_ONE | _OF_MANY):
            return f" {word}{token['call'] or ' '}"
        if token["call"]:
            raise self._fault(f"there is no function {token['word']!r}")
        key = f"tag{len(self._tags)}"
        self._tags[key] = token["quoted"] or token["word"]
        return f" {key} "

    def _build(self, node: ast.expr, depth: int) -> _Term:
        if depth > MAX_DEPTH:
            raise self._fault(f"it is more than {MAX_DEPTH} steps deep")

        def build(*nodes: ast.expr) -> list[_Term]:
            return [self._build(each, depth + 1) for each in nodes]

        match node:
            case ast.Constant(float(number)):
                constant = np.float64(number)
                return lambda _: constant
            case ast.Name(key):
                return lambda columns: self._numbers(columns, self._tags[key])
            case ast.UnaryOp(op, operand):
                return _apply(_OPERATORS[type(op)], *build(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _fold(_OPERATORS[type(op)], build(left, right))
            case ast.BoolOp(op, operands):
                return _fold(_OPERATORS[type(op)], build(*operands))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]) if pair := _text_test(
                left, right
            ):
                return self._match_text(self._tags[pair[0]], pair[1], isinstance(op, ast.Eq))
            case ast.Compare(left, ops, rest):
                terms = build(left, *rest)
                return _fold(
                    _and, [_fold(_OPERATORS[type(op)], terms[i : i + 2]) for i, op in enumerate(ops)]
                )
            case ast.Call(ast.Name(name), [operand], []) if name in _OF_ONE:
                return _apply(_OF_ONE[name], *build(operand))
            case ast.Call(ast.Name(name), [_, _, *_] as operands, []) if name in _OF_MANY:
                return _fold(_OF_MANY[name], build(*operands))
            case ast.Call(ast.Name(name)) if name not in self._tags:
                raise self._fault(f"{name} takes {'one value' if name in _OF_ONE else 'two values or more'}")
            case ast.Constant(str()):
                raise self._fault("text can only be compared with a tag, by == or !=")
        raise self._fault("a sign is out of place")

    def _numbers(self, columns: _Columns, tag: str) -> NDArray[np.float64]:
        try:
            return np.asarray(columns[tag], dtype=np.float64)
        except ValueError:
            raise DataError(
                f"The formula {self.text!r} uses {tag!r} as a number, but it holds text. "
                "Compare it with text in quotes, as in state == 'Stopped'."
            ) from None

    def _match_text(self, tag: str, text: str, equal: bool) -> _Term:
        self._text_tags[tag] = None

        def term(columns: _Columns) -> NDArray[np.float64]:
            cells = np.asarray(columns[tag], dtype=object).tolist()
            truth = {
                cell: (fold(cell) == fold(text)) == equal for cell in set(cells) if isinstance(cell, str)
            }
            return np.array([truth.get(cell, np.nan) for cell in cells], dtype=np.float64)

        return term


def _text_test(left: ast.expr, right: ast.expr) -> tuple[str, str] | None:
    match left, right:
        case (ast.Name(key), ast.Constant(str(text))) | (ast.Constant(str(text)), ast.Name(key)):
            return key, text
    return None


def _apply(operation: Callable[..., Any], term: _Term) -> _Term:
    return lambda columns: operation(term(columns))


def _fold(operation: Callable[..., Any], terms: list[_Term]) -> _Term:
    return lambda columns: reduce(operation, [term(columns) for term in terms])
