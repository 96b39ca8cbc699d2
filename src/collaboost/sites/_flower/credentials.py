"""The coordinator's certificate and the sites' keys. A private key stays where it was made."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from flwr.supercore.address import parse_address

from collaboost._messages import quoted

INVITATION, CERTIFICATE, CERTIFICATE_KEY = "invitation.json", "certificate.pem", "certificate.key"
VALID_FOR = timedelta(days=730)


@dataclass(frozen=True)
class Invitation:
    """Where the coordinator is, and the one certificate that a site accepts from there."""

    address: str
    certificate: str

    @classmethod
    def read(cls, path: Path) -> "Invitation":
        try:
            invitation = cls(**json.loads(path.read_bytes()))
            host_and_port(invitation.address)
            x509.load_pem_x509_certificate(invitation.certificate.encode())
        except (ValueError, TypeError, AttributeError):
            raise ValueError(f"{path} is not an invitation from `sites invite`.") from None
        return invitation

    def digest(self) -> str:
        """Short enough to compare on the telephone."""
        certificate = x509.load_pem_x509_certificate(self.certificate.encode())
        return certificate.fingerprint(hashes.SHA256())[:16].hex(" ", 2)


def host_and_port(address: str) -> tuple[str, int]:
    parsed = parse_address(address)
    if not (parsed and parsed[0] and parsed[1]):
        raise ValueError(f"An address is HOST:PORT, as in example.org:9092; got {quoted(address)}.")
    return parsed[:2]


def make_study(folder: Path, address: str) -> Invitation:
    host, _ = host_and_port(address)
    key = ec.generate_private_key(ec.SECP384R1())
    certificate = _self_signed(key, host).public_bytes(Encoding.PEM)
    invitation = Invitation(address, certificate.decode())
    folder.mkdir(mode=0o700)
    _write_private(folder / CERTIFICATE_KEY, key, PrivateFormat.PKCS8)
    (folder / CERTIFICATE).write_bytes(certificate)
    (folder / INVITATION).write_text(json.dumps(asdict(invitation), indent=2) + "\n")
    return invitation


def _self_signed(key: ec.EllipticCurvePrivateKey, host: str) -> x509.Certificate:
    name: x509.GeneralName
    try:
        name = x509.IPAddress(ip_address(host))
    except ValueError:
        name = x509.DNSName(host)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "collaboost coordinator")])
    start = datetime.now(UTC) - timedelta(days=1)  # Clocks differ.
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + VALID_FOR)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )


def make_site_key(private: Path, public: Path) -> None:
    for taken in filter(Path.exists, (private, public)):
        raise ValueError(f"{taken} exists, and a key is never overwritten.")
    key = ec.generate_private_key(ec.SECP384R1())
    _write_private(private, key, PrivateFormat.OpenSSH)
    public.write_bytes(
        key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n"
    )


def _write_private(path: Path, key: ec.EllipticCurvePrivateKey, form: PrivateFormat) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
        stream.write(key.private_bytes(Encoding.PEM, form, serialization.NoEncryption()))


def read_private_key(path: Path) -> bytes:
    content = path.read_bytes()
    try:
        serialization.load_ssh_private_key(content, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError(f"{path} is not a private key, the .key file of `sites keygen`.") from None
    return content


def read_public_keys(paths: Mapping[str, str]) -> dict[str, bytes]:
    keys: dict[str, bytes] = {}
    for name, path in paths.items():
        key = _read_public_key(Path(path))
        for other in (other for other in keys if keys[other] == key):
            raise ValueError(f"Sites {quoted(other)} and {quoted(name)} have the same key.")
        keys[name] = key
    return keys


def _read_public_key(path: Path) -> bytes:
    """In the form by which Flower knows a node."""
    try:
        key = serialization.load_ssh_public_key(path.read_bytes())
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError(f"{path} is not a public key, the .pub file of `sites keygen`.") from None
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
