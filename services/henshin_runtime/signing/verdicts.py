"""Signs and verifies verdicts, and makes the keys for that.

Approval alone holds keys/signing; executors hold keys/trusted. They are files and not on the bus,
because a bus user can be tricked into writing past its permissions.
"""

import base64
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from henshin_contracts import Resolved, Reviewed
from henshin_contracts.message import canonical, digest
from henshin_runtime.errors import Misconfigured
from henshin_runtime.signing.links import create_link_secret
from henshin_runtime.signing.secret_files import write_secret

S = TypeVar("S", Reviewed, Resolved)

_SIGNING = "keys/signing/verdicts.pem"
_TRUSTED = "keys/trusted"
_PEM = serialization.Encoding.PEM


def _signed_bytes(event: Reviewed | Resolved) -> bytes:
    return canonical(event, without=frozenset({"signature"}))


def create_keys(data: Path) -> None:
    """Makes a signing key unless there is one, and trusts it. Makes the secret for links too."""
    create_link_secret(data)
    path = data / _SIGNING
    if not path.exists():
        pem = Ed25519PrivateKey.generate().private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        write_secret(path, pem)
    public = Signer(data).key.public_key().public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    (data / _TRUSTED).mkdir(parents=True, exist_ok=True)
    (data / _TRUSTED / f"{digest(public)[:12]}.pem").write_bytes(public)


class Signer:
    def __init__(self, data: Path) -> None:
        path = data / _SIGNING
        try:
            key = serialization.load_pem_private_key(path.read_bytes(), None)
        except (OSError, ValueError, TypeError):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise Misconfigured(
                f"There is no signing key at {path}. Run `henshin setup`, or set HENSHIN_DATA."
            )
        self.key = key

    def sign(self, event: S) -> S:
        signature = base64.b64encode(self.key.sign(_signed_bytes(event))).decode()
        return event.model_copy(update={"signature": signature})


class Verifier:
    def __init__(self, data: Path) -> None:
        self._folder = data / _TRUSTED
        self._keys = self._read()

    def trusts(self, event: Reviewed | Resolved) -> bool:
        if self._verifies(event):
            return True
        # A key may have been added since the start.
        self._keys = self._read()
        return self._verifies(event)

    def _verifies(self, event: Reviewed | Resolved) -> bool:
        for key in self._keys:
            try:
                key.verify(base64.b64decode(event.signature), _signed_bytes(event))
            except (InvalidSignature, ValueError):
                continue
            return True
        return False

    def _read(self) -> list[Ed25519PublicKey]:
        keys = []
        for path in self._folder.glob("*.pem"):
            try:
                key = serialization.load_pem_public_key(path.read_bytes())
            except (OSError, ValueError):
                key = None
            if not isinstance(key, Ed25519PublicKey):
                raise Misconfigured(f"{path} is not an Ed25519 public key. Remove it.")
            keys.append(key)
        if not keys:
            raise Misconfigured(
                f"There is no key in {self._folder} to check verdicts with. Run `henshin setup`, or copy "
                "that folder from where it ran."
            )
        return keys
