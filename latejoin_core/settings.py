"""Every setting, declared once: for Python, the command line, TOML and Flower's run config."""

import csv
import difflib
import io
import tomllib
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
)

from latejoin_core.errors import InputError
from latejoin_core.files import PathLike

STRATEGIES = ("fedavg", "fedprox", "fedavgm", "fedadam", "fedyogi", "fedmedian", "fedtrimmedavg")
OWN_STRATEGY = "own:"  # and its class's name: how the settings record a user's Strategy object


def as_list(value: object) -> object:
    """Flower's configs hold only scalars, so a list may also come as comma-separated text."""
    if isinstance(value, str | int):
        return split_list(str(value))
    return value


def split_list(text: str) -> tuple[str, ...]:
    """Comma-separated items. One that holds a comma stands in double quotes."""
    items = (item for line in csv.reader(text.splitlines(), skipinitialspace=True) for item in line)
    return tuple(item.strip() for item in items if item.strip())


Words = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Widths = Annotated[tuple[PositiveInt, ...], BeforeValidator(as_list)]


def dashed(name: str) -> str:
    return name.replace("_", "-")


class Declared(BaseModel):
    """Frozen, validated values whose names are dashed in files and underscored in Python."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Build from user input. None and empty text leave a value at its default."""
        given = {name.replace("-", "_"): value for name, value in values.items()}
        for name in given.keys() - cls.model_fields.keys():
            close = difflib.get_close_matches(name, cls.model_fields, n=1)
            remedy = f"Did you mean {dashed(close[0])}?" if close else "See `latejoin settings`."
            raise InputError(f"There is no setting {dashed(name)!r}. {remedy}")
        try:
            return cls(**{name: value for name, value in given.items() if _is_given(value)})
        except ValidationError as error:
            first = error.errors()[0]
            rule = first["msg"].removeprefix("Input ").removeprefix("Value error, ")
            name = dashed(str(first["loc"][0]))
            raise InputError(f"The setting {name} {rule}, but is {first['input']!r}.") from None

    def updated(self, values: Mapping[str, Any]) -> Self:
        given = {dashed(name): value for name, value in values.items() if _is_given(value)}
        kept = {dashed(name): value for name, value in self if name in self.model_fields_set}
        return self.parse(kept | given)

    def as_config(self) -> dict[str, str]:
        """The values as Flower's run config or node config takes them. Unset stays unset."""
        given = self.model_fields_set
        return {dashed(name): as_text(value) if name in given else "" for name, value in self}


def _is_given(value: object) -> bool:
    return value is not None and not (isinstance(value, str) and not value)


def as_text(value: object) -> str:
    if isinstance(value, tuple):
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(value)
        return line.getvalue()
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _setting(group: str, default: object, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"group": group}, **limits)


def _known_strategy(name: str) -> str:
    if name.lower() in STRATEGIES:
        return name.lower()
    if not name.startswith(OWN_STRATEGY):
        raise ValueError(f"should be one of {', '.join(STRATEGIES)}")
    return name


# The setting `validate` takes the place of a method that pydantic has deprecated.
warnings.filterwarnings("ignore", 'Field name "validate" in "Settings"')


class Settings(Declared):
    """docs/settings.md says which defaults are the paper's."""

    method: str = _setting(  # `method_of` refuses a name that no method has
        "session", "adaptive", "How records are screened, grouped and classified"
    )
    statistics_only: bool = _setting(
        "session", False, "Train no network or experts, so that a session takes just six rounds"
    )
    secure: bool = _setting(
        "session", False, "Mask the sites' replies, so that the server sees only their sums"
    )
    seed: int = _setting("session", 0, "Seed of every random choice", ge=0, lt=2**63)
    scaling: Literal["pooled", "site"] = _setting(
        "session", "pooled", "Standardize with the federation's statistics, or each site's own"
    )
    widths: Widths = _setting(
        "session", (150, 90, 40), "Widths of the network's hidden layers", min_length=1
    )
    base_rounds: int = _setting("session", 20, "Federated rounds of the network", ge=1)
    base_epochs: int = _setting("session", 1, "Local epochs in each of those rounds", ge=1)
    batch_size: int | None = _setting(
        "session", None, "Records in a step. Unset: 4, which `adaptive` may raise", ge=1
    )
    learning_rate: float = _setting("session", 1e-3, "Adam's step size", gt=0, le=1)
    expert_hidden: int = _setting("session", 64, "Hidden width of each expert", ge=1)
    expert_latent: int = _setting("session", 32, "Latent width of each expert", ge=1)
    expert_noise: float = _setting("session", 0.02, "Deviation of the experts' input noise", ge=0)
    expert_l2: float = _setting("session", 1e-4, "L2 coefficient on the experts' weights", ge=0)
    expert_rounds: int = _setting(
        "session",
        30,
        "Federated rounds of the experts. `adaptive`: 5 of 12 epochs, if neither is set",
        ge=1,
    )
    expert_epochs: int = _setting("session", 2, "Local epochs in each of those rounds", ge=1)
    quantile: float = _setting(
        "session", 0.95, "Share of familiar records meant to pass the screen", ge=0.5, le=0.999
    )
    healthy: Annotated[str, BeforeValidator(str)] | None = _setting(
        "session", None, "The class of records with no fault"
    )
    strategy: Annotated[str, AfterValidator(_known_strategy)] = _setting(
        "session", "fedavg", "Flower's strategy for the training rounds"
    )
    fraction: float = _setting(
        "session", 1.0, "Share of the sites asked in each training round", gt=0, le=1
    )
    validate: float = _setting(  # type: ignore[assignment]
        "session", 0.0, "Share of each site's records held back to test the network", ge=0, le=0.5
    )
    proximal_mu: float = _setting("session", 0.1, "Weight of FedProx's term", gt=0)
    server_learning_rate: float | None = _setting(
        "session", None, "The server's step. Unset: 1 for FedAvgM, 0.01 for FedAdam, FedYogi", gt=0
    )
    server_momentum: float = _setting(
        "session", 0.9, "Momentum of FedAvgM, and β₁ of FedAdam and FedYogi", ge=0, lt=1
    )
    server_beta_2: float = _setting("session", 0.99, "β₂ of FedAdam and FedYogi", ge=0, lt=1)
    server_tau: float = _setting("session", 1e-3, "τ of FedAdam and FedYogi", gt=0)
    trim: float = _setting(
        "session", 0.2, "Share of the sites that FedTrimmedAvg cuts from each end", ge=0, lt=0.5
    )

    min_class_records: int = _setting(
        "disclosure", 3, "Distinct records a site needs before it describes a class", ge=1
    )
    min_sites: int = _setting("disclosure", 3, "Sites that a secure sum must be over", ge=2)
    min_class_sites: int = _setting(
        "disclosure", 1, "Sites that a class or column needs to enter a secure session", ge=1
    )
    withhold: Words = _setting(
        "disclosure", (), "Releases kept back, as [SITE:]prototypes, fisher, moments or variation"
    )
    release: Words = _setting("disclosure", (), "Releases sent only on request, as [SITE:]fisher")
    policy: Words = _setting(
        "disclosure", (), "A site's own terms, as [SITE:]FLAG[=VALUE] with a flag of `site run`"
    )

    quorum: int | None = _setting(
        "attendance", None, "Sites needed in every round. Unset: a majority, at least two", ge=1
    )
    start_timeout: float = _setting(
        "attendance", 300.0, "Seconds to wait for the sites at the start", gt=0
    )
    round_timeout: float = _setting(
        "attendance", 600.0, "Seconds to wait for the replies of one round", gt=0
    )
    return_timeout: float = _setting(  # in no file: engines that restart their sites shorten it
        "attendance", 300.0, "Seconds to wait for a site that a round needs", ge=0, exclude=True
    )
    disconnect: Words = _setting(
        "attendance", (), "Outages to rehearse, as SITE:PHASE:ROUND[:ROUNDS]"
    )
    dropout: float = _setting(
        "attendance", 0.0, "Chance that a site is lost for a round", ge=0, lt=1
    )
    slow: Words = _setting(
        "attendance", (), "Sites that miss a training round's deadline, as SITE:CHANCE"
    )
    site_cpus: float = _setting(  # in no message or file, since it says nothing of the model
        "attendance", 1.0, "CPUs that Ray gives a site while it answers", ge=0.01, exclude=True
    )

    groups: int | None = _setting(
        "onboarding", None, "The number of new classes. Unset: the pool decides", ge=0
    )
    memory: str | None = _setting(
        "onboarding", None, "How a retrained network remembers old classes. Unset: the best allowed"
    )
    classifier: str | None = _setting(
        "onboarding",
        None,
        "What decides: network or centres. Unset: the network if `memory` is set",
    )
    false_alarm: float = _setting(
        "onboarding", 0.03, "Largest chance of a new class in a familiar pool", ge=0.001, le=0.5
    )
    min_group_records: int = _setting("onboarding", 5, "Records that a new class needs", ge=3)
    components: int = _setting("onboarding", 4, "Principal components for DBSCAN", ge=1)
    neighbours: int = _setting("onboarding", 6, "DBSCAN's neighbours, the record included", ge=2)
    radius_percentile: float = _setting(
        "onboarding", 60.0, "Percentile of neighbour distances taken as the radius", gt=0, le=100
    )
    adaptation_rounds: int = _setting("onboarding", 20, "Epochs of retraining the network", ge=1)
    prototype_weight: float = _setting("onboarding", 1.0, "Weight of the prototypes' loss", ge=0)
    retain: int = _setting(
        "onboarding", 3, "Records of each old class the joining site may rehearse; 0 forbids", ge=0
    )
    lwf_weight: float = _setting("onboarding", 2e6, "Weight of the distillation loss", ge=0)
    lwf_temperature: float = _setting("onboarding", 2.0, "Temperature of distillation", gt=0)
    ewc_weight: float = _setting("onboarding", 1e12, "Weight of the Fisher penalty", ge=0)

    @classmethod
    def named(cls, *groups: str) -> list[str]:
        """The names of the settings in these groups."""
        wanted = [{"group": group} for group in groups]
        return [
            name for name, field in cls.model_fields.items() if field.json_schema_extra in wanted
        ]


def read_config(path: PathLike | None) -> dict[str, Any]:
    """The settings in a TOML file, not yet validated."""
    if path is None:
        return {}
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
