"""The model library: each family's term, and how `transformers` checkpoints describe it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from weaves.models import gpt2
from weaves.models.settings import Settings
from weaves.spec.errors import BadInput, suggestion
from weaves.spec.model import Model
from weaves.spec.shorthand.term import Term


@dataclass(frozen=True)
class Variant:
    """The member of a family that one configuration describes."""

    term: Term
    sizes: Mapping[str, int]
    context: int
    """The most tokens that it reads."""
    end_of_text: frozenset[int]
    copies: Mapping[str, str] = field(default_factory=dict)
    """Keys under which a file may hold a tied weight again, each with that weight's name."""


@dataclass(frozen=True)
class Family:
    name: str
    model_type: str
    architectures: tuple[str, ...]
    term: Callable[[], Term]
    limits: tuple[str, ...]
    read: Callable[[Settings], Variant]
    prefix: str
    """What a checkpoint's keys may have before the term's parameter names."""
    buffers: str
    """A pattern for the keys that hold no weight, which old checkpoints saved anyway."""


_ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


def _read_gpt2(settings: Settings) -> Variant:
    settings.only(
        add_cross_attention=False,
        cross_attention_hidden_size=None,
        n_special=0,
        reorder_and_upcast_attn=False,
        scale_attn_by_inverse_layer_idx=False,
        scale_attn_weights=True,
    )
    settings.inert("is_decoder", "n_ctx", "predict_special_tokens", "summary_activation")
    settings.inert("summary_first_dropout", "summary_proj_to_labels")
    settings.inert("summary_type", "summary_use_proj")
    width = settings.size("n_embd", 768, "hidden_size")
    sizes = {
        "vocab": settings.size("vocab_size", 50257),
        "positions": settings.size("n_positions", 1024, "max_position_embeddings"),
        "width": width,
        "heads": settings.size("n_head", 12, "num_attention_heads"),
        "hidden": 4 * width if settings.get("n_inner") is None else settings.size("n_inner", 0),
        "layers": settings.size("n_layer", 12, "num_hidden_layers"),
    }
    tied = settings.flag("tie_word_embeddings", True)
    term = gpt2.gpt2(
        epsilon=settings.number("layer_norm_epsilon", 1e-5),
        activation=settings.choice("activation_function", "gelu_new", _ACTIVATIONS),
        embedding_dropout=settings.number("embd_pdrop", 0.1, most=1),
        attention_dropout=settings.number("attn_pdrop", 0.1, most=1),
        residual_dropout=settings.number("resid_pdrop", 0.1, most=1),
        tied=tied,
    )
    copies = {"lm_head.weight": "wte.weight"} if tied else {}
    return Variant(term, sizes, sizes["positions"], settings.tokens("eos_token_id", 50256), copies)


FAMILIES = (
    Family(
        name="gpt2",
        model_type="gpt2",
        architectures=("GPT2LMHeadModel", "GPT2Model"),
        term=gpt2.gpt2,
        limits=gpt2.LIMITS,
        read=_read_gpt2,
        prefix="transformer.",
        buffers=r"h\.\d+\.attn\.(masked_)?bias",
    ),
)
LIBRARY = {family.name: family for family in FAMILIES}


def library(name: str) -> Model:
    """A family of the library, such as `gpt2`, with every size symbolic and with its limits."""
    if not isinstance(name, str) or name not in LIBRARY:
        raise BadInput(f"the library has no model `{name}`{suggestion(str(name), LIBRARY)}")
    return Model(LIBRARY[name].term(), LIBRARY[name].limits, name=name)


def describe(settings: Settings) -> tuple[Family, Variant]:
    """What a `config.json` describes. Every option in it is implemented, inert or refused."""
    family = settings.choice("model_type", None, {each.model_type: each for each in FAMILIES})
    architectures = settings.get("architectures") or []
    if not isinstance(architectures, list) or any(
        architecture not in family.architectures for architecture in architectures
    ):
        implemented = ", ".join(family.architectures)
        raise settings.refusal("architectures", f"weaves implements only {implemented}")
    settings.only(is_encoder_decoder=False, pruned_heads={}, quantization_config=None)
    if settings.get("auto_map"):
        raise settings.refusal("auto_map", "weaves never runs a checkpoint's own code")
    variant = family.read(settings)
    settings.finish()
    return family, variant
