"""cronlock's own exit codes, which are the original's."""

from __future__ import annotations

EXIT_NOT_RUN = 200
EXIT_ERROR = 201
EXIT_TIMEOUT = 202
