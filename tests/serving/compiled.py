"""Compiling an exported header under the strictest flags and the sanitisers, and running it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

needs_a_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler, cc")
STRICT = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
SANITISED = ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
MAIN = """#include <stdio.h>
#include <stdlib.h>
#include "model.h"
#include "model.h"
int main(void) {{
    const size_t n_read = {n_read}, n_written = {n_written};
    {kind} *row = ({kind} *)malloc(n_read * sizeof *row), *out = ({kind} *)malloc(n_written * sizeof *out);
    {before}
    while (fread(row, sizeof *row, n_read, stdin) == n_read) {{
        const {kind} winner = ({kind}){call};
        fwrite(&winner, sizeof winner, 1, stdout);
        fwrite(out, sizeof *out, n_written, stdout);
    }}
    free(row);
    free(out);
    return 0;
}}
"""


def run_c(header, main, given=b"", compiler=("cc", "-std=c99", *SANITISED)):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.h").write_text(header, "ascii")
        (folder / "main.c").write_text(main, "utf-8")
        for command, stdin in ([*compiler, *STRICT, "main.c", "-o", "main", "-lm"], b""), ([folder / "main"], given):
            done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, env=_ENVIRONMENT)
            assert done.returncode == 0, done.stderr.decode()[:3000]
    return done.stdout


_ENVIRONMENT = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # which needs rights that containers often lack


def c_answers(header, rows, n_outputs, call="model_predict(row, out)", before="", **options):
    """The winner and the outputs for each row."""
    kind = "float" if rows.dtype == np.float32 else "double"
    main = MAIN.format(kind=kind, n_read=rows[0].size, n_written=n_outputs, call=call, before=before)
    answers = np.frombuffer(run_c(header, main, rows.tobytes(), **options), rows.dtype).reshape(len(rows), -1)
    return answers[:, 0].astype(int), answers[:, 1:]


def c_stream(header, samples, n_outputs):
    before = "model_state state; model_reset(&state);"
    return c_answers(header, samples, n_outputs, "model_step(&state, row, out)", before)[1]
