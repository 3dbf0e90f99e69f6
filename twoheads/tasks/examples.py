"""Find tests in text: the examples in a docstring, and the assert statements that a model writes."""

import ast
import re
import warnings

MOST_TESTS = 10
LONGEST_TEST = 12  # Lines.

_ARROW = r"(?:\s*\n\s*|[ \t#]*(?:={1,2}>|-+>|➞|==?|(?:should )?returns?)\s*)"


def parsed(source: str) -> ast.Module | None:
    """None unless it is valid Python. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "source", "exec", dont_inherit=True)
            return ast.parse(source)
    except SyntaxError, ValueError, MemoryError, RecursionError:
        return None


def asserts(text: str) -> tuple[str, ...]:
    """The whole assert statements in a text, whatever stands around them."""
    lines, found = text.split("\n"), dict[str, None]()
    for start, line in enumerate(lines):
        if re.match(r"\s*assert\b", line) and len(found) < MOST_TESTS:
            spans = ("\n".join(lines[start : start + n]).strip() for n in range(1, LONGEST_TEST + 1))
            if statement := next(filter(parsed, spans), None):
                found[statement] = None
    return tuple(found)


def documented(prompt: str, function: str) -> tuple[str, ...]:
    """Examples such as `>>> f(1)` over `2`, or `f(1) => 2`, as assert statements."""
    example = re.compile(
        rf"(?<!def )\b({re.escape(function)}\(.{{0,500}}?\)){_ARROW}(.+?)[.,]?(?:\s+#.*)?$", re.M
    )
    pairs = example.findall(prompt)
    found = [
        f"assert {call} == {value}" for call, value in pairs if _constant(f"{call} == {value}", function)
    ]
    return tuple(found[:MOST_TESTS])


def _constant(source: str, function: str) -> bool:
    """Whether it is Python that names nothing but the function."""
    tree = parsed(f"assert {source}")
    return tree is not None and [n.id for n in ast.walk(tree) if isinstance(n, ast.Name)] == [function]
