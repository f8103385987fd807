"""S-LSTM: Zhang, Liu and Song (2018), "Sentence-State LSTM for Text Representation", as in their released code.

Words have states h_i, c_i, which start as x_i. The sentence has g, c_g, which start as their means.
All are [width], and each of T steps computes them from the step before. L and R sum the w words on either side.

l, r, f, s, e, o = σ(W [hL_i; h_i; hR_i] + U x_i + V g + b)       softmax across l, r, f, s, e
c_i = l cL_i + r cR_i + f c_i + s c_g + e x_i                     h_i = o tanh(c_i)

f_g, o_g = σ(W_g g + U_g mean h + b_g)
f_i = σ(W_f g + U_f h_i + b_f)                                    softmax across f_g and every f_i
c_g = f_g c_g + Σ f_i c_i                                         g = o_g tanh(c_g)

logits = W2 tanh(W1 (mean of g and every h_i) + b1) + b2          [classes]

Word vectors are trained.
"""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from tgbench.models.common.declaration import Card, DropRate, WordSettings
from tgbench.models.common.words import WordBatch, WordEmbedding, WordModel
from tgbench.nn.layers import Dropout, tanh
from tgbench.nn.onednn import OneDNNLinear
from tgbench.nn.pooling import pool_masked_mean
from tgbench.training.hooks import clip_gradients


class Settings(WordSettings):
    steps: PositiveInt = 7
    """T, the number of recurrent steps."""
    context: PositiveInt = 1
    """w, the words on each side that a word reads in one step."""
    dropout: DropRate = 0.5
    """The dropout rate."""
    max_gradient_norm: PositiveFloat = 5.0
    """The norm at which gradients are clipped."""
    patience: PositiveInt = 5


CARD = Card(
    title="S-LSTM",
    summary="LSTM states of all words and of the sentence, exchanging information in parallel steps",
    settings=Settings,
    revision=1,
    word_order=True,
    graph=True,
    cost=5,
    threads=4,
    megabytes=3000,
)


def sum_neighbour_states(states: Tensor, context: int) -> tuple[Tensor, Tensor]:
    """Return the sums of the `context` states to the left of each word, and to its right. Padding must be zero."""
    word_count = states.shape[1]
    padded = F.pad(states, (0, 0, context, context))
    left, right = (
        [padded[:, i : i + word_count] for i in range(offset, offset + context)] for offset in (0, context + 1)
    )
    return sum(left[1:], left[0]), sum(right[1:], right[0])


class WordCell(nn.Module):
    def __init__(self, hidden_size: int, context: int) -> None:
        super().__init__()
        self.context = context
        self.w = OneDNNLinear(3 * hidden_size, 6 * hidden_size, bias=False)
        self.u = OneDNNLinear(hidden_size, 6 * hidden_size, bias=False)
        self.v = nn.Linear(hidden_size, 6 * hidden_size)

    def forward(
        self, h: Tensor, c: Tensor, g: Tensor, c_g: Tensor, x: Tensor, u_x: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The next h and c, zero on padding. `u_x` is U x, which no step changes."""
        h_left, h_right = sum_neighbour_states(h, self.context)
        c_left, c_right = sum_neighbour_states(c, self.context)
        gates = (self.w(torch.cat([h_left, h, h_right], dim=2)) + u_x).add_(self.v(g)[:, None]).sigmoid_()
        *mixing_gates, o = gates.chunk(6, dim=2)
        # Gates lie between 0 and 1, so their softmax cannot overflow, and one final division normalises all five.
        left, right, f, s, e = (gate.exp() for gate in mixing_gates)
        c = (left * c_left + right * c_right + f * c + s * c_g[:, None] + e * x) * (mask / (left + right + f + s + e))
        return o * tanh(c), c


class SentenceCell(nn.Module):
    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.own_gates = nn.Linear(2 * hidden_size, 2 * hidden_size)
        self.w_f = nn.Linear(hidden_size, hidden_size)
        self.u_f = OneDNNLinear(hidden_size, hidden_size, bias=False)

    def forward(self, h: Tensor, c: Tensor, g: Tensor, c_g: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The next g and c_g."""
        h_mean = h.sum(dim=1) / mask.sum(dim=1)
        f_g, o_g = self.own_gates(torch.cat([g, h_mean], dim=1)).sigmoid().chunk(2, dim=1)
        f_g, f = f_g.exp(), (self.u_f(h) + self.w_f(g)[:, None]).sigmoid_().exp() * mask
        c_g = (f_g * c_g + (f * c).sum(dim=1)) / (f_g + f.sum(dim=1))
        return o_g * c_g.tanh(), c_g


class SLSTM(nn.Module):
    def __init__(self, embedding: Tensor, class_count: int, settings: Settings) -> None:
        super().__init__()
        self.steps = settings.steps
        self.embedding = WordEmbedding(embedding, trainable=True)
        hidden_size = self.embedding.width
        self.words = WordCell(hidden_size, settings.context)
        self.sentence = SentenceCell(hidden_size)
        self.dropout = Dropout(settings.dropout)
        self.hidden = nn.Linear(hidden_size, 2 * hidden_size)
        self.linear = nn.Linear(2 * hidden_size, class_count)
        for layer in [self.words, self.sentence, self.hidden, self.linear]:
            for parameter in layer.parameters():
                nn.init.normal_(parameter, std=0.1)

    def forward(self, batch: WordBatch) -> Tensor:
        vectors = self.embedding(batch)
        h, x = self.dropout(vectors), self.dropout(vectors)
        u_x = self.words.u(h)
        # Under autocast a single float32 operand would convert every step's states to float32 and back.
        h, x, mask = (tensor.to(u_x.dtype) for tensor in [h, x, batch.mask[..., None]])
        c, g, c_g = x, pool_masked_mean(h, batch.mask), pool_masked_mean(x, batch.mask)
        for _ in range(self.steps):
            (h, c), (g, c_g) = self.words(h, c, g, c_g, x, u_x, mask), self.sentence(h, c, g, c_g, mask)
        mean = (self.dropout(h).sum(dim=1) + g) / (mask.sum(dim=1) + 1)
        return self.linear(self.hidden(mean).tanh())


class Classifier(WordModel[Settings]):
    replayable = True

    def build(self, embedding: Tensor, class_count: int) -> nn.Module:
        return SLSTM(embedding, class_count, self.settings)

    def create_optimiser(self, step_count: int) -> torch.optim.Optimizer:
        return clip_gradients(super().create_optimiser(step_count), self.settings.max_gradient_norm)
