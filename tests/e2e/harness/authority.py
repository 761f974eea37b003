"""A certificate authority for mocks. It has nothing to do with the one that hutch makes."""

import datetime
import ipaddress
import secrets
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM
DAY = datetime.timedelta(days=1)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text[:64])])


def _alternative(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(True, *[False] * 4, signs_certificates, signs_certificates, False, False)


class Authority:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.name = f"mock authority {secrets.token_hex(4)}"
        self.key = ec.generate_private_key(ec.SECP256R1())
        builder = (
            self._begin(self.name, self.key, days=30)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_usage(signs_certificates=True), critical=True)
        )
        self.file = self._sign(builder)

    def _begin(self, subject: str, key: ec.EllipticCurvePrivateKey, days: int):
        now = datetime.datetime.now(datetime.timezone.utc)
        issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        return (
            x509.CertificateBuilder()
            .subject_name(_name(subject))
            .issuer_name(_name(self.name))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - 3 * DAY)
            .not_valid_after(now + days * DAY)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(issuer_id, critical=False)
        )

    def _sign(self, builder: x509.CertificateBuilder) -> Path:
        path = self.directory / f"{secrets.token_hex(6)}.crt"
        path.write_bytes(builder.sign(self.key, hashes.SHA256()).public_bytes(PEM))
        return path

    def issue(self, *names: str, expired: bool = False) -> tuple[Path, Path]:
        """The files of a server's certificate and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(
            self._begin(names[0], key, days=-1 if expired else 7)
            .add_extension(x509.SubjectAlternativeName(list(map(_alternative, names))), False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
            .add_extension(_usage(signs_certificates=False), critical=True)
        )
        key_file = certificate.with_suffix(".key")
        plain = serialization.NoEncryption()
        key_file.write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, plain))
        return certificate, key_file

    def context(self, *names: str, expired: bool = False) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(*names, expired=expired))
        return context
