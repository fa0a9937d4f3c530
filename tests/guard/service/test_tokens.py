import json
import time
from contextlib import suppress

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from sqlpolicy import SqlPolicyError
from sqlpolicy.guard.service.token_keys import KeyFile, SharedSecret
from sqlpolicy.guard.service.tokens import TokenError, Verifier
from tests.guard.service.serving import AUDIENCE, ISSUER, SECRET, token

PEM = serialization.Encoding.PEM
KEYS = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ES384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


def public_pem(key):
    return key.public_key().public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def web_key(key, **fields):
    return {**jwt.algorithms.ECAlgorithm.to_jwk(key, as_dict=True), **fields}


def verifier_of(tmp_path, data):
    (tmp_path / "key").write_bytes(data)
    return Verifier(KeyFile(tmp_path / "key", print).keys, AUDIENCE, ISSUER)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"exp": 1}, "expired"),
        ({"exp": float("inf")}, "malformed"),
        ({"exp": None}, "no claim exp"),
        ({"nbf": 2**40}, "not valid yet"),
        ({"aud": AUDIENCE + "/other"}, "another audience"),
        ({"iss": ISSUER[:-1]}, "another issuer"),
        ({"sub": ""}, "names nobody"),
        ({"sub": 7}, "not a string"),
        ({"exp": 1_900_000_000_000}, "milliseconds"),
        ({"key": None, "algorithm": "none"}, "algorithm"),
        ({"algorithm": "HS512"}, "algorithm"),
        ({"key": SECRET[::-1]}, "signature"),
        *(({"without": [name]}, f"no claim {name}") for name in ("exp", "aud", "iss", "sub")),
    ],
)
def test_what_a_token_must_have(options, reason):
    verifier = Verifier(SharedSecret(SECRET).keys, AUDIENCE, ISSUER)
    assert verifier.claims(token(aud=["other", AUDIENCE], iat=int(time.time()) + 5))["sub"] == "ann"
    with pytest.raises(TokenError, match=reason):
        verifier.claims(token(**options))


@pytest.mark.parametrize("text", ["", "a.b.c", "é.é.é", "\udcff", "W10.W10."])
def test_a_text_that_is_no_token_is_refused(text):
    with pytest.raises(TokenError, match="malformed"):
        Verifier(SharedSecret(SECRET).keys, AUDIENCE, ISSUER).claims(text)


@pytest.mark.parametrize("algorithm", KEYS)
def test_a_public_key_decides_the_algorithm(tmp_path, algorithm):
    key = KEYS[algorithm]()
    verifier = verifier_of(tmp_path, public_pem(key))
    assert verifier.claims(token(key, algorithm, {"kid": "any"}))["sub"] == "ann"
    with pytest.raises(TokenError, match="algorithm"):
        verifier.claims(token())
    with pytest.raises(SqlPolicyError, match="is a key"):
        SharedSecret(public_pem(key).decode())


def test_a_set_of_keys(tmp_path):
    old, new, for_encryption = (KEYS["ES256"]() for _ in range(3))
    keys = [
        {"kty": "unknown"},
        web_key(old.public_key(), kid="old"),
        web_key(new.public_key(), kid="new"),
        web_key(for_encryption.public_key(), use="enc"),
    ]
    verifier = verifier_of(tmp_path, json.dumps({"keys": keys}).encode())
    for key, headers in ((old, {"kid": "old"}), (new, {"kid": "new"}), (new, None)):
        assert verifier.claims(token(key, "ES256", headers))["sub"] == "ann"
    for key, headers in ((old, {"kid": "new"}), (for_encryption, None)):
        with pytest.raises(TokenError, match="signature"):
            verifier.claims(token(key, "ES256", headers))


def test_keys_are_rotated_by_changing_their_file(tmp_path, capsys):
    old, new = (KEYS["ES256"]() for _ in range(2))
    verifier = verifier_of(tmp_path, public_pem(old))

    def accepted_keys():
        accepted = []
        for key in (old, new):
            with suppress(TokenError):
                verifier.claims(token(key, "ES256"))
                accepted.append(key)
        return accepted

    assert accepted_keys() == [old]
    (tmp_path / "key").write_bytes(public_pem(old) + public_pem(new))
    assert accepted_keys() == [old, new]
    (tmp_path / "key").write_bytes(public_pem(new)[:60])
    assert accepted_keys() == [old, new]
    (tmp_path / "key").unlink()
    assert accepted_keys() == [old, new]
    (tmp_path / "key").write_bytes(public_pem(new))
    assert accepted_keys() == [new]
    assert capsys.readouterr().out.count("the earlier keys stay in use") == 2


def test_a_file_without_a_usable_public_key_is_an_error(tmp_path):
    key = KEYS["ES256"]()
    for data in (
        b"",
        b"[]",
        b"\x30\x82\x01\x00\xff",
        b'{"keys": 1}',
        b'{"kty": "oct", "k": "c2VjcmV0"}',
        b"[" * 100_000,
        public_pem(key)[:60],
        public_pem(rsa.generate_private_key(65537, 1024)),
        json.dumps(web_key(key)).encode(),
        key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    ):
        with pytest.raises(SqlPolicyError, match="holds no public key"):
            verifier_of(tmp_path, data)
