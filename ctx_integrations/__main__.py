"""`python -m ctx_integrations` runs the command."""

from .cli import main

raise SystemExit(main())
