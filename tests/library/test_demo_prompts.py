import pytest

from fbg.playground.fashion import data, prompts
from fbg.playground.fashion.network import WEIGHTS


@pytest.mark.parametrize(
    "text",
    [
        "RED T-Shirt on Grey.",
        "a red t shirt, on a gray background",
        "\ufeffred_tshirt\n(on grey)",
        "on grey: red tshirt",
    ],
)
def test_case_and_punctuation_do_not_matter(text):
    assert prompts.parse(text) == [0, 0, 3, prompts.UNSAID]


def test_the_empty_prompt_is_all_zeros():
    assert not prompts.encode(" ,. ").any()


@pytest.mark.parametrize("text", ["red dragon", "bag on yellow", "red blue bag", "red dorothy", "ドレス"])
def test_what_it_cannot_draw_lists_the_known_words(text):
    with pytest.raises(ValueError, match=r"Colours: red.*Items: tshirt.*Backgrounds.*cinderella"):
        prompts.parse(text)


def test_the_demos_prompts_are_as_common_and_as_unseen_as_the_docs_say():
    weights = [
        data.frequencies()[tuple(prompts.parse(text)[:3])] for text in ("red sneaker on blue", "yellow sneaker on blue")
    ]
    assert weights == [1, 0]


def test_the_weights_fit_their_limit():
    assert WEIGHTS.stat().st_size <= 6_000_000
