"""Quantised layers: their rewrites, weights and kernel calls."""
