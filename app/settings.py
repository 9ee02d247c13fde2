"""Every setting, with its default. Each is read from `CLEARCOHORT_<NAME>` in the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs

from app.engine.distributed.scheduler import Scheduler
from app.engine.errors import InputError

PREFIX = "CLEARCOHORT_"
Positive = Annotated[int, msgspec.Meta(ge=1)]
Address = Annotated[str, msgspec.Meta(pattern=r"^https?://[\w.\-\[\]:]+/?$")]


@dataclass(frozen=True, kw_only=True)
class Settings:
    data_dir: str = platformdirs.user_data_dir("clearcohort", appauthor=False)
    database_url: str = ""  # Empty for SQLite in the data directory.
    public_url: Address = ""
    trusted_proxies: Annotated[int, msgspec.Meta(ge=0)] = 0
    allow_plain_http: bool = False
    require_totp: bool = False
    log_requests: bool = False
    max_upload_mb: Positive = 500
    client_timeout_seconds: Positive = 30
    idle_minutes: Positive = 30
    session_hours: Positive = 12
    web_processes: Positive = 2
    job_slots: Positive = 2
    job_minutes: Positive = 120
    job_memory_mb: Positive = 8192
    job_lease_seconds: Positive = 30
    scheduler: str = ""  # Empty for no Dask cluster.
    scheduler_ca_file: str = ""
    scheduler_cert_file: str = ""
    scheduler_key_file: str = ""
    scheduler_allow_plain: bool = False
    broker_url: Annotated[str, msgspec.Meta(pattern=r"^mqtts?://.")] = ""  # Empty for no listener.
    broker_password: str = ""
    broker_ca_file: str = ""

    @cached_property
    def data_path(self) -> Path:
        return Path(self.data_dir).expanduser().resolve()

    @property
    def cluster(self) -> Scheduler | None:
        if not self.scheduler:
            return None
        files = self.scheduler_ca_file, self.scheduler_cert_file, self.scheduler_key_file
        return Scheduler(self.scheduler, *files, allow_plain=self.scheduler_allow_plain)

    @property
    def uses_tls(self) -> bool:
        return self.public_url.startswith("https://")

    @property
    def measures_path(self) -> Path | None:
        """The clinic's own additions to the dictionary of measures, if it has any."""
        path = self.data_path / "measures.toml"
        return path if path.exists() else None


def load_settings(environment: Mapping[str, str] = os.environ) -> Settings:
    given = {
        field.name: value
        for field in fields(Settings)
        if (value := environment.get(PREFIX + field.name.upper()))
    }
    try:
        return msgspec.convert(given, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).rstrip("`").partition(" - at `$.")
        if name == "public_url":
            problem = "Expected an address with no path, such as https://cohorts.example.org"
        raise InputError(f"The setting {PREFIX}{name.upper()} is wrong: {problem}.") from error
