"""Finding a text among a column's categories in C, whatever its spacing and, where the encoder ignores that, case."""

import string
from collections.abc import Sequence

from fastperc.encoding.cells import Label
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.rules import CategoryRule
from fastperc.encoding.vocabulary import INVISIBLE, fold
from fastperc.serving.c.program import Program, block
from fastperc.serving.columns import SPACES, used_columns

_PLAINLY = str.maketrans(string.ascii_uppercase, string.ascii_lowercase, INVISIBLE)
_STARTS = """for (int number = 0; number < count; number++) {
    int size = 0;
    while (signs[number][size] && signs[number][size] == text[size]) size++;
    if (!signs[number][size]) return size;
}
return 0;"""
_FIND = """char plain[{room}];
int size = 0, end = 0, low = 0, high = count;
while (*text) {{
    const int is_usual = *text > ' ' && *text <= '~';
    const int space = is_usual ? 0 : {starts}(text, {spaces}, {n_spaces});
    const int unseen = is_usual || !folds ? 0 : {starts}(text, {unseen}, {n_unseen});
    if (unseen || (space && (folds || !size))) {{
        if (space && size && size == end && size < {room} - 1) plain[size++] = ' ';
        text += space + unseen;
        continue;
    }}
    for (int left = space ? space : 1; left; left--, text++) {{
        if (size < {room} - 1) plain[size++] = folds && *text >= 'A' && *text <= 'Z' ? (char)(*text + 32) : *text;
        else if (!space) return -1;
    }}
    if (!space) end = size;
}}
plain[end - (folds && end > 1 && plain[end - 1] == '.')] = 0;
while (low < high) {{
    const int middle = (low + high) / 2;
    const unsigned char *own = (const unsigned char *)plain, *other = (const unsigned char *)spellings[middle];
    while (*own && *own == *other) own++, other++;
    if (*own == *other) return middle;
    if (*own < *other) high = middle; else low = middle + 1;
}}
return -1;"""


def _spellings(labels: Sequence[Label], folds: bool) -> dict[str, int]:
    """What `_FIND` makes of each label, and beyond ASCII of its usual cases, with its position. Sorted by bytes."""
    found: dict[str, int] = {}
    for position, text in enumerate(map(str, labels)):
        cases = (text, fold(text), text.lower(), text.upper(), text.title(), text.capitalize()) if folds else (text,)
        for each in cases:
            plain = " ".join(each.translate(_PLAINLY).split()) if folds else each
            found.setdefault(plain.removesuffix(".") or plain if folds else plain, position)
    return dict(sorted(found.items(), key=lambda pair: pair[0].encode(errors="backslashreplace")))


def category_cases(program: Program, encoder: RecordEncoder) -> str:
    """The body of `<name>_category(column, text)`, or nothing if no column holds text."""
    used, columns = used_columns(encoder, "C"), {}
    for place, (name, plan) in enumerate(zip(encoder.names, encoder.plans, strict=True)):
        if isinstance(rule := getattr(plan, "rule", None), CategoryRule) and name in used and used[name].kind == "O":
            gaps = _spellings(["", *getattr(plan, "placeholders", [])], True)
            columns[place] = rule, gaps, _spellings(rule.levels, rule.ignore_case)
    if not columns:
        return ""
    texts = [text for _, gaps, levels in columns.values() for text in (*gaps, *levels)]
    body = _FIND.format(
        room=max(len(text.encode(errors="backslashreplace")) for text in texts) + 2,
        starts=program.function("starts", "int", "const char *text, const char *const *signs, int count", _STARTS),
        spaces=program.strings("spaces", SPACES),
        n_spaces=len(SPACES),
        unseen=program.strings("unseen", INVISIBLE[1:]),
        n_unseen=len(INVISIBLE) - 1,
    )
    find = program.function("find", "int", "const char *text, int folds, const char *const *spellings, int count", body)
    cases = []
    for place, (rule, gaps, levels) in columns.items():
        spellings = program.strings("spellings", levels)
        positions = program.array("positions", [*levels.values()], "int")
        lines = [
            f"if (!text || {find}(text, 1, {program.strings('gaps', gaps)}, {len(gaps)}) >= 0) return NAN;",
            f"const int found = {find}(text, {rule.ignore_case:d}, {spellings}, {len(levels)});",
            f"return ($number)(found < 0 ? {len(rule.levels)} : {positions}[found]);",
        ]
        cases.append(f"if (column == {place}) {block(*lines)}")
    return "\n".join([*cases, "return NAN;"])
