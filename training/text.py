"""A CLIP tokenizer that knows the training words, and an untrained text encoder to go with it."""

from tokenizers.pre_tokenizers import ByteLevel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from training.materials import WORDS

LENGTH = 12


def build_tokenizer(pad_token: str = "<|endoftext|>") -> CLIPTokenizer:
    """Each known word is merged from its end into one token; other words fall into pieces."""
    letters = sorted(ByteLevel.alphabet())
    merges: dict[tuple[str, str], None] = {}
    for word in sorted(WORDS):
        for i in reversed(range(len(word) - 1)):
            merges[word[i], word[i + 1 :] + "</w>"] = None
    tokens = [*letters, *(letter + "</w>" for letter in letters), *map("".join, merges)]
    vocab = {token: i for i, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}
    return CLIPTokenizer(
        vocab=vocab, merges=list(merges), pad_token=pad_token, model_max_length=LENGTH
    )


def build_text_encoder(tokenizer: CLIPTokenizer, width: int) -> CLIPTextModel:
    return CLIPTextModel(
        CLIPTextConfig(
            vocab_size=len(tokenizer),
            hidden_size=width,
            intermediate_size=2 * width,
            num_hidden_layers=1,
            num_attention_heads=2,
            max_position_embeddings=LENGTH,
            bos_token_id=tokenizer.bos_token_id,
            eos_token_id=tokenizer.eos_token_id,
            pad_token_id=tokenizer.pad_token_id,
        )
    )
