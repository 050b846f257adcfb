"""Works out an argument that is plain arithmetic, so that a calculator's answer can be checked."""

import ast
import operator
import re
from collections.abc import Callable

_PLAIN = re.compile(r"[\d.+\-*/() ]{3,300}")
_OPERATIONS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def worked_out(text: str) -> float | None:
    """The value of an expression of numbers, brackets and the four operations. Anything else gives None."""
    if not _PLAIN.fullmatch(text) or re.search(r"[\d.)] *\(", text):
        return None
    try:
        expression = ast.parse(text.strip(), mode="eval").body
        return _value(expression) if isinstance(expression, ast.BinOp) else None
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        return None


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=ast.USub()):
            return -_value(node.operand)
        case ast.BinOp() if type(node.op) in _OPERATIONS:
            return _OPERATIONS[type(node.op)](_value(node.left), _value(node.right))
    raise ValueError("not plain arithmetic")
