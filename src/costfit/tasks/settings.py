from costfit.options.calls import Settings

__all__ = ["Settings"]
