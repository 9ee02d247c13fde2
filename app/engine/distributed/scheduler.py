"""Where a cluster is, and whether patient data may travel there. Light to import."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from app.engine.errors import InputError

_FORM = "The scheduler's address must look like tls://HOST:8786, or tcp://127.0.0.1:8786."
_TLS_SETTINGS = "CLEARCOHORT_SCHEDULER_CA_FILE and CLEARCOHORT_SCHEDULER_CERT_FILE"


@dataclass(frozen=True)
class Scheduler:
    address: str
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""  # Empty where the certificate's file holds the key too.
    allow_plain: bool = False

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            host, port = parts.hostname, parts.port
        except ValueError as error:
            raise InputError(_FORM) from error
        if parts.scheme not in ("tcp", "tls") or not host or not port or "@" in parts.netloc:
            raise InputError(_FORM)
        if self.url != f"{parts.scheme}://{parts.netloc}":
            raise InputError(_FORM)
        if self.uses_tls and not (self.ca_file and self.cert_file):
            raise InputError(f"A tls:// scheduler needs the settings {_TLS_SETTINGS}.")
        if not (self.uses_tls or self.allow_plain or _is_loopback(host)):
            raise InputError(
                f"Patient data would reach {host} unencrypted: use tls://, with the settings "
                f"{_TLS_SETTINGS}."
            )

    @property
    def url(self) -> str:
        address = self.address.strip().removesuffix("/")
        return address if "://" in address else f"{'tls' if self.ca_file else 'tcp'}://{address}"

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith("tls://")


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
