"""Okabe and Ito's colours, which stay apart under every common kind of colour blindness."""

PALETTE = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000"]
