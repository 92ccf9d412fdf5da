"""Fit many responses on one small design at once, as a stack along a first axis.

The algebra and the criterion are those of a single fit. Only the loops differ: each response leaves
one when it is done, and any that is at all unusual is left for a fit of its own.
"""
