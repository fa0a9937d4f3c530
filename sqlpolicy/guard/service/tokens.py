"""Verifies bearer tokens. The key decides the algorithm, and no message repeats a token."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import jwt

from sqlpolicy.guard.service.token_keys import MALFORMED, Key

_LATEST_EXPIRY = 10**12
"""As seconds this is 30,000 years away, and as milliseconds it is past."""
_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidAudienceError: "it is for another audience",
    jwt.InvalidIssuerError: "it is from another issuer",
    jwt.exceptions.InvalidSubjectError: "its claim sub is not a string",
    jwt.InvalidAlgorithmError: "it is not signed with the key's algorithm",
    jwt.InvalidSignatureError: "its signature is wrong",
}


class TokenError(Exception):
    """A token is not valid. The text says why, and holds nothing of the token."""


class Verifier:
    """Accepts the tokens of one issuer for one audience."""

    def __init__(self, keys: Callable[[], Sequence[Key]], audience: str, issuer: str) -> None:
        """`keys` gives the keys that are valid now."""
        self._keys = keys
        self.audience = audience
        self.issuer = issuer

    def claims(self, token: str) -> dict[str, Any]:
        """Return the claims of a valid token, which include `sub` and `exp`. Raises TokenError."""
        try:
            claims = self._decode(token)
        except jwt.MissingRequiredClaimError as error:
            raise TokenError(f"it has no claim {error.claim}") from None
        except MALFORMED as error:
            raise TokenError(_REASONS.get(type(error), "it is malformed")) from None
        if not (isinstance(claims["sub"], str) and claims["sub"]):
            raise TokenError("its claim sub names nobody")
        if int(claims["exp"]) > _LATEST_EXPIRY:
            raise TokenError("its claim exp seems to be in milliseconds, and must be in seconds")
        return claims

    def _decode(self, token: str) -> dict[str, Any]:
        """Try each key that the header allows. The header only narrows the choice."""
        header = jwt.get_unverified_header(token)
        error: Exception = jwt.InvalidAlgorithmError()
        for key in self._keys():
            if key.algorithm != header.get("alg"):
                continue
            error = jwt.InvalidSignatureError()
            if key.key_id is None or header.get("kid") in (None, key.key_id):
                with suppress(jwt.InvalidSignatureError):
                    return jwt.decode(
                        token,
                        key.material,
                        algorithms=[key.algorithm],
                        audience=self.audience,
                        issuer=[self.issuer],
                        # The issuer's clock may be a little ahead, and `iat` sets no limit.
                        options={"require": ["exp", "aud", "iss", "sub"], "verify_iat": False},
                    )
        raise error
