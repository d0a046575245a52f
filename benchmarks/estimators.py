"""Our side of the scoreboard, for asv. What the measured commit lacks is skipped."""

import warnings

from benchmarks.scoreboard.rows import ROWS, THREADED


class _Calls:
    def setup(self, name, threads=1):
        warnings.simplefilter("ignore")
        self.call = self.rows[name].prepare(n_jobs=threads)
        self.call()  # so that no compiling is timed

    def time_call(self, *_):
        self.call()

    def peakmem_call(self, *_):
        self.call()


class Scoreboard(_Calls):
    rows = {row.name: row for row in ROWS}
    params, param_names = [list(rows)], ["row"]


class Threads(_Calls):
    rows = {row.name: row for row in THREADED}
    params, param_names = [list(rows), [1, 2, 4, 8]], ["row", "threads"]
