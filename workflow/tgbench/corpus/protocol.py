"""The specification of a split, which `splits.draw_split` implements."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tgbench.schema import StrictModel

Fraction = Annotated[float, Field(gt=0, lt=1)]


class SplitProtocol(StrictModel):
    """The sizes of a split's parts. The fields apply in the order in which they are declared."""

    sample_per_class: PositiveInt | None = None
    """Use only this many rows of each class."""
    test: Literal["shipped"] | NonNegativeInt | Fraction = 0.3
    """The corpus's own test part, or a random number or fraction of the rows."""
    test_from_end: bool | None = None
    """With a fraction as `test`, take the last rows of each class in file order, and not random ones."""
    folds: Annotated[int, Field(ge=2)] | None = None
    """Cross-validation, in place of `test`: seed s tests on fold s mod folds of shuffle s div folds."""
    train_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    """Keep the labels of this fraction of the training part, validation included; the rest is unlabelled."""
    labels_per_class: PositiveInt | None = None
    """Train on this many rows of each class. Rows left after validation join the test part."""
    label_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Then add random rows, until the training rows are this fraction of `total`."""
    validation: Literal["shipped"] | NonNegativeInt | Fraction = 0.1
    """The corpus's own validation part, a number of rows, or a fraction of the training part."""
    validation_per_class: PositiveInt | None = None
    """With `labels_per_class`, in place of `validation`: this many of each class's remaining rows."""
    total: PositiveInt | None = None
    """Sample the test part down until the three parts have this many rows together."""
    keep_repeats_together: bool = True
    """Duplicates, ignoring case and spacing, get one role and count once. The papers' splits do not do this."""
    group_near_duplicates: bool | None = None
    """With `keep_repeats_together`, near duplicates count too. It is the default of a dataset with a `path`."""

    @property
    def has_validation_part(self) -> bool:
        return bool(self.validation_per_class or self.validation)

    @property
    def has_test_part(self) -> bool:
        return bool(self.test or self.labels_per_class)

    @property
    def has_fixed_test_part(self) -> bool:
        """Whether no test text of one seed is a training text of another."""
        # Which copy of a duplicate decides its group's position depends on the seed.
        is_fixed = self.test == "shipped" or bool(self.test_from_end and not self.keep_repeats_together)
        return is_fixed and not self.folds and not self.labels_per_class

    @model_validator(mode="after")
    def _check_test_from_end(self) -> Self:
        if self.test_from_end and (self.folds or self.sample_per_class or not isinstance(self.test, float)):
            raise ValueError(
                f"test_from_end needs a fraction as test, and neither folds nor sample_per_class; got test="
                f"{self.test!r}, folds={self.folds} and sample_per_class={self.sample_per_class}."
            )
        return self

    @model_validator(mode="after")
    def _check_few_label_keys(self) -> Self:
        if self.label_share and not self.labels_per_class:
            raise ValueError(
                f"label_share is {self.label_share}, but it adds to labels_per_class, which is not set. "
                "Did you mean train_share?"
            )
        if self.validation_per_class and not self.labels_per_class:
            raise ValueError(
                f"validation_per_class is {self.validation_per_class}, but labels_per_class is not set. "
                "Set it, or use validation."
            )
        return self
