"""RFC 8785 bytes and their hashes."""

import hashlib
import hmac
import json
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import orjson
import rfc8785

MAX_INTEGER = 2**53 - 1
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def dumps(value: Any) -> bytes:
    """Most values have the same bytes from orjson, which is far quicker."""
    try:
        data = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        return rfc8785.dumps(value)
    return data if _is_plain(value) else rfc8785.dumps(value)


def _is_plain(value: Any) -> bool:
    """RFC 8785 differs from sorted, compact JSON only in its numbers and in the order of keys beyond ASCII."""
    unseen = [value]
    for item in unseen:
        kind = type(item)
        if kind is str or kind is bool or item is None:
            continue
        if kind is dict and "".join(item).isascii():
            unseen += item.values()
        elif kind is list or kind is tuple:
            unseen += item
        elif kind is not int or abs(item) > MAX_INTEGER:
            return False
    return True


def loads(data: bytes) -> Any:
    """orjson is far quicker, and agrees unless a number has as many digits as MAX_INTEGER."""
    if b"0" * 16 in data.translate(_DIGITS_AS_ZERO):
        return json.loads(data, parse_int=_number)
    return orjson.loads(data)


def _number(digits: str) -> int | float:
    """RFC 8785 writes a large float such as 1e20 in full, and it must come back as the float that it was."""
    return int(digits) if abs(int(digits)) <= MAX_INTEGER else float(digits)


def sha256(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    return sha256(dumps(value))


def keyed_hash(key: bytes, *values: Any) -> str:
    """A hash that can outlive its erased input, because nobody without the key can test guesses against it."""
    return hmac.digest(key, dumps(values), "sha256").hex()


@lru_cache(maxsize=16)  # a transaction's events share one
def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
