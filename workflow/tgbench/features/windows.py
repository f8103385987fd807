"""Truncating a text's tokens and splitting them into windows."""

from collections.abc import Callable
from dataclasses import dataclass

from tgbench.errors import InputError

type TokenLists = tuple[list[list[int]], list[list[int]]]
"""Each text's token ids, and its mask, which is 1 on the tokens that the tokeniser adds, such as CLS and SEP."""


@dataclass(frozen=True)
class WindowLayout:
    """The token limits of an encoder. All lengths include the special tokens and the prompt.

    Attributes:
        prompt: A prefix for every window.
        prompt_length: Its number of tokens.
        window_length: The length of every window of a text but the last.
        max_length: Where a text is truncated before it is split.
    """

    prompt: str
    prompt_length: int
    window_length: int
    max_length: int

    def tokenise(
        self, encode: Callable[[list[str]], TokenLists], texts: list[str], unknown_token: str | None
    ) -> TokenLists:
        """Return the concatenated windows of each of `texts`. A text without tokens becomes `unknown_token`.

        `encode` tokenises texts, adds the special tokens and truncates to `max_length`.
        """
        ids, special_masks = encode([self.prompt + text for text in texts])
        for row, special_mask in enumerate(special_masks):
            if special_mask.count(0) <= self.prompt_length:
                (ids[row],), (special_masks[row],) = encode([self.prompt + (unknown_token or "?")])
            elif len(special_mask) > self.window_length:
                start = special_mask.index(0) + self.prompt_length
                end = len(special_mask) - special_mask[::-1].index(0)
                ids[row] = self._split_into_windows(ids[row], start, end)
                special_masks[row] = self._split_into_windows(special_mask, start, end)
        return ids, special_masks

    def _split_into_windows(self, tokens: list[int], start: int, end: int) -> list[int]:
        """Split `tokens[start:end]` into consecutive windows, each between copies of the tokens outside that range."""
        prefix, body, suffix = tokens[:start], tokens[start:end], tokens[end:]
        step = self.window_length - len(prefix) - len(suffix)
        return [
            token for offset in range(0, len(body), step) for token in (*prefix, *body[offset : offset + step], *suffix)
        ]


def create_window_layout(
    max_tokens: int,
    window_tokens: int | None,
    *,
    prompt: str,
    prompt_length: int,
    special_token_count: int,
    position_count: int,
) -> WindowLayout:
    """Return the layout for the settings `max_tokens` and `window_tokens` on an encoder of `position_count` tokens.

    Raises:
        InputError: A window has no room for a token of the text.
    """
    max_length = max_tokens + prompt_length
    window_length = min(window_tokens or max_length, position_count)
    if window_length <= prompt_length + special_token_count:
        raise InputError(
            f"A window of {window_length} tokens holds only special tokens and the prompt. "
            f"Increase max_tokens ({max_tokens}) or window_tokens ({window_tokens})."
        )
    return WindowLayout(prompt, prompt_length, window_length, max_length if window_tokens else window_length)
