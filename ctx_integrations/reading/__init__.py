"""Files, folders and PDFs as text, for the command and the example. It is not a stable interface."""

from .files import STANDARD_INPUT, File, read_file, read_paths

__all__ = ["STANDARD_INPUT", "File", "read_file", "read_paths"]
