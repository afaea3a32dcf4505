"""The one rule for the job's own text: its command, its subjects, its files' names, its tests.

No list of the shapes of secrets can be complete, so this lists what may stay: well-known words,
small or round numbers, and compounds of those, such as `utf-8` and `1024x768`.
"""

import math
import re

from hostforensics.privacy.vocabulary import COMMAND_WORDS, PLAIN_WORDS, suggests_secret

MASK = "***"
# A few digits or a round number, but not a PIN; a short decimal; a size or a duration.
_QUANTITY = re.compile(
    r"\d{1,3}|\d\d?0{2,5}|\d{1,3}\.\d{1,3}|\de-?\d"
    r"|\d{1,5}(?:\.\d\d?)?(?:[kmgtKMGT](?:i?[bB]|i)?|ms|[sh%])"
)
_SEPARATOR = re.compile(r"([-_/ .,:=()])")
# A word may be a compound too, as `1024x768` and `ByteArray` are. It stays or goes as a whole.
_JOINT = re.compile(r"(?<=\d)x(?=\d)|(?<=[a-z\d])(?=[A-Z][a-z]{2})")
_IP_ADDRESS = re.compile(r"(?<!\d)\d{1,3}(?:\.\d{1,3}){3}")
# Such as `float32`, `sha256`, and pytest's `value0`.
_NUMBERED_WORD = re.compile(r"([A-Za-z]+)(\d{0,2}|128|256|384|512)")
# Short numbers and single letters could spell a secret between them, as in the code `123-456`. So
# many of their characters may stay in a text, and fewer where they may be the edge of a masked one.
_MOST_FREE_CHARACTERS, _MOST_BESIDE_A_MASK = 5, 3


def is_quantity(text: str) -> bool:
    """Say whether a text is a small or round number, a size or a duration."""
    is_binary_round = bool(re.fullmatch(r"[0-9]{4,5}", text)) and int(text) % 256 == 0
    return is_binary_round or bool(text.isascii() and _QUANTITY.fullmatch(text))


def is_harmless(text: str) -> bool:
    """Say whether all of a text may stay."""
    if not text or text in COMMAND_WORDS or is_quantity(text):
        return True
    words = _split(text)[::2]
    if len(words) == 1 and suggests_secret(text):
        return False  # Many a password is `password`.
    return _harmless_start(words, _MOST_FREE_CHARACTERS) == len(words)


def harmless_part(text: str) -> str:
    """Return a text with `***` from its first doubtful word to its last."""
    if is_harmless(text):
        return text
    parts = _split(text)
    words = parts[::2]
    head = min(_harmless_start(words, _MOST_BESIDE_A_MASK), len(words) - 1)
    room = _MOST_BESIDE_A_MASK - sum(map(_free_characters, words[:head]))
    # Nothing says where the value after such a name ends.
    tail = 0 if suggests_secret(text) else _harmless_start(words[:head:-1], room)
    return "".join([*parts[: 2 * head], MASK, *parts[len(parts) - 2 * tail :]])


def _split(text: str) -> list[str]:
    """Return a text's words, with the separators between them."""
    return _SEPARATOR.split(_IP_ADDRESS.sub(MASK, text))


def _harmless_start(words: list[str], room: float) -> int:
    """Return how many words are harmless in a row. None is after one that suggests a secret."""
    for count, word in enumerate(words):
        room -= _free_characters(word)
        if room < 0:
            return count
        if suggests_secret(word):
            return count + 1
    return len(words)


def _free_characters(word: str) -> float:
    """Return how many characters of a word could be a secret's. For a doubtful word, infinity."""
    if word in PLAIN_WORDS:
        return 0
    if len(pieces := _JOINT.split(word)) > 1:
        return sum(map(_free_characters, pieces))
    if is_quantity(word):
        digits = re.sub(r"\D", "", word)
        is_binary_round = int(digits) % 32 == 0
        return 1 if is_binary_round else len(digits.strip("0"))
    if not (match := _NUMBERED_WORD.fullmatch(word)):
        return math.inf if word else 1
    letters, number = match.groups()
    if len(letters) == 1:
        return len(word)
    is_known = letters.lower() in PLAIN_WORDS and (letters.isupper() or letters[1:].islower())
    return bool(number) if is_known else math.inf
