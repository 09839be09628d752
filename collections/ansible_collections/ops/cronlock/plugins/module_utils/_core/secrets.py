"""Keeps passwords that people wrote into their crontabs out of diffs, results and mail.

Any user's text comes through here, so each pattern must take linear time. A repeat either has an upper bound, or is
part of the match, so that no text is scanned over and over.
"""

from __future__ import annotations

import re

HIDDEN = "********"
_SECRET_NAME = re.compile(
    r"SECRET"
    r"|(PASS(WORD|WD|PHRASE)?|AUTH|TOKEN|CREDENTIALS)$"
    r"|_(PWD?|PAT|DSN|SALT|KEYS|WEBHOOK(_URL)?)$"
    r"|(^|_|API|APP|ACCESS|PRIVATE|CRON|LICENSE|MASTER|SIGNING|ENCRYPTION)KEY$"
    # With a number or a word after it, as in API_KEY_PROD, unless that word makes it the secret's address.
    r"|(PASSWORD|TOKEN|_KEY)(\d+|_(?!(FILE|PATH|DIR|URL|ID|NAME|PREFIX)$)[A-Z\d]+)$"
)
# Names of locks, of files and of columns.
_HARMLESS_NAME = re.compile(r"^_+KEY$|(CRONLOCK|TLS|PUBLIC|PRIMARY|SORT)_KEY$|^GOOGLE_APPLICATION_CREDENTIALS$")
_NAME = re.compile(r"(?<![\w-])([\w-]+)=")
# A value may be quoted twice over: once by its author, and again inside a guard's argument. It may also be cut short.
_VALUE = re.compile(
    r"'\\''.*?(?:'\\''|$)"  # In single quotes, inside a guard's single quotes
    r"|(?:'[^']*'(?:\\.)?)+"  # In single quotes
    r'|"(?:[^"\\]|\\.)*"'  # In double quotes
    r"""|['"].+"""  # With a quote that is never closed
    r"""|[^\s'";&|]+"""  # Bare
)
_SECRET_FLAG = re.compile(
    r"--(?:[a-z]{1,20}-){0,3}(?:password|passphrase|token|bearer|secret|(?:api|access|secret)-?key)"
)
# The group is what announces a password: a URL's user, a flag, or the short flag of a well-known program.
_ARGUMENT = re.compile(
    r"(://[^\s:/@]*:(?=[^\s/@]+@)"
    rf"|{_SECRET_FLAG.pattern} +"
    r"|\b(?:mysql|mariadb)\S{0,40} [^|;&\n]{0,200}?(?<= )-p"
    r"|\bredis-cli [^|;&\n]{0,200}?(?<= )-a +"
    r"|\bcurl [^|;&\n]{0,200}?(?<= )(?:-u|--user) +[^\s:]{1,200}:)"
    r"(?:[^\s/@]+(?=@)|'[^'\n]*'(?!\S)|\"[^\"\n]*\"|\S+)"  # The password itself
)
_HEADER = re.compile(r"""((?:authorization|api-?key|-auth-key|-token): *)[^\s'"][^'"\n]*""", re.I)
_KNOWN_TOKEN = re.compile(
    r"(?<![\w-])(?:"
    r"(?:[sr]k_(?:live|test)_|whsec_|github_pat_|glpat-|xox[abeprs]-)[\w-]+"  # Stripe, GitHub, GitLab, Slack
    r"|(?:gh[oprsu]_|sk-|AIza|hvs\.|SG\.)[\w.-]{20,}"  # GitHub, OpenAI, Google, Vault, SendGrid
    r"|A[KS]IA[A-Z\d]{16}"  # AWS
    r"|eyJ[\w-]{10,}\.[\w.-]+"  # A JSON web token
    r")"
)
_SECRET_URL = re.compile(r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/|hc-ping\.com/)[\w/-]+")


def looks_secret(name: str) -> bool:
    """For the name of a variable, of a flag or of a URL's parameter."""
    name = name.upper().replace("-", "_")
    return _SECRET_NAME.search(name) is not None and _HARMLESS_NAME.search(name) is None


def redacted(text: str) -> str:
    for pattern in (_ARGUMENT, _HEADER, _SECRET_URL):
        text = pattern.sub(rf"\1{HIDDEN}", text)
    text = _KNOWN_TOKEN.sub(HIDDEN, text)
    return "\n".join(_without_secret_values(line) for line in text.split("\n"))


def redacted_command(argv: list[str]) -> str:
    """The words as one text. They have lost their quotes, so only here is it known where a secret with spaces ends."""
    words = argv[:1]
    for before, word in zip(argv, argv[1:]):
        assignment = _NAME.match(word)
        is_script = before == "-c"  # More follows the value in it, and its own quotes are still there.
        if _SECRET_FLAG.fullmatch(before):
            words.append(HIDDEN)
        elif assignment and looks_secret(assignment[1]) and not is_script:
            words.append(assignment[0] + HIDDEN)
        else:
            words.append(word)
    return redacted(" ".join(words))


def _without_secret_values(line: str) -> str:
    """Hides the value in each NAME=value whose name looks secret."""
    pieces = []
    copied_to = 0
    for name in _NAME.finditer(line):
        is_inside_hidden_value = name.start() < copied_to
        if is_inside_hidden_value or not looks_secret(name[1]):
            continue
        value = _VALUE.match(line, name.end())
        if value:
            pieces += [line[copied_to : name.end()], HIDDEN]
            copied_to = value.end()
    pieces.append(line[copied_to:])
    return "".join(pieces)
