"""Float convolutions and products: their rewrites, weights and kernel calls."""
