"""The `ctx-integrations` command: cut files to a budget, or evaluate budgets on a file of cases.

The result goes to standard output and all else to standard error. A failure is one line that names its cause.
"""

import logging
from collections.abc import Sequence

from .cutting import cut_files
from .evaluating import evaluate_file
from .options import COMMAND, parse_options
from .output import tell

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_options(argv)
    # pypdf warns of each oddity that it has worked around, which would bury our own lines.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        (evaluate_file if options.evaluate is not None else cut_files)(options)
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ValueError as error:
        tell(f"{COMMAND}: {error}")
        return 1
    return 0
