"""Constrained Policy Optimization in a simulator."""
