"""A restricted Boltzmann machine.

Weights are stored once, as (visible, hidden). The way up multiplies rows by them. The way down multiplies them by the
hidden states turned on their side, with the chains across the lanes. Padding is zero in all that is kept.
"""
