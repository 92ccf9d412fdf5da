"""Paths of l1 and group-l1 penalties."""
