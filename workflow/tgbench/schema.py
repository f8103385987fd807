"""Validating and merging configs and settings."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from tgbench.errors import InputError, create_unknown_name_error

DEVICE_PATTERN = r"^(auto|cpu|cuda(:\d+)?)$"


class StrictModel(BaseModel):
    """A frozen pydantic model that rejects unknown keys, and suggests the closest valid one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                if key not in cls.model_fields:
                    raise create_unknown_name_error("key", key, cls.model_fields)
        return values

    @classmethod
    def parse(cls, values: Any, location: str) -> Self:
        """Return a user's `values` as an instance, or raise an `InputError` that starts with `location`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first_error = error.errors()[0]
            key_path = ".".join([location, *map(str, first_error["loc"])])
            raise InputError(f"{key_path}: {first_error['msg'].removeprefix('Value error, ')}") from None


def merge_configs(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `base` updated with `overrides` as Snakemake does: mappings are merged, and other values replaced."""
    result = dict(base)
    for key, value in overrides.items():
        is_nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merge_configs(base[key], value) if is_nested else value
    return result
