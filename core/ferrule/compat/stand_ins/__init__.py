"""`ferrule exec` puts this folder first on Python's path, where its packages hide the runtimes of the same names.

The dist-info folders answer programs that ask importlib.metadata whether a runtime is installed.
"""
