"""The command line: flags in, one call, output. Commands import the library late, so help is instant."""

from costfit.cli.app import main

__all__ = ["main"]
