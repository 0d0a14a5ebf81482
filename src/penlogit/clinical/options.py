"""The options of `inspect`, `analyze` and `validate`, and their validation."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from penlogit.errors import InputError


def to_texts(value: Any) -> list[str]:
    """Convert one value or many to a list of text. A mapping becomes `COLUMN=VALUE` entries."""
    if isinstance(value, dict):
        return [f"{name}={each}" for name, entry in value.items() for each in to_texts(entry)]
    is_collection = hasattr(value, "__iter__") and not isinstance(value, str)
    return [str(entry) for entry in (value if is_collection else [value]) if entry is not None]


Texts = Annotated[list[str], BeforeValidator(to_texts)]
Proportion = Annotated[float, Field(gt=0, lt=1)]


class Options(BaseModel):
    """The keywords of `analyze`. Each is the command-line option of the same name."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    positive: Texts = []
    negative: Texts = []
    patient: str | None = None
    drop: Texts = []
    keep: Texts = []
    categorical: Texts = []
    numeric: Texts = []
    reference: Texts = []
    missing: Texts = []
    groups: Path | dict[str, str] | None = None

    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None

    methods: Texts = []
    threshold: Proportion | None = None
    prevalence: Proportion | None = None
    folds: int = Field(10, ge=2, le=100)
    repeats: int = Field(3, ge=1, le=100)
    bootstraps: int = Field(100, ge=2, le=5000)
    seed: int = Field(0, ge=0, lt=2**32)
    jobs: int = Field(-1, ge=-1, le=1024)

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(include={"sheet", "header", "encoding", "decimal"})


def check_options(keywords: dict[str, Any]) -> Options:
    """Return `keywords` as `Options`, or raise InputError for the first invalid one."""
    try:
        options = Options(**keywords)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "no such option" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise InputError(f"--{first['loc'][0]} {first['input']!r}: {problem}") from None
    if options.jobs == 0:
        raise InputError("--jobs is a number of processes, or -1 for one a core")
    return options
