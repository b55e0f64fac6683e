"""Settings come from the environment. Each service declares those that only it needs."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from henshin_runtime.errors import Misconfigured

BUS_USER, BUS_PASSWORD = "henshin", "bus-password"
"""The login of the bus that `henshin up` starts, and the file in HENSHIN_DATA that has its password."""

Environment = Mapping[str, str]
BaseUrl = Annotated[str, Field(pattern=r"^https?://[^/\s]+"), AfterValidator(lambda url: url.rstrip("/"))]


class SettingsGroup(BaseModel):
    """A field `smtp_url` is read from HENSHIN_SMTP_URL, unless it has an alias of its own."""

    model_config = ConfigDict(frozen=True, alias_generator=lambda field: f"HENSHIN_{field.upper()}")

    @classmethod
    def read(cls, environment: Environment) -> Self:
        try:
            return cls.model_validate({name: value for name, value in environment.items() if value})
        except ValidationError as error:
            described = {field.alias: field.description for field in cls.model_fields.values()}
            faults = []
            # The value is never repeated: it may hold a password.
            for fault in error.errors(include_input=False):
                name = str(fault["loc"][0]) if fault["loc"] else ""
                problem = fault["msg"].removeprefix("Value error, ")
                if fault["type"] == "missing":
                    problem = f"{name} is not set."
                elif name:
                    problem = f"{name} is not valid: {problem}."
                faults.append(f"{problem} {described.get(name) or ''}".strip())
            raise Misconfigured("\n".join(faults)) from None


class Settings(SettingsGroup):
    playbook: Path = Path("playbook")
    data: Path = Path(".henshin")
    nats_url: str = Field(
        default="nats://127.0.0.1:4222",
        pattern=r"^(nats|tls)://[^,\s]+(\s*,\s*(nats|tls)://[^,\s]+)*$",
        description="Write nats://host:4222, comma-separated for a cluster.",
    )
    prefix: str = Field(
        default="henshin", pattern=r"^[a-z][a-z0-9-]*$", description="Use a-z, 0-9 and hyphens."
    )
    http_host: str = "127.0.0.1"
    http_port: int = Field(default=8300, ge=1, le=65535)
    public_url: BaseUrl = "http://127.0.0.1:8300"
    console_url: BaseUrl = "http://127.0.0.1:8303"

    @property
    def bus_servers(self) -> list[str]:
        password = ""
        if "nats_url" not in self.model_fields_set:
            with suppress(OSError):
                password = (self.data / BUS_PASSWORD).read_text().strip()
        urls = self.nats_url.replace("//", f"//{BUS_USER}:{password}@") if password else self.nats_url
        return [url.strip() for url in urls.split(",")]
