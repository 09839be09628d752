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
    r"|bot\d{6,12}:[\w-]{30,}"  # Telegram
    r")"
)
# On these hosts the whole path is the secret, however short or plain it is.
_SECRET_URL = re.compile(
    r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/|hooks\.zapier\.com/hooks/"
    r"|hc-ping\.com/|hchk\.io/|cronitor\.link/|cronitor\.io/p/|nosnch\.in/|heartbeat\.uptimerobot\.com/"
    r"|push\.statuscake\.com/\?PK=)[\w/-]+"
)
# In a command, a URL may also start with a variable or a bare host name.
_URL = re.compile(r"(?:https?://|\$\{?\w|(?<![\w./-])[\w-]+[.:]\w)[^\s;&|<>]*", re.I)
_WEB_SCHEME = re.compile(r"https?://", re.I)
_PATH_SEGMENT = re.compile(r"(?<=/)(?<!://)[\w-]+(?![\w-]|\.\w)")  # Neither a host nor a file's name.
_TOKEN_ROUTES = ("/api/push/", "/api/v1/heartbeat/")  # Uptime Kuma, Better Stack
_MONITOR_WORD = re.compile(r"\b(?:ping|push|heartbeat|(?:web)?hook|cron|check-?in|monitor|snitch|key)s?\b", re.I)
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.I)
_HEXADECIMAL = re.compile(r"[\da-f]+", re.I)
# What people put between the dashes of a name: report, DailySales2024, CSV, 20240101, k8s.
_WORD = re.compile(r"(?:[A-Z]{0,4}[a-z]{2,20}(?:[A-Z][a-z]{2,20}){0,9}|[A-Z]{1,12})?\d{0,14}|[a-z\d]{1,8}")
_SHORTEST_TOKEN = 16
_PING_KEY_LENGTH = 22  # Of healthchecks


def looks_secret(name: str) -> bool:
    """For the name of a variable, of a flag or of a URL's parameter."""
    name = name.upper().replace("-", "_")
    return _SECRET_NAME.search(name) is not None and _HARMLESS_NAME.search(name) is None


def redacted(text: str) -> str:
    for pattern in (_ARGUMENT, _HEADER, _SECRET_URL):
        text = pattern.sub(rf"\1{HIDDEN}", text)
    text = _KNOWN_TOKEN.sub(HIDDEN, text)
    text = _URL.sub(lambda url: _without_path_tokens(url[0]), text)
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


def _without_path_tokens(url: str) -> str:
    """Hides each UUID or token in a URL's path. A monitor or a webhook can be on any host, and asks for no more."""
    is_surely_url = _WEB_SCHEME.search(url) is not None  # $HOME/backups/UUID is none.
    monitor_word = _MONITOR_WORD.search(url)

    def shown(segment: re.Match[str]) -> str:
        name = segment[0]
        is_ping_key = len(name) == _PING_KEY_LENGTH and url.endswith("/ping/", 0, segment.start())
        if is_ping_key or url.endswith(_TOKEN_ROUTES, 0, segment.start()):
            is_secret = True
        elif monitor_word and monitor_word.end() < segment.start():
            is_secret = _looks_random(name)
        else:  # Elsewhere, plain hexadecimal is a commit or a checksum.
            is_secret = is_surely_url and _looks_random(name) and not _HEXADECIMAL.fullmatch(name)
        return HIDDEN if is_secret else name

    return _PATH_SEGMENT.sub(shown, url)


def _looks_random(name: str) -> bool:
    if _UUID.search(name):
        return True
    return len(name) >= _SHORTEST_TOKEN and not all(_WORD.fullmatch(part) for part in re.split("[_-]", name))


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
