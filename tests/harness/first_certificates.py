"""Keys and certificates in the form that release 0.1.0 wrote for data/first-release/install.yaml."""
import datetime
import functools
import secrets

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from .pki import SERVER, key_pem

CA_NAME = "grapnel CA"
HOSTS = "first.first-system.svc", "first.first-system.svc.cluster.local", "first.first-system", "first"
CA_HOURS, SERVING_HOURS = 2190000, 876000


def named(common_name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def begin_certificate(common_name, key, hours, is_ca):
    now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
    builder = x509.CertificateBuilder(named(CA_NAME), named(common_name), key.public_key(), secrets.randbits(63) | 1,
                                      now - datetime.timedelta(minutes=5), now + datetime.timedelta(hours=hours))
    usage = x509.KeyUsage(digital_signature=True, key_cert_sign=is_ca, content_commitment=False, key_encipherment=False,
                          data_encipherment=False, key_agreement=False, crl_sign=False, encipher_only=False,
                          decipher_only=False)
    builder = builder.add_extension(x509.BasicConstraints(is_ca, 0 if is_ca else None), critical=True)
    builder = builder.add_extension(usage, critical=True)
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


@functools.cache
def certificate_files():
    """The text of each file, by its name. Every call gives the same."""
    ca_key = ec.generate_private_key(ec.SECP256R1())
    ca = begin_certificate(CA_NAME, ca_key, CA_HOURS, is_ca=True)

    serving_key = ec.generate_private_key(ec.SECP256R1())
    serving = begin_certificate(HOSTS[0], serving_key, SERVING_HOURS, is_ca=False)
    for extension in (x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
                      x509.ExtendedKeyUsage([SERVER]),
                      x509.SubjectAlternativeName([x509.DNSName(host) for host in HOSTS])):
        serving = serving.add_extension(extension, critical=False)

    files = {}
    for stem, builder, key in ("ca", ca, ca_key), ("tls", serving, serving_key):
        files[f"{stem}.crt"] = builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
        files[f"{stem}.key"] = key_pem(key, serialization.PrivateFormat.TraditionalOpenSSL).decode()
    return files
