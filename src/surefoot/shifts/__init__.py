"""Shifts of a simulator or table, and sweeps over them on many processes."""
