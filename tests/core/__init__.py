"""The core, with no backend but the reference and those that the tests make."""
