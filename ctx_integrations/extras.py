"""The error for an adapter that is imported without its framework."""

from importlib import import_module


def require_extra(extra: str, module: str, hint: str = "") -> None:
    """Import `module`, or say which extra brings it."""
    try:
        import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This part of ctx_integrations needs the {extra!r} extra ({error}). "
            f"Install it with: pip install 'ctx-integrations[{extra}]'{hint}",
            name=error.name,
        ) from error
