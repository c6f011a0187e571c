"""Writes gpt-oss's tokenizer to a file, from the vocabulary in vLLM's Harmony library."""

import sys

from openai_harmony import HarmonyEncodingName, load_harmony_encoding
from transformers.convert_slow_tokenizer import TikTokenConverter

WORDS, SIZE = 199_998, 201_088
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
BEFORE, AFTER = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
SPLITS = [
    f"{BEFORE}{UPPER}*{LOWER}+{AFTER}",
    f"{BEFORE}{UPPER}+{LOWER}*{AFTER}",
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
]

harmony = load_harmony_encoding(HarmonyEncodingName.HARMONY_GPT_OSS)
controls = [harmony.decode([token]) for token in range(WORDS, SIZE)]
converter = TikTokenConverter(pattern="|".join(SPLITS), extra_special_tokens=controls)
ranks = {bytes(harmony._inner.decode_bytes([token])): token for token in range(WORDS)}
converter.load_tiktoken_bpe = lambda _: ranks
converter.converted().save(sys.argv[1])
