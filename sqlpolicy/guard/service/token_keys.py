"""Reads the keys that tokens are verified with. No message repeats a key."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jwt
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.text import decode
from sqlpolicy.wording import with_count

_SHORTEST_SECRET = 32
_FEWEST_RSA_BITS = 2048
_LARGEST_KEY_FILE = 1 << 20
_RSA_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_CURVE_ALGORITHMS = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
_PEM_START = "-----BEGIN"
MALFORMED = (jwt.PyJWTError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What PyJWT raises for a token or a key that has the wrong form."""


class Key(NamedTuple):
    material: Any
    algorithm: str
    key_id: str | None = None

    def __repr__(self) -> str:
        return f"Key({self.algorithm})"


class KeyFile:
    """The public keys in a file, which is read again whenever it has changed."""

    def __init__(self, path: Path, report: Callable[[str], None]) -> None:
        self._path = path
        self._report = report
        self._version = self._current_version()
        self._keys = public_keys(path)

    def keys(self) -> Sequence[Key]:
        """If the changed file cannot be used, the earlier keys stay, because it may be only half written."""
        version = self._current_version()
        if version != self._version:
            self._version = version
            try:
                self._keys = public_keys(self._path)
                self._report(f"{self._path} has changed, and now has {with_count(len(self._keys), 'key')}")
            except SqlPolicyError as error:
                self._report(f"the earlier keys stay in use: {error}")
        return self._keys

    def _current_version(self) -> tuple[int, ...] | None:
        """A pipe, which can be read only once, has no version. Nor has a file that is missing."""
        with suppress(OSError):
            status = self._path.stat()
            if self._path.is_file():
                return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None


class SharedSecret:
    """A secret that the issuer and the service both have."""

    def __init__(self, text: str) -> None:
        secret = text.encode("utf-8", "surrogateescape")
        if len(secret) < _SHORTEST_SECRET:
            raise SqlPolicyError(f"the secret for tokens must have at least {_SHORTEST_SECRET} bytes")
        try:
            jwt.get_algorithm_by_name("HS256").prepare_key(secret)
        except jwt.InvalidKeyError:
            raise SqlPolicyError(
                "the secret for tokens is a key; put a public key in a file, for --token-key"
            ) from None
        self._key = Key(secret, "HS256")

    def keys(self) -> Sequence[Key]:
        return [self._key]


def public_keys(path: Path) -> list[Key]:
    """Read public keys or a certificate in PEM, or a JSON Web Key or a set of them."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_KEY_FILE)
    except OSError as error:
        # The message leaves the name out, because it may be a key, given by mistake.
        raise SqlPolicyError(f"the file that --token-key names cannot be read: {error.strerror}") from None
    try:
        text = decode(data, str(path))
        keys = _pem_keys(text) if _PEM_START in text else _web_keys(json.loads(text))
    except (*MALFORMED, UnsupportedAlgorithm, SqlPolicyError):
        keys = []
    if not keys:
        raise SqlPolicyError(
            "the file that --token-key names holds no public key for signatures; give one in PEM or as a JWKS, "
            f"of the kind RSA ({_FEWEST_RSA_BITS} bits or more), ECDSA or EdDSA, and never a private key"
        )
    return keys


def _pem_keys(text: str) -> list[Key]:
    """Of several certificates only the first counts, since in a chain the others are those of its authorities."""
    if f"{_PEM_START} CERTIFICATE" in text:
        keys: list[object] = [x509.load_pem_x509_certificate(text.encode()).public_key()]
    else:
        keys = [load_pem_public_key((_PEM_START + block).encode()) for block in text.split(_PEM_START)[1:]]
    return [Key(key, _algorithms(key)[0]) for key in keys]


def _web_keys(document: Any) -> list[Key]:
    """A set may also have keys for encryption, or of kinds that are not known. Those are passed over."""
    keys = []
    for fields in document.get("keys", [document]):
        with suppress(*MALFORMED):
            key = jwt.PyJWK(fields)
            if fields.get("use", "sig") == "sig" and key.algorithm_name in _algorithms(key.key):
                keys.append(Key(key.key, key.algorithm_name, key.key_id))
    return keys


def _algorithms(key: object) -> Sequence[str]:
    """The algorithms that a public key can serve, with the usual one first."""
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= _FEWEST_RSA_BITS:
        return _RSA_ALGORITHMS
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVE_ALGORITHMS:
        return [_CURVE_ALGORITHMS[key.curve.name]]
    return ["EdDSA"] if isinstance(key, ed25519.Ed25519PublicKey | ed448.Ed448PublicKey) else []
