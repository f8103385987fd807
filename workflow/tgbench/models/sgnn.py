"""SGNN: Zhao et al. (2021). ESGNN with alpha = 0, so that H(l+1) = Â H(l), equation 4."""

from typing import Annotated

from pydantic import Field

from tgbench.models.common.declaration import Card
from tgbench.models.esgnn import Classifier
from tgbench.models.esgnn import Settings as EsgnnSettings

__all__ = ["CARD", "Classifier", "Settings"]


class Settings(EsgnnSettings):
    alpha: Annotated[float, Field(ge=0, le=0)] = 0.0
    """Always 0: SGNN is ESGNN without the initial residual."""


CARD = Card(
    title="SGNN",
    summary="Bi-LSTM states spread over a window graph",
    settings=Settings,
    revision=1,
    word_order=True,
    graph=True,
    cost=0.65,
)
