"""Certificates for tests, made without grapnel."""
import datetime
import functools
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

SERVER, CLIENT = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH


def key_pem(key, form=serialization.PrivateFormat.PKCS8, passphrase=None):
    cipher = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    return key.private_bytes(serialization.Encoding.PEM, form, cipher)


@functools.cache  # checking an RSA key is slow
def load_key(pem):
    return serialization.load_pem_private_key(pem, None)


def issue(folder, name, issuer=None, groups=(), ips=(), usages=(CLIENT,), days=2, common_name=None, key=None):
    """Writes NAME.crt and NAME.key, and returns both paths. Without an issuer, a CA."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, g) for g in groups] +
                        [x509.NameAttribute(NameOID.COMMON_NAME, common_name or name)])
    now = datetime.datetime.now(datetime.timezone.utc)
    builder = x509.CertificateBuilder(
        x509.load_pem_x509_certificate(issuer[0].read_bytes()).subject if issuer else subject, subject,
        key.public_key(), x509.random_serial_number(), (now - datetime.timedelta(days=3)).replace(tzinfo=None),
        (now + datetime.timedelta(days=days)).replace(tzinfo=None))
    builder = builder.add_extension(x509.BasicConstraints(not issuer, None), True)
    if issuer:
        builder = builder.add_extension(x509.ExtendedKeyUsage(usages), False)
    if ips:
        names = [x509.IPAddress(ipaddress.ip_address(ip)) for ip in ips]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
    signer = load_key(issuer[1].read_bytes()) if issuer else key
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    is_edwards = isinstance(signer, ed25519.Ed25519PrivateKey)
    certificate = builder.sign(signer, None if is_edwards else hashes.SHA256())
    paths[0].write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    paths[1].write_bytes(key_pem(key) if is_edwards else key_pem(key, serialization.PrivateFormat.TraditionalOpenSSL))
    return paths
