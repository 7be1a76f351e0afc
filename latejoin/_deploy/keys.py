"""The coordinator's certificate and the sites' key pairs."""

import base64
import datetime
import hashlib
import ipaddress
import os
import re
import ssl
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from latejoin_core.errors import InputError
from latejoin_core.files import explained

CERTIFICATE_DAYS = 825  # the longest life that every common TLS library accepts
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm)


def make_certificate(certificate: Path, key: Path, hosts: Sequence[str]) -> None:
    """Write a self-signed certificate for `hosts`, and its private key.

    Sites pin this one certificate. It is no authority, so it can vouch for nothing else.
    """
    private = ec.generate_private_key(ec.SECP384R1())
    public = private.public_key()
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "latejoin coordinator")])
    now = datetime.datetime.now(datetime.UTC)
    signed = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(public)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=CERTIFICATE_DAYS - 1))
        .add_extension(x509.SubjectAlternativeName(map(_host_name, hosts)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(private, hashes.SHA384())
    )
    secret = private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption())
    _write_pair(key, secret, certificate, signed.public_bytes(Encoding.PEM))


def make_site_keys(private_key: Path, public_key: Path) -> None:
    """Write a P-384 key pair in the OpenSSH format that SuperNodes read."""
    key = ec.generate_private_key(ec.SECP384R1())
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, serialization.NoEncryption())
    public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    _write_pair(private_key, secret, public_key, public + b"\n")


def read_public_key(path: Path) -> bytes:
    """Return a site's public key as the PEM bytes by which Flower knows the site."""
    content = _read(path)
    if b"PRIVATE KEY" in content:
        raise InputError(
            f"{path} is a private key, which must never leave its site. "
            "Ask the site for a new pair, and for the .pub file only."
        )
    try:
        key = serialization.load_ssh_public_key(content.strip())
    except _UNREADABLE:
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise InputError(f"{path} is not a site's public key. `latejoin site keys` makes one.")
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def public_half(private_key: Path) -> bytes:
    """Check a site's private key, and return its public key as `read_public_key` does."""
    content = _read(private_key)
    try:
        key = serialization.load_ssh_private_key(content, password=None)
    except _UNREADABLE:
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise InputError(
            f"{private_key} is not a site's private key. `latejoin site keys` makes one."
        )
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def read_certificate(path: Path) -> bytes:
    """Return a certificate's DER bytes, refusing one that has expired."""
    content = _read(path)
    try:
        certificate = x509.load_pem_x509_certificate(content)
    except ValueError:
        raise InputError(
            f"{path} is not a certificate. Use the .crt file from `latejoin coordinator keys`."
        ) from None
    if certificate.not_valid_after_utc < datetime.datetime.now(datetime.UTC):
        raise InputError(
            f"{path} expired on {certificate.not_valid_after_utc:%Y-%m-%d}. "
            "Make a new one with `latejoin coordinator keys` and send it to every site."
        )
    return certificate.public_bytes(Encoding.DER)


def check_certificate_key(certificate: Path, key: Path) -> None:
    """Refuse a certificate that cannot be served with `key`."""
    read_certificate(certificate)
    _read(key)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            f"{key} is not the unencrypted private key of {certificate}. "
            "`latejoin coordinator keys` makes a matching pair."
        ) from None


def fingerprint(public: bytes) -> str:
    """A digest of a key or certificate, for two operators to compare by another channel."""
    digest = base64.b32encode(hashlib.sha256(public).digest()).decode()
    return "-".join(digest[start : start + 4] for start in range(0, 28, 4))


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", host, flags=re.ASCII):
            raise InputError(
                f"{host!r} is not a host name or an IP address. Give it with no port or scheme."
            ) from None
        return x509.DNSName(host)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1 << 20)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _write_pair(private_path: Path, secret: bytes, public_path: Path, public: bytes) -> None:
    """Create both files, the private one readable by its owner alone from its first byte."""
    for path in (private_path, public_path):
        if path.exists():
            raise InputError(f"{path} exists, and keys are never replaced. Move it away first.")
    with explained(private_path):
        private_path.parent.mkdir(parents=True, exist_ok=True)
        with open(private_path, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.write(secret)
    with explained(public_path):
        public_path.write_bytes(public)
