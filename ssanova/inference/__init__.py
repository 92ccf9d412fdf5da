"""What follows from a fit: its posterior, functionals of it, and tests."""
