"""The relay's settings, from KNOOT_* variables."""

from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from knoot.core.address import RelayAddress
from knoot.core.memory_api import Provider
from knoot.relay.errors import Trouble

Limit = Annotated[int, Field(ge=0, lt=2**53)]


@dataclass(frozen=True)
class Replica:
    """Where Litestream keeps a copy."""

    url: str
    key_id: str
    secret: str = field(repr=False)
    endpoint: str
    region: str


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KNOOT_", env_ignore_empty=True)

    relay_token: SecretStr | None = None
    registration: Literal["open", "first", "closed"] = "open"
    register_per_hour: int = Field(default=5, ge=0)
    key_provider: Provider = "plaintext"
    public_url: str = ""
    smtp_url: SecretStr | None = None
    mail_from: str = ""
    trusted_proxies: str = "127.0.0.1,::1"
    log_format: Literal["json", "text"] | None = None
    retention_days: float = Field(default=0, ge=0, le=36_500)
    connections: int = Field(default=10_000, ge=1)
    team_connections: int = Field(default=4_000, ge=1)
    team_rate: float = Field(default=500, ge=1, le=10**9)
    client_rate: float = Field(default=20, ge=1, le=10**9)
    quota_repos: Limit = 0
    quota_members: Limit = 0
    quota_events_per_day: Limit = 0
    quota_memory_mb: Limit = 0
    replica_url: str = ""
    replica_key_id: str = ""
    replica_secret: SecretStr | None = None
    replica_endpoint: str = ""
    replica_region: str = ""
    replica_journal_mb: float = Field(default=128, gt=0, le=4096)

    @classmethod
    def from_environment(cls) -> "Settings":
        try:
            settings = cls()
        except ValidationError as error:
            problem = error.errors()[0]
            why = problem["msg"].removeprefix("Value error, ").removesuffix(".")
            variable = f"KNOOT_{problem['loc'][0]}".upper()
            raise Trouble(f"{variable} is not valid: {why}. Fix it, or unset it.") from None
        if settings.smtp_url and not settings.public_url:
            # A link in a mail must never be built from a request's Host, which its sender chose.
            raise Trouble("KNOOT_SMTP_URL needs KNOOT_PUBLIC_URL, the address to use in links.")
        return settings

    @property
    def operator_token(self) -> str:
        return self.relay_token.get_secret_value() if self.relay_token else ""

    @property
    def is_open(self) -> bool:
        """Whether anyone may create a team."""
        return self.registration == "open"

    @property
    def replica(self) -> Replica | None:
        """None until there are credentials."""
        if not (self.replica_url and self.replica_key_id and self.replica_secret):
            return None
        secret, endpoint = self.replica_secret.get_secret_value(), self.replica_endpoint
        return Replica(self.replica_url, self.replica_key_id, secret, endpoint, self.replica_region)

    @property
    def secrets(self) -> list[str]:
        given = (self.relay_token, self.replica_secret)
        smtp = urlsplit(self.smtp_url.get_secret_value()).password if self.smtp_url else None
        return [secret.get_secret_value() for secret in given if secret] + [unquote(smtp or "")]

    @field_validator("trusted_proxies")
    @classmethod
    def _as_networks(cls, listed: str) -> str:
        try:
            names = [] if listed.strip() == "none" else listed.replace(",", " ").split()
            return ",".join(str(ip_network(name, strict=False)) for name in names)
        except ValueError:
            raise ValueError("list addresses or networks, like 10.0.0.5,172.18.0.0/16") from None

    @field_validator("replica_url")
    @classmethod
    def _check_replica(cls, text: str) -> str:
        url = urlsplit(text)
        if text and (url.scheme != "s3" or not url.hostname or "@" in url.netloc):
            raise ValueError("write it like s3://bucket/knoot")
        return text.rstrip("/")

    @field_validator("relay_token", mode="before")
    @classmethod
    def _trim(cls, token: str | None) -> str | None:
        if token is not None and not token.strip():
            raise ValueError("it holds only spaces")
        return token and token.strip()

    @field_validator("public_url")
    @classmethod
    def _as_web_address(cls, url: str) -> str:
        return url and RelayAddress.parse(url).http

    @field_validator("smtp_url")
    @classmethod
    def _check_smtp(cls, secret: SecretStr | None) -> SecretStr | None:
        url = urlsplit(secret.get_secret_value()) if secret else None
        if url and (url.scheme not in ("smtp", "smtps") or not url.hostname or url.port == 0):
            raise ValueError("write it like smtp://user:password@host:587, or with smtps://")
        return secret
