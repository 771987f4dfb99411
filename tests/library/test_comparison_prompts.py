from collections import Counter

import pytest

from comparison import Refusal
from comparison.prompts import Prompt, built_in_prompts, parse_prompts
from comparison.running import schedule
from devtools.compare.reading import read_prompts
from fbg.playground.fashion.prompts import parse


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_prompts_saved_on_windows_read_like_clean_ones(tmp_path, encoding):
    (path := tmp_path / "prompts.txt").write_bytes("# easy\r\n\r\n a café \r\n猫\r\n猫\r\n\r\n".encode(encoding))
    assert read_prompts(path) == [("easy", "a café"), ("easy", "猫")]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"a cat\ncaf\xe9", "line 2.*UTF-8"), (b"# easy\n", "no prompt"), (b"a" * 1_000_001, "limit of 1 MB")],
    ids=["code page", "empty", "huge"],
)
def test_a_prompt_file_that_cannot_be_read_is_named(tmp_path, content, message):
    (path := tmp_path / "prompts.txt").write_bytes(content)
    with pytest.raises(Refusal, match=message):
        read_prompts(path)


def test_the_built_in_prompts_fill_four_levels_whose_sides_take_turns():
    levels, prompts = ["memorised", "basic", "intermediate", "very hard"], built_in_prompts({})
    assert Counter(prompt.level for prompt in prompts) == dict.fromkeys(levels, 15)
    pairs = schedule(prompts, range(1))
    assert [pair.prompt.level for pair in pairs][:4] == levels
    assert set(Counter((pair.prompt.level, order) for pair, order in pairs.items()).values()) == {7, 8}
    demo = built_in_prompts({"1": {"class_type": "FBGDemoLoader"}})
    assert len({tuple(parse(prompt.text)) for prompt in demo}) == 16


@pytest.mark.parametrize("mark", ["1. ", "12) ", "- ", "* ", "• ", "  3.\t"])
def test_a_lists_mark_is_left_out(mark):
    assert parse_prompts(f"{mark}red sneaker", "list")[0].text == "red sneaker"


@pytest.mark.parametrize(
    "text", ["1.5 litre bottle", "-5 degrees", "(red:1.2) boot", "style: oil, a #1 fan", '{"a": 1}']
)
def test_a_prompt_that_only_looks_marked_stays(text):
    assert parse_prompts(text, "list")[0].for_seed(0) == text


@pytest.mark.parametrize(
    "line",
    ["Negative prompt: blurry", "negative: blurry", "colours:", "- colours:", "#blue boot", "Steps: 20, Seed: 1"],
)
def test_a_line_that_may_be_no_prompt_is_named(line):
    with pytest.raises(Refusal, match=f"list, line 3: '{line.removeprefix('- ')}'"):
        parse_prompts(f"# easy\nred sneaker\n{line}", "list")


def test_a_wildcard_has_one_choice_for_each_seed():
    prompt = Prompt("", r"{red|{dark|pale} blue} sneaker \{1|2\}")
    drawn = [prompt.for_seed(seed) for seed in range(40)]
    assert set(drawn) == {f"{colour} sneaker {{1|2}}" for colour in ("red", "dark blue", "pale blue")}
    assert drawn == [prompt.for_seed(seed) for seed in range(40)]


def test_a_line_of_a_million_marks_is_read():
    texts = ["{" * 999_999, "{" + "|" * 999_000, "#" * 999_999 + "x"]
    assert [Prompt("", text).for_seed(0) for text in texts[:2]] == texts[:2]
    with pytest.raises(Refusal, match="line 1"):
        parse_prompts(texts[2], "list")
