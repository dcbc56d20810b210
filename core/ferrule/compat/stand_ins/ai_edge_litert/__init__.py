"""Ferrule, under the name of LiteRT."""

import pkgutil

__version__ = "2.5.1"

# Where LiteRT is installed, its other modules, such as schema_py_generated, can still be imported.
__path__ = pkgutil.extend_path(__path__, __name__)
