"""The package's version. client/python/pyproject.toml reads it from here."""

__version__ = "0.1.0"
