"""Penalised likelihood: the Newton loop, the smoothing search and the growth of the design."""
