"""A network stands in for an option pricer, and its derivatives hedge the option in a compiled Monte Carlo loop."""

import numba
import numpy as np
from scipy.special import ndtr

import fastperc
from fastperc.kernels import jacobian_row

VOLATILITY, RATE, YEARS, LAST_DAYS, N_DAYS = 0.25, 0.03, 1.0, 0.25, 189


def call_price(spot, years, volatility, rate):
    """Black and Scholes, for a strike of 1. Imagine a pricer that takes seconds. Also returns the delta."""
    spread = volatility * np.sqrt(years)
    upper = (np.log(spot) + rate * years) / spread + spread / 2
    return spot * ndtr(upper) - np.exp(-rate * years) * ndtr(upper - spread), ndtr(upper)


@numba.njit(nogil=True)
def gains(packed, n_scratch, n_paths, rng):
    """For each path, what the option gains until `LAST_DAYS` before it expires: alone, and hedged each day."""
    scratch, price, slopes = np.empty(n_scratch), np.empty(1), np.empty((1, 4))
    results, day = np.zeros((n_paths, 2)), (YEARS - LAST_DAYS) / N_DAYS
    for result in results:
        market = np.array([1.0, YEARS, VOLATILITY, RATE])
        jacobian_row(packed, market, scratch, price, slopes)
        for _ in range(N_DAYS):
            spot, before, delta = market[0], price[0], slopes[0, 0]
            market[0] *= np.exp((RATE - VOLATILITY**2 / 2) * day + VOLATILITY * np.sqrt(day) * rng.normal())
            market[1] -= day
            jacobian_row(packed, market, scratch, price, slopes)
            result[0] += price[0] - before
            result[1] += price[0] - before - delta * (market[0] - spot)
    return results


rng = np.random.default_rng(0)
markets = rng.uniform([0.35, 0.2, 0.15, 0], [2.6, 1.1, 0.4, 0.06], (4000, 4))
frozen = fastperc.freeze(fastperc.MLPRegressor(solver="lm", random_state=0).fit(markets, call_price(*markets.T)[0]))

today = np.array([1.0, YEARS, VOLATILITY, RATE])
(price, delta), (own_delta, _, vega, _) = call_price(*today), frozen.jacobian(today)[0]
print(f"Price {frozen.predict(today):.5f} ({price:.5f}), delta {own_delta:.4f} ({delta:.4f}), vega {vega:.4f}")
alone, hedged = gains(frozen.packed, frozen.n_scratch, 2000, rng).std(axis=0)
print(f"Hedging removes {1 - hedged / alone:.1%} of the risk.")
