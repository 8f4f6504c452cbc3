"""A checkpoint's tokenizer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from weaves.models.storage import Storage
from weaves.spec.errors import BadInput
from weaves.spec.files import read_text

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_END_OF_TEXT = "<|endoftext|>"


def load_tokenizer(storage: Storage) -> Tokenizer:
    """From `tokenizer.json`, or else from the two files of GPT-2's byte-level encoding."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    first = storage.find("tokenizer.json", "vocab.json")
    whole = first if first and first.name == "tokenizer.json" else None
    files = [whole] if whole else [first, storage.find("merges.txt")]
    if None in files:
        raise BadInput(f"`{storage.name}` has no tokenizer.json, nor vocab.json and merges.txt")
    text = read_text(whole) if whole else ""
    try:
        if whole:
            tokenizer = Tokenizer.from_str(text)
        else:
            tokenizer = Tokenizer(models.BPE.from_file(*map(str, files)))
            tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            tokenizer.decoder = decoders.ByteLevel()
            if tokenizer.token_to_id(_END_OF_TEXT) is not None:
                tokenizer.add_special_tokens([_END_OF_TEXT])
    except Exception as error:  # `tokenizers` raises no narrower class
        raise BadInput(f"{' and '.join(map(str, files))}: not a tokenizer ({error})") from error
    tokenizer.no_truncation()  # a file saved after training may cut or pad every text
    tokenizer.no_padding()
    return tokenizer


def encode(tokenizer: Tokenizer, prompt: str, vocabulary: int) -> list[int]:
    try:
        prompt.encode()
    except UnicodeEncodeError as error:
        raise BadInput(f"the prompt is not valid UTF-8, at character {error.start + 1}") from error
    ids: list[int] = tokenizer.encode(prompt).ids
    if not ids:
        raise BadInput("the tokenizer gives no tokens for this prompt")
    if max(ids) >= vocabulary:
        raise BadInput(
            f"the tokenizer gives token {max(ids)}, but the model has only {vocabulary} tokens"
        )
    return ids
