"""Timing calls."""

import time

BURST = 1e-3  # seconds: a shorter call is repeated within each turn


def timed(call, number=1):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    for _ in range(number):
        result = call()
    return (time.perf_counter() - start) / number, result


def race(*calls, budget=0.5, first=None):
    """The best time of each call.

    The calls take turns, so that a slow spell of the machine hits all alike, until each has used `budget` seconds.
    `first` holds the time of a call that each has made already, if it counts: one of five budgets is not repeated.
    """
    best = [seconds or float("inf") for seconds in first or [None] * len(calls)]
    left = [0 if 5 * budget < seconds < float("inf") else budget for seconds in best]
    while max(left) > 0:
        for position, call in enumerate(calls):
            if left[position] > 0:
                number = 1 + int(BURST / best[position])
                seconds, _ = timed(call, number)
                best[position], left[position] = min(best[position], seconds), left[position] - seconds * number
    return best


def warm_race(*calls, budget=0.5):
    """`race`, after a call of each that may compile."""
    for call in calls:
        call()
    return race(*calls, budget=budget)
