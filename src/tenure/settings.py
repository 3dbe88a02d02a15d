"""The service's settings, and how they and each feature's own are read from the environment."""

import ipaddress
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    Field,
    StringConstraints,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from tenure.errors import TenureError
from tenure.text import Project

# Demotion starts below 40% by default. Nothing moves in between, so noise does not flip a pattern.
PROMOTION_RATE = Decimal("0.60")

# Pasted secrets often end in a line break. Anything else unfit for a header is refused here, since
# an HTTP client's own complaint would print the token.
_Token = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[!-~][ -~]*\s*$")]
_Url = Annotated[str, AfterValidator(lambda url: str(AnyHttpUrl(url.strip())).rstrip("/"))]


class Policy(BaseModel):
    """What an operator may change about the gates, within bounds that keep them meaningful."""

    # Below 10% almost nothing is ever retired; at the promotion rate the band would close.
    demotion_rate: Decimal = Field(Decimal("0.40"), ge=Decimal("0.10"), lt=PROMOTION_RATE)
    # Promotion tolerates two failures in a row, and the window cannot show more than twenty.
    demotion_streak: int = Field(5, ge=3, le=20)
    # One bad day should not undo a promotion. The upper bound is a year.
    demotion_cooldown_hours: float = Field(24, ge=0, le=8760)
    validation_tier: Literal["measured", "verified"] = "measured"
    # The share of sessions that a pattern on trial is withheld from; 0 turns trials off. A fifth
    # fills the withheld arm at a small cost to users. Above 0.9 the served arm would starve.
    holdout_rate: float = Field(0.2, ge=0, le=0.9)
    # A session that never says it ended is closed after this long: more than a slow build or a
    # coffee break, and soon enough that its outcome counts the same day.
    session_quiet_minutes: float = Field(30, gt=0, allow_inf_nan=False)


class Environment(BaseSettings):
    """Settings that are read from `TENURE_*` variables. An empty variable counts as unset."""

    model_config = SettingsConfigDict(env_prefix="TENURE_", env_ignore_empty=True)

    @classmethod
    def load(cls, variables: Mapping[str, str] = {}, /, **given: Any) -> Self:
        """`given` wins over the environment. `variables` says where a given field came from."""
        try:
            return cls(**given)
        except ValidationError as error:  # its own message would quote the value, perhaps a key
            faults = ((str(e["loc"][0]), e["msg"]) for e in error.errors())
            named = (f"{variables.get(f, f'TENURE_{f.upper()}')}: {why}" for f, why in faults)
            raise TenureError("; ".join(named)) from None


class Settings(Environment, Policy):
    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("tenure")
    )
    host: str = "127.0.0.1"
    port: int = Field(8053, ge=0, le=65535)
    role: Literal["api", "worker", "all"] = "all"
    database_url: str | None = Field(None, repr=False)
    admin_token: _Token | None = Field(None, repr=False)
    anonymous_read: bool = False
    # Requests a minute for each token. At 500 a second it stops a runaway loop, and no busy team.
    rate_limit: int = Field(30_000, ge=1)
    # Long enough to look into any recent pattern's source, and 0 keeps raw events for ever.
    retention_days: int = Field(90, ge=0, le=36_500)

    # Kafka is on when this is set: host:port, or several with commas between.
    kafka_bootstrap_servers: str | None = None
    # Put before every topic's name and the group's, so that installations can share a cluster.
    kafka_prefix: str = Field("", pattern=r"^[A-Za-z0-9._-]{0,100}$")
    kafka_group: str = "tenure"
    # For topics that Tenure creates. Six divides evenly among one, two, three or six workers.
    kafka_partitions: int = Field(6, ge=1, le=1000)
    # By default three, or every broker if there are fewer.
    kafka_replicas: int | None = Field(None, ge=1, le=100)
    # Gzip is the one codec that every client reads without an extra package.
    kafka_compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "gzip"
    # How long a dead worker keeps its partitions. Brokers allow 6 s to 30 min by default.
    kafka_session_seconds: float = Field(10, ge=1, le=1800)
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_sasl_username: str | None = None
    kafka_sasl_password: str | None = Field(None, repr=False)
    kafka_ssl_cafile: Path | None = None
    kafka_ssl_certfile: Path | None = None
    kafka_ssl_keyfile: Path | None = None

    # Also read and write OmniIntelligence's topics.
    onex: bool = False
    # ONEX messages name no project, so all of them take this one. None means global.
    onex_project: Project | None = None

    # For the CLI, when the service is not on this machine.
    url: _Url | None = None
    token: _Token | None = Field(None, repr=False)

    @property
    def backups(self) -> Path:
        return self.home / "backups"

    @property
    def demo_home(self) -> Path:
        return self.home / "demo"


def load_settings(**flags: object) -> Settings:
    """Read the environment. Flags that were given win over it."""
    return Settings.load(**{name: value for name, value in flags.items() if value is not None})


@lru_cache(maxsize=16)  # Every request asks.
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
