"""Writing C: constants and functions, each defined once. In all texts, `$` stands for the model's name and `_`."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

LONGEST_LITERAL = 4095  # that a C99 compiler must take
_PLAIN = frozenset(range(32, 127)) - set(b'"\\?$@*')  # of which none can end a string or a comment, or start a trigraph


def number(value: Any, dtype: Any = np.float64) -> str:
    """The shortest literal that gives these bits."""
    with np.errstate(over="ignore"):
        value = np.dtype(dtype).type(value)
    if np.isfinite(value):
        return str(value) + "f" * (value.dtype == np.float32)
    return "NAN" if np.isnan(value) else "-" * bool(value < 0) + "INFINITY"


def plus(count: int) -> str:
    return f" + {count}" * bool(count)


def block(*lines: str) -> str:
    """In braces."""
    return "{\n" + textwrap.indent("\n".join(filter(None, lines)), "    ") + "\n}"


def loop(index: str, count: Any, *lines: str) -> str:
    head = f"for (int {index} = 0; {index} < {count}; {index}++)"
    is_short = len(lines) == 1 and "\n" not in lines[0] and not lines[0].startswith("for")
    return f"{head} {lines[0] if is_short else block(*lines)}"


class Program:
    """`real` is the dtype that layers compute in, and `$real` its name in C."""

    def __init__(self, real: np.dtype) -> None:
        self.real, self.parts, self._names = real, list[str](), dict[tuple[str, str], str]()

    def define(self, hint: str, text: str) -> str:
        """Add a definition in which `@` stands for its name, unless it is there already. Returns that name."""
        if (hint, text) not in self._names:
            n_alike = sum(other == hint for other, _ in self._names)
            name = self._names[hint, text] = f"${hint}{n_alike + 1 if n_alike else ''}"
            self.parts.append(text.replace("@", name))
        return self._names[hint, text]

    def function(self, hint: str, returns: str, parameters: str, *lines: str) -> str:
        return self.define(hint, f"static inline {returns} @({parameters})\n{block(*lines)}")

    def listing(self, hint: str, kind: str, entries: Iterable[str], per_line: int = 8) -> str:
        entries = list(entries)
        lines = (", ".join(entries[start : start + per_line]) + "," for start in range(0, len(entries), per_line))
        return self.define(hint, f"static const {kind} @[{len(entries)}] = {block(*lines)};")

    def array(self, hint: str, values: Any, kind: str = "$real") -> str:
        """A flat one, of `$real`, `double` or `int`."""
        dtype = self.real if kind == "$real" else np.float64
        entries = np.ravel(values).tolist()
        return self.listing(hint, kind, map(str, entries) if kind == "int" else (number(x, dtype) for x in entries))

    def string(self, text: str) -> str:
        """Its UTF-8, whatever it holds."""
        data = text.encode(errors="backslashreplace")
        if len(data) >= LONGEST_LITERAL:
            return self.listing("text", "char", (f"'\\{byte:o}'" for byte in (*data, 0)))
        return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'

    def strings(self, hint: str, texts: Iterable[str]) -> str:
        return self.listing(hint, "char *const", map(self.string, texts), 4)

    def math(self, name: str) -> str:
        """The function of `math.h` for `real`."""
        return name + "f" * (self.real == np.float32)
