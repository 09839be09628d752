"""A table's variables: which are cron's own, which are the job's, and which may be shown."""

from __future__ import annotations

import re

from .._model.job import Job
from .._model.secrets import HIDDEN, looks_secret, redacted
from .table import ASSIGNMENT, Row

# Cron reads these from the table. In a job's own environment they do nothing.
MAIL_VARIABLES = ("MAILTO", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
CRONS_VARIABLES = (*MAIL_VARIABLES, "CRON_TZ", "RANDOM_DELAY")
DEFAULT_SHELL = "/bin/sh"
# A URL with more than a host, or a long run of letters and digits.
_MAY_BE_A_TOKEN = re.compile(r"://[^/]*(@|/.)|(?=[A-Za-z]{0,15}\d)(?=\d{0,15}[A-Za-z])[A-Za-z\d]{16}")


def variables_of_job(row: Row) -> dict[str, str]:
    """Return what the line's table and its `job_env` add to the environment of its command."""
    variables = {
        name: value
        for name, value in row.environment.items()
        # Cron lets no table set LOGNAME.
        if name not in (*CRONS_VARIABLES, "LOGNAME") and not name.startswith("CRONLOCK_")
    }
    variables.update(row.managed_job.job_env if row.managed_job else ())
    if variables.get("SHELL") == DEFAULT_SHELL:
        del variables["SHELL"]
    return variables


def may_be_secret(name: str, value: str) -> bool:
    return bool(value) and (looks_secret(name) or redacted(value) != value or bool(_MAY_BE_A_TOKEN.search(value)))


def secrets_of(job: Job) -> dict[str, str]:
    """Return those of its `job_env` that must stay out of its entry, and so out of the process list."""
    return {name: value for name, value in job.job_env if value and (looks_secret(name) or redacted(value) != value)}


def without_secrets(job: Job) -> Job:
    """Return the job as its entry has it."""
    secrets = secrets_of(job)
    plain = tuple((name, value) for name, value in job.job_env if name not in secrets)
    return job.replace(job_env=plain, secret_env=(*job.secret_env, *secrets))


def redacted_table(text: str) -> str:
    """In a table, an assignment's value is the whole rest of its line."""
    lines = []
    for line in text.split("\n"):
        assignment = ASSIGNMENT.match(line, len(line) - len(line.lstrip("# \t")))
        is_secret = assignment and looks_secret(assignment["name"].strip("'\""))
        lines.append(line[: assignment.start("value")] + HIDDEN if assignment and is_secret else line)
    return redacted("\n".join(lines))
