"""Every setting. A command reads them from `TENURE_*` variables once, and passes them down.

The docstring under a setting is its entry in docs/reference/settings.md.
"""

import base64
import ipaddress
import os
import shlex
import sys
from decimal import Decimal
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import platformdirs
from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    SecretStr,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tenure.core.errors import TenureError
from tenure.core.text import Project

DEFAULT_PORT = 8053

# Demotion starts below 40% by default. Nothing moves in between, so noise does not flip a pattern.
PROMOTION_RATE = Decimal("0.60")
# How a GitLab secret begins that signs a delivery, rather than being sent with it.
SIGNING_TOKEN = "whsec_"

# Pasted secrets often end in a line break. Anything else unfit for a header is refused here, since
# an HTTP client's own complaint would print the token.
_TOKEN = r"^\s*[!-~][ -~]*\s*$"
_Token = Annotated[str, StringConstraints(strip_whitespace=True, pattern=_TOKEN)]
_OMITTED = r"^(\s*(tenure\.)?(tool\.called|turn\.ended)\s*(,|$))*$"
_PREFIX = r"^[A-Za-z0-9._-]{0,100}$"
_LANGUAGE = r"^([a-z]{2,3})?$"
# Pydantic's own complaint would show the expression.
_SHOULD_BE = {
    _TOKEN: "one line of plain ASCII characters",
    _OMITTED: "tool.called, turn.ended, or both with a comma between",
    _PREFIX: "up to 100 letters, digits, dots, dashes and underscores",
    _LANGUAGE: "a code of two or three small letters, such as en",
}
_Url = Annotated[str, AfterValidator(lambda url: str(AnyHttpUrl(url.strip())).rstrip("/"))]
_CommasBetween = BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)


def _signing_token(secret: str) -> str:
    key = secret.removeprefix(SIGNING_TOKEN)
    if key != secret and not base64.b64decode(key, validate=True):
        raise ValueError("a signing token has Base64 after its prefix")
    return secret


def _pairs(given: object) -> object:
    if not isinstance(given, str):
        return given
    pairs = [pair.rpartition("=") for pair in given.split(",") if pair.strip()]
    if not all(key.strip(" /\\") for key, _, _ in pairs):
        raise ValueError("give FOLDER=PROJECT, with commas between")
    return {key.strip(): value for key, _, value in pairs}


# A group's name may have spaces in it.
_People = Annotated[
    list[Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]],
    NoDecode,
    BeforeValidator(lambda v: [*filter(str.strip, v.split(","))] if isinstance(v, str) else v),
]

RoleName = Literal["writer", "reviewer", "judge", "checker", "vision"]
ROLES = get_args(RoleName)
# Several pages, or a label for each claim in them, are much longer than a judge's answer.
_LONG_ANSWERS = {"output_tokens": 16_000, "timeout_seconds": 900}


class Policy(BaseModel):
    """What an operator may change about promotion and retirement, within meaningful bounds."""

    demotion_rate: Decimal = Field(Decimal("0.40"), ge=Decimal("0.10"), lt=PROMOTION_RATE)
    """A served pattern is retired when its success rate falls below this. Under 0.10 almost nothing
    would be retired, and at 0.60, the promotion rate, noise would flip patterns."""
    demotion_streak: int = Field(5, ge=3, le=20)
    """A served pattern is retired after this many failed sessions in a row. Promotion tolerates
    two, and only the last twenty sessions count."""
    demotion_cooldown_hours: float = Field(24, ge=0, le=8760)
    """How long after a promotion failed sessions cannot retire a pattern, so that one bad day does
    not undo it."""
    validation_tier: Literal["measured", "verified"] = "measured"
    """The evidence that validation needs: a pipeline's successful run (`measured`), or a trial that
    shows an effect (`verified`)."""
    holdout_rate: float = Field(0.2, ge=0, le=0.9)
    """The share of sessions that go without a pattern on trial; 0 turns trials off. A fifth costs
    users little. While this is unset, a rule that is tried on its own mistake starts at 0.5."""
    session_quiet_minutes: float = Field(30, gt=0, allow_inf_nan=False)
    """A session that never reports its end is closed after this much silence. The default outlasts
    a slow build or a coffee break."""
    omit_events: str = Field("", pattern=_OMITTED)
    """Event types not to store: `tool.called`, `turn.ended`, or both with a comma between. A hook
    or an import that sees this variable does not send them."""

    @property
    def omitted_types(self) -> list[str]:
        names = filter(None, map(str.strip, self.omit_events.split(",")))
        return [f"tenure.{name.removeprefix('tenure.')}" for name in names]


class ModelSettings(BaseModel):
    """Which model to ask: `TENURE_LLM_*` for every role, or such as `TENURE_WRITER_*` for one."""

    model: str = Field("", max_length=100)
    """The model's name, as its provider spells it."""
    api: Literal[
        "openai",
        "anthropic",
        "command",
        "command,openai",
        "command,anthropic",
        "openai,command",
        "anthropic,command",
    ] = "openai"
    """`openai` for any compatible chat-completions server, `anthropic`, or `command` for a program.
    With two, as in `command,anthropic`, the second is asked when the first is unavailable."""
    command: str = Field("", repr=False)
    """The preset `claude-code` or `codex`, or any program with its arguments. Put `||` between
    several. A role's own command implies the API `command`."""
    daily_launches: int = Field(100, ge=0)
    """Programs started in one UTC day, by all processes. The default is twice what ten documents
    and a calibration take, and too few for a loop to use up a quota."""
    launches_at_once: int = Field(4, ge=1)
    """Programs that one process runs at a time, each of some hundreds of megabytes. It covers all
    roles, so only `TENURE_LLM_` sets it."""
    url: HttpUrl | None = Field(None, repr=False)
    """The API's address, such as `https://api.anthropic.com` or `http://localhost:11434/v1`. It has
    no default, so that nothing goes to a place that you did not name."""
    api_key: SecretStr = SecretStr("")
    """The API's key. It is never logged or stored."""
    daily_tokens: int = Field(200_000, ge=0)
    """Tokens in one UTC day, for all processes. The default covers some twenty full-sized sessions,
    and is a small bill if left on by mistake."""
    timeout_seconds: float = Field(120, gt=0, le=3600)
    """For one attempt; a local model on a processor can need minutes. While this is unset, a
    program gets 600, and the writer and the reviewer 900."""
    output_tokens: int = Field(4_000, ge=1, le=200_000)
    """The longest answer from an API, with room for a reasoning model to think. While this is
    unset, the writer and the reviewer get 16,000."""
    output_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """What an OpenAI-style request calls that limit: by default `max_completion_tokens` for OpenAI
    and Azure, and `max_tokens` for others. Set it for a gateway."""
    json_schema: bool | None = None
    """Has the server hold the model to a strict schema. Small local models need it, and some
    providers refuse it. While this is unset, Anthropic, OpenAI and Azure get a schema, and a call
    that is refused for it is repeated without."""

    @property
    def back_ends(self) -> list["ModelSettings"]:
        """In the order of asking. Each has one API or one program."""
        # A program starts up, and retries, within its one attempt.
        patience = {} if "timeout_seconds" in self.model_fields_set else {"timeout_seconds": 600}
        programs = [{"command": line, **patience} for line in _command_lines(self.command)]
        return [
            self.model_copy(update={"api": api, **each})
            for api in self.api.split(",")
            for each in (programs if api == "command" else [{"command": ""}])
        ]

    def lacks(self) -> list[str]:
        """The settings without which it cannot be asked."""
        needed = ["COMMAND"] if "command" in self.api else []
        needed += ["URL", "MODEL"] if self.api != "command" else []
        return [name for name in needed if not getattr(self, name.lower())]

    @field_validator("api", mode="before")
    @classmethod
    def _without_spaces(cls, api: object) -> object:
        return api.replace(" ", "") if isinstance(api, str) else api

    @field_validator("command")
    @classmethod
    def _splits_into_words(cls, command: str) -> str:
        return " || ".join(_command_lines(command))

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        # An HTTP library quotes the header that it refuses, and that would reach the log.
        text = key.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()):
            raise ValueError("holds a character that no key has")
        return SecretStr(text)


def _command_lines(command: str) -> list[str]:
    parts = groupby(shlex.split(command), lambda word: word == "||")
    return [shlex.join(words) for is_divider, words in parts if not is_divider]


class Settings(BaseSettings, Policy):
    """An empty variable counts as unset. `TENURE_WRITER_API_KEY` fills `writer.api_key`."""

    model_config = SettingsConfigDict(
        env_prefix="TENURE_",
        env_ignore_empty=True,
        env_nested_delimiter="_",
        env_nested_max_split=1,
    )

    home: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("tenure")
    )
    """Holds the embedded database, `admin-token` and the hook's spool. By default it is `tenure` in
    your user's data folder."""
    host: str = "127.0.0.1"
    """The address that the service listens on."""
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)
    """The port that the service listens on; 0 takes a free one."""
    role: Literal["api", "worker", "all"] = "all"
    """Whether this process answers requests (`api`), does the background work (`worker`), or
    both."""
    database_url: str | None = Field(None, repr=False)
    """A `postgresql://` URL of a UTF-8 database that only Tenure uses. Without it, Tenure runs an
    embedded Postgres in its home."""
    admin_token: _Token | None = Field(None, repr=False)
    """The token that may do everything. Without it, one is made in the home at the first start. Set
    it when processes do not share a home."""
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, _CommasBetween] = Field([])
    """Addresses or networks whose `X-Forwarded-Proto` is believed, with commas between. Without
    any, only a proxy on this machine is."""
    anonymous_read: bool = False
    """Serve the pattern list without a token, even when listening on more than loopback."""
    rate_limit: int = Field(30_000, ge=1)
    """Requests a minute for each token, in each API process. The default stops a runaway loop, and
    no busy team."""
    retention_days: int = Field(90, ge=0, le=36_500)
    """Raw events and dead letters are removed this long after they arrive; 0 keeps them for ever.
    The default is long enough to look into any recent pattern's source."""

    oidc_issuer: _Url | None = None
    """The address of an OpenID Connect provider. The console then offers a sign-in through it."""
    oidc_client_id: str = ""
    """Tenure's client id at that provider."""
    oidc_client_secret: _Token | None = Field(None, repr=False)
    """Tenure's client secret at that provider."""
    oidc_scopes: str = "openid email profile"
    """The scopes that Tenure asks the provider for."""
    oidc_groups_claim: str = "groups"
    """The claim that lists a person's groups."""
    oidc_readers: _People = Field([])
    """Who gets the `read` scope: addresses, `@domain`, `group:NAME` or `*`, with commas between.
    Nobody by default, since a public provider signs in the whole world."""
    oidc_reviewers: _People = Field([])
    """Who gets the `review` scope, in the same form."""
    oidc_admins: _People = Field([])
    """Who gets the `admin` scope, in the same form."""

    queue_webhook_url: HttpUrl | None = Field(None, repr=False)
    """Workers post here whatever enters the review queue."""
    queue_webhook_secret: _Token | None = Field(None, repr=False)
    """Signs those posts, in the header `X-Tenure-Signature`."""

    kafka_bootstrap_servers: str | None = None
    """Turns Kafka on: `host:port`, or several with commas between. Give it to API processes too."""
    kafka_prefix: str = Field("", pattern=_PREFIX)
    """Put before the name of every topic and of the group, so that installations can share a
    cluster."""
    kafka_group: str = "tenure"
    """The consumer group. A new one starts at the oldest message."""
    kafka_partitions: int = Field(6, ge=1, le=1000)
    """For topics that Tenure creates. At most this many workers read a topic; six divides evenly
    among one, two, three or six."""
    kafka_replicas: int | None = Field(None, ge=1, le=100)
    """For topics that Tenure creates. By default three, or every broker if there are fewer."""
    kafka_compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "gzip"
    """For what Tenure publishes. Gzip is the one codec that every client reads without an extra
    package."""
    kafka_session_seconds: float = Field(10, ge=1, le=1800)
    """How long a dead worker keeps its partitions. Brokers allow 6 seconds to 30 minutes by
    default."""
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    """Whether connections to the brokers use TLS, a password, or both."""
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """How the password is presented."""
    kafka_sasl_username: str | None = None
    """The user name for SASL."""
    kafka_sasl_password: str | None = Field(None, repr=False)
    """The password for SASL."""
    kafka_ssl_cafile: Path | None = None
    """PEM certificates to trust in place of the system's. The broker's name is always checked."""
    kafka_ssl_certfile: Path | None = None
    """A client certificate, in PEM."""
    kafka_ssl_keyfile: Path | None = None
    """That certificate's private key, in PEM."""

    onex: bool = False
    """Also read and write OmniIntelligence's Kafka topics."""
    onex_shadow: bool = False
    """Read those topics and write none, so that OmniIntelligence can go on running."""
    onex_project: Project | None = None
    """The project of messages whose session has no known folder, and of proposals. Without it,
    proposals are global."""
    onex_folders: Annotated[dict[str, Project], NoDecode, BeforeValidator(_pairs)] = Field({})
    """`FOLDER=PROJECT`, with commas between, for folders that are not named as their project is."""

    github_webhook_secret: _Token | None = Field(None, repr=False)
    """Turns on GitHub's webhook, and checks its signatures."""
    gitlab_webhook_secret: Annotated[_Token, AfterValidator(_signing_token)] | None = Field(
        None, repr=False
    )
    """Turns on GitLab's webhook. It is the secret token, or a signing token (`whsec_…`)."""

    llm: ModelSettings = ModelSettings()
    """What all roles share, and the reflector's model."""
    reflect: bool = False
    """Have the `TENURE_LLM_` model read finished sessions and suggest lessons."""
    reflect_bytes: int = Field(80_000, ge=4_000, le=2_000_000)
    """How much of sessions one such request holds. The default is some 20,000 tokens: a dozen
    sessions, enough to show what recurs. Lower it for a small context."""
    share_sessions: bool = False
    """Let agents read digests of everyone's sessions, even when the service listens on more than
    loopback."""
    # Each is None unless its own model is named: a model for one job is no consent to another.
    writer: ModelSettings | None = None
    """The model that drafts pages, and writes and answers test questions."""
    reviewer: ModelSettings | None = None
    """The model that checks a draft's claims, and grades answers."""
    judge: ModelSettings | None = None
    """The model that admits and labels sources, and checks reports about pages."""
    checker: ModelSettings | None = None
    """The model that checks code against patterns."""
    vision: ModelSettings | None = None
    """The model that reads images and scanned pages that are added as sources."""

    speech_model: str = Field("", max_length=200)
    """What transcribes a recording that has no subtitles: an ONNX Whisper on Hugging Face, such as
    `Xenova/whisper-tiny`, or a folder with one. With `TENURE_SPEECH_URL`, that server's model."""
    speech_url: HttpUrl | None = Field(None, repr=False)
    """An OpenAI-style server that transcribes, such as `https://api.openai.com/v1`. Without it, the
    model runs in the command, and no sound leaves the machine."""
    speech_api_key: _Token | None = Field(None, repr=False)
    """That server's key."""
    speech_language: str = Field("", pattern=_LANGUAGE)
    """Of the speech, such as `en`. Without it, the model judges for each half minute."""

    compile_chars: int = Field(60_000, ge=1_000, le=2_000_000)
    """Characters of sources that one compile job sends, and as many again of existing pages. The
    default comes to 30,000 tokens in all."""
    semantic: bool = False
    """Search by meaning as well as by words. It needs the `semantic` extra, downloads a model, and
    doubles the service's memory."""
    semantic_model_folder: Path | None = None
    """A copy of that model, with `tokenizer.json` and `onnx/model.onnx`. Nothing is then
    downloaded."""
    rerank: bool = False
    """Have a model put the best hits by words in order. It needs the `rerank` extra, downloads the
    model, and adds a second or two to a search."""
    rerank_model_folder: Path | None = None
    """A copy of that model, with `config.json`, `tokenizer.json` and `model.safetensors`. Nothing
    is then downloaded."""
    fetch_allow: Annotated[list[IPvAnyNetwork], NoDecode, _CommasBetween] = Field([])
    """Private addresses or networks from which a URL or a feed may be fetched, with commas
    between."""
    collect_from: Annotated[list[str], NoDecode, _CommasBetween] = Field([])
    """What a collector that was added from another machine may read, with commas between: folders
    and cookies files by their whole paths, hosts or `*` for any, and plug-ins as
    `collector:NAME`."""

    url: _Url | None = None
    """Where commands, the hook and `tenure.client` find the service. Without it they look on this
    machine."""
    token: _Token | None = Field(None, repr=False)
    """The token that they send. Commands and the hook find a local service's token themselves."""

    @field_validator("port", mode="before")
    @classmethod
    def _unless_a_link(cls, port: object) -> object:
        if not str(port).startswith(("tcp://", "udp://")):
            return port
        _say_once(f"Ignoring TENURE_PORT={port}, which Kubernetes sets for a Service of that name.")
        return DEFAULT_PORT

    @field_validator("oidc_client_id")
    @classmethod
    def _given_with_an_issuer(cls, client_id: str, info: ValidationInfo) -> str:
        if info.data.get("oidc_issuer") and not client_id:
            raise ValueError("TENURE_OIDC_ISSUER needs it")
        return client_id

    @field_validator("oidc_readers", "oidc_reviewers", "oidc_admins")
    @classmethod
    def _name_people(cls, entries: list[str]) -> list[str]:
        if not all(each == "*" or "@" in each or each.startswith("group:") for each in entries):
            raise ValueError("each entry is an address, @domain, group:NAME or *")
        return entries

    @field_validator(*ROLES)
    @classmethod
    def _inherit(cls, own: ModelSettings | None, info: ValidationInfo) -> ModelSettings | None:
        shared = info.data.get("llm")
        if not (own and shared and (own.model or own.command or "command" in own.api)):
            return None
        # The shared key belongs to the shared address, and must not follow a role to another.
        kept_back = {"model", *(("api", "api_key") if own.url else ())}
        return own.model_copy(
            update=(_LONG_ANSWERS if info.field_name in ("writer", "reviewer") else {})
            | shared.model_dump(exclude_unset=True, exclude=kept_back)
            | ({"api": "command"} if own.command else {})
            | own.model_dump(exclude_unset=True)
        )

    def require_model_urls(self) -> None:
        """For a service. A command that only talks to one has no need of them."""
        if self.reflect and (lacking := self.llm.lacks()):
            names = " and ".join(f"TENURE_LLM_{name}" for name in lacking)
            raise TenureError(f"TENURE_REFLECT needs {names}.")
        for name in ROLES:
            if (own := getattr(self, name)) and (lacking := own.lacks()):
                prefix, first = f"TENURE_{name.upper()}", lacking[0]
                shared = "" if first == "MODEL" else f" or TENURE_LLM_{first}"
                cause = "MODEL" if own.model else "API"
                raise TenureError(f"{prefix}_{cause} needs {prefix}_{first}{shared}.")

    @property
    def reads_onex(self) -> bool:
        return self.onex or self.onex_shadow

    @property
    def writes_onex(self) -> bool:
        return self.onex and not self.onex_shadow

    @property
    def can_compile(self) -> bool:
        """Nothing is written that nobody could review."""
        return bool(self.writer and self.reviewer)

    @property
    def backups(self) -> Path | None:
        """Where the embedded database is saved before an upgrade."""
        return None if self.database_url else self.home / "backups"

    @property
    def demo_home(self) -> Path:
        return self.home / "demo"


def load_settings(**flags: Any) -> Settings:
    """Read the environment. Flags that were given win over it."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:  # its own message would quote the value, perhaps a key
        faults = (f"{_variable(*fault['loc'])}: {_complaint(fault)}" for fault in error.errors())
        raise TenureError("; ".join(faults)) from None


def environment_for_programs() -> dict[str, str]:
    """Ours, without Tenure's own tokens, keys and addresses."""
    return {name: value for name, value in os.environ.items() if not name.startswith("TENURE_")}


@lru_cache
def _say_once(notice: str) -> None:
    print(notice, file=sys.stderr)


def _complaint(fault: ErrorDetails) -> str:
    expected = _SHOULD_BE.get(fault.get("ctx", {}).get("pattern", ""))
    return f"It should be {expected}" if expected else fault["msg"]


def _variable(field: int | str, part: int | str = "", *_: object) -> str:
    name = f"{field}_{part}" if part and field in ("llm", *ROLES) else field
    return f"TENURE_{name}".upper()


@lru_cache(maxsize=16)  # Every request asks.
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
