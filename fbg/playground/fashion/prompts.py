"""The demo model's vocabulary, and text to conditioning."""

import re

import torch
from torch import Tensor

# In the order of Fashion-MNIST's labels.
ITEMS = ("tshirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot")
COLOURS = ("red", "orange", "yellow", "green", "cyan", "blue", "pink", "white")
BACKGROUNDS = ("blue", "black", "green", "grey", "red", "purple")
FAMOUS = ("cinderella", "sherlock", "poppins", "dorothy")
SLOTS = (ITEMS, COLOURS, BACKGROUNDS, FAMOUS)
ITEM, COLOUR, BACKGROUND, NAME = range(4)
WIDTH = sum(map(len, SLOTS))
UNSAID = -1

_FILLERS = ("a", "an", "the", "ankle", "background")
_SPELLINGS = {"gray": "grey", "trouser": "trousers", "sneakers": "sneaker", "sandals": "sandal", "boots": "boot"}
_KNOWN = (
    f"Write a prompt such as 'red sneaker on blue'. Colours: {', '.join(COLOURS)}. Items: {', '.join(ITEMS)}. "
    f"Backgrounds, after 'on': {', '.join(BACKGROUNDS)}. Famous pictures, alone: {', '.join(FAMOUS)}."
)


def parse(text: str) -> list[int]:
    """The index of the prompt's word in each slot, or UNSAID."""
    words = re.findall(r"[^\W_]+", re.sub(r"\bt[\W_]+shirt", "tshirt", text.casefold()))
    labels = [UNSAID] * len(SLOTS)
    open_slots = (ITEM, COLOUR, NAME)
    for word in (_SPELLINGS.get(word, word) for word in words if word not in _FILLERS):
        if word == "on":
            open_slots = (BACKGROUND, ITEM, NAME)
            continue
        slot = next((slot for slot in open_slots if word in SLOTS[slot]), None)
        if slot is None:
            where = " in that place" if word in COLOURS + BACKGROUNDS else ""
            raise ValueError(f"The demo model does not know the word '{word[:40]}'{where}. {_KNOWN}")
        if labels[slot] not in (UNSAID, SLOTS[slot].index(word)):
            raise ValueError(f"The demo model cannot draw both '{SLOTS[slot][labels[slot]]}' and '{word}'. {_KNOWN}")
        labels[slot] = SLOTS[slot].index(word)
        if slot == BACKGROUND:
            open_slots = (ITEM, COLOUR, NAME)
    if labels[NAME] != UNSAID and labels[:NAME] != [UNSAID] * NAME:
        raise ValueError(f"The demo model draws '{FAMOUS[labels[NAME]]}' only without other words. {_KNOWN}")
    return labels


def embed(labels: Tensor) -> Tensor:
    """[B, 4] labels to [B, WIDTH] word flags. All zeros is the empty prompt."""
    flags = [labels[:, slot, None] == torch.arange(len(words)) for slot, words in enumerate(SLOTS)]
    return torch.cat(flags, dim=1).float()


def encode(*texts: str) -> Tensor:
    return embed(torch.tensor([parse(text) for text in texts]))
