"""The names of a fleet job's Redis keys."""

from __future__ import annotations

import binascii
import itertools
import os
import sys

CLUSTER_SLOTS = 16384
STATE_SUFFIX = b"}:state"


def default_key(argv: list[str]) -> str:
    """The original's key for a command, so that old and new exclude each other."""
    import hashlib  # It loads OpenSSL, and a job with a key of its own has no need of it.

    text = os.fsencode(" ".join(argv) + "\n")
    if sys.version_info >= (3, 9):  # Without this, hosts in FIPS mode refuse MD5.
        return hashlib.md5(text, usedforsecurity=False).hexdigest()
    return hashlib.md5(text).hexdigest()


def key_for_name(name: str) -> str:
    """The name itself, but for a leading brace, which would let it be another job's state key."""
    return "\\" + name if name.startswith(("{", "\\")) else name


def slot_of(key: bytes) -> int:
    tag, brace = key.partition(b"{")[2].partition(b"}")[:2]
    return binascii.crc_hqx(tag if tag and brace else key, 0) % CLUSTER_SLOTS


def keys_of(prefix: str, key: str) -> tuple[bytes, bytes]:
    """The lock's key, and the key of its state, which shares the prefix and the Cluster slot."""
    start, lock = os.fsencode(prefix + "{"), os.fsencode(prefix + key)
    if b"{" not in lock and b"}" not in lock:
        return lock, start + lock + STATE_SUFFIX
    slot, end = slot_of(lock), STATE_SUFFIX + b":" + os.fsencode(key)
    states = (b"%s%d%s" % (start, number, end) for number in itertools.count())
    return lock, next(state for state in states if slot_of(state) == slot)


def key_behind(prefix: str, stored: bytes) -> str:
    """The job's key, given either of the two that `keys_of` returns."""
    key = os.fsdecode(stored)[len(prefix) :]
    tag, suffix, rest = key[1:].partition(STATE_SUFFIX.decode())
    if key.startswith("{") and suffix:
        return rest[1:] if rest else tag[len(prefix) :]
    return key
