"""The names of a fleet job's Redis keys."""

from __future__ import annotations

import binascii
import itertools
import os
import sys

from .record import Record

CLUSTER_SLOTS = 16384
STATE_SUFFIX = "}:state"


class Keys(Record):
    lock: bytes
    state: bytes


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


def key_for_group(name: str) -> str:
    """No job's name gives it, as `key_for_name` doubles a leading backslash."""
    return "\\group:" + name


def slot_of(key: bytes) -> int:
    """Cluster hashes only what stands between the first braces, if anything does."""
    after_opening = key.partition(b"{")[2]
    tag, closing = after_opening.partition(b"}")[:2]
    hashed = tag if tag and closing else key
    return binascii.crc_hqx(hashed, 0) % CLUSTER_SLOTS


def keys_of(prefix: str, key: str) -> Keys:
    """The lock's key and its state's, which share the prefix and the Cluster slot.

    The state of `cronlock.dump` is `cronlock.{cronlock.dump}:state`. Braces do not nest, so the state of
    `cronlock.a{b}` is `cronlock.{N}:state:a{b}`, where N is the lowest number that has the lock's slot.
    """
    lock = os.fsencode(prefix + key)
    if b"{" not in lock and b"}" not in lock:
        return Keys(lock=lock, state=os.fsencode(prefix + "{" + prefix + key + STATE_SUFFIX))
    slot = slot_of(lock)
    before_number = os.fsencode(prefix + "{")
    after_number = os.fsencode(STATE_SUFFIX + ":" + key)
    candidates = (b"%s%d%s" % (before_number, number, after_number) for number in itertools.count())
    return Keys(lock=lock, state=next(state for state in candidates if slot_of(state) == slot))


def key_behind(prefix: str, stored: bytes) -> str:
    """The job's key, given either of the two that `keys_of` returns."""
    key = os.fsdecode(stored)[len(prefix) :]
    is_state = key.startswith("{") and STATE_SUFFIX in key
    if not is_state:
        return key
    in_braces, after_suffix = key[1:].split(STATE_SUFFIX, 1)
    if after_suffix:
        return after_suffix[len(":") :]
    return in_braces[len(prefix) :]
