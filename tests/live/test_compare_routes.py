"""The panel's routes, without a page."""

import json
import shutil
import time

import pytest
from comparing import MARKUP, Demo

from devtools.environment import ROOT

ROUTES = "/fbg/compare"


def post(server, path, content):
    return server._http.post(server.url + ROUTES + path, json=content, timeout=60)


def until(server, id, is_reached):
    deadline = time.monotonic() + 90
    while not is_reached(state := server.get(f"{ROUTES}/{id}").json()):
        assert time.monotonic() < deadline, state
        time.sleep(0.05)
    return state


def ended(server, id):
    return until(server, id, lambda state: not state["is_running"])


def start(server, graph, **asked):
    answer = post(server, "/start", {"workflow": server.filled(graph), "seeds": 1} | asked)
    assert answer.ok, answer.text
    return answer.json()["id"]


def test_from_the_registrys_archive_a_pair_is_blind_until_its_vote(archive_server):
    server = archive_server
    id = start(server, Demo().sample(), prompts="pasted", text="1. {red|blue} sneaker", title=MARKUP)
    (pair,) = ended(server, id)["report"]["pairs"]
    assert [list(side) for side in pair["sides"]] == [["files"]] * 2
    queued = [json.dumps(each["prompt"][2]) for each in server.get("/history?max_items=2").json().values()]
    assert [f'"{pair["prompt"]}"' in graph for graph in queued] == [
        pair["prompt"] in ("red sneaker", "blue sneaker")
    ] * 2
    pictures = [server.get(f"{ROUTES}/{id}/{side['files'][0]}") for side in pair["sides"]]
    assert [each.content[:4] for each in pictures] == [b"\x89PNG"] * 2
    assert pictures[0].headers["Content-Disposition"] == "attachment"
    post(server, f"/{id}/vote", {"pair": pair["id"], "vote": "left"}).raise_for_status()
    (pair,) = ended(server, id)["report"]["pairs"]
    assert {side["side"]: side["passes"] for side in pair["sides"]} == {"without": 16, "with": 14}
    page = server.get(f"{ROUTES}/{id}/page").text
    assert (page.count("data:image/png;base64,"), page.count("</script>")) == (2, 2)


def test_stop_cancels_its_own_job_only_and_it_goes_on_from_the_disk_in_its_own_version_only(server):
    graph, other = Demo(), Demo()
    id = start(server, graph.sample(model=graph.add("Trouble", model=graph.loader, fail=False), steps=3), seeds=2)
    until(server, id, lambda state: state["done"] == 2 and state["step"][1] == 1)
    other.sample(model=other.add("Trouble", model=other.loader, fail=False), steps=6)
    others = server.post("/prompt", {"prompt": server.filled(other)}).json()["prompt_id"]
    assert "running already" in post(server, "/start", {"workflow": server.filled(Demo().sample())}).text
    post(server, f"/{id}/stop", {}).raise_for_status()
    (pair,) = (state := ended(server, id))["report"]["pairs"]
    assert (state["done"] < 4, state["report"]["failures"]) == (True, [])
    while not (history := server.get(f"/history/{others}").json()):
        time.sleep(0.05)
    assert history[others]["status"]["status_str"] == "success"
    post(server, f"/{id}/vote", {"pair": pair["id"], "vote": "alike"}).raise_for_status()

    # Under a new name the server knows the folder no better than after a restart.
    root, moved, older = server.base / "output" / "fbg-compare", "a" * 16, "b" * 16
    shutil.copytree(root / id, root / older)
    (root / id).rename(root / moved)
    record = json.loads((root / older / "comparison.json").read_bytes())
    (root / older / "comparison.json").write_text(json.dumps(record | {"version": "0.2.9"}))
    assert "version 0.2.9 of the pack" in post(server, f"/{older}/go-on", {}).json()["error"]
    assert [each["vote"] for each in ended(server, older)["report"]["pairs"]] == ["alike"]
    post(server, f"/{moved}/go-on", {}).raise_for_status()
    pairs = ended(server, moved)["report"]["pairs"]
    assert [(each["id"] == pair["id"], each["vote"]) for each in pairs] == [(True, "alike"), (False, None)]


def test_a_folder_that_a_release_saved_opens_with_its_pictures_and_votes(server):
    (saved,) = (ROOT / "tests" / "data" / "frozen" / "0.3.0-compare").iterdir()
    shutil.copytree(saved, server.base / "output" / "fbg-compare" / saved.name)
    assert saved.name in [each["id"] for each in server.get(ROUTES).json()["saved"]]
    voted, waiting = ended(server, saved.name)["report"]["pairs"]
    assert [(pair["prompt"], pair["vote"]) for pair in (voted, waiting)] == [
        ("red sneaker", "left"),
        ("blue bag", None),
    ]
    assert [(side["side"], side["passes"]) for side in voted["sides"]] == [("without", 16), ("with", 14)]
    for file in (side["files"][0] for pair in (voted, waiting) for side in pair["sides"]):
        assert server.get(f"{ROUTES}/{saved.name}/{file}").content == (saved / file).read_bytes()
    post(server, f"/{saved.name}/vote", {"pair": waiting["id"], "vote": "alike"}).raise_for_status()
    assert [pair["vote"] for pair in ended(server, saved.name)["report"]["pairs"]] == ["left", "alike"]


def test_a_run_that_fails_is_listed_and_the_rest_are_kept(server):
    state = ended(server, start(server, Demo().sample(steps=2), prompts="pasted", text="a zeppelin\nred bag"))
    assert [pair["prompt"] for pair in state["report"]["pairs"]] == ["red bag"]
    assert "zeppelin" in state["report"]["failures"][0]["error"]
    graph = Demo()
    state = ended(
        server, start(server, graph.sample(model=graph.add("Trouble", model=graph.loader, fail=True)), seeds=8)
    )
    assert (len(state["report"]["failures"]), state["message"]) == (
        5,
        "Stopped, since 5 seeds in a row failed. KSampler: out of luck",
    )


def test_the_strength_that_is_asked_for_replaces_that_of_the_workflows_node(server):
    graph = Demo()
    graph.sample(model=graph.add("FBGAuto", model=graph.loader, strength=0.5), steps=3)
    plans = [
        post(server, "/plan", {"workflow": server.filled(each)}).json() for each in (graph, Demo().sample(steps=3))
    ]
    assert [(each["own_strength"], each["lacks_node"], each["runs"]) for each in plans] == [
        (0.5, False, 16),
        (None, True, 16),
    ]
    report = ended(server, start(server, graph, strength=0))["report"]
    assert (report["means"]["with"]["scale"], report["means"]["without"]["scale"]) == (1, 4)
    assert report["facts"]["Feedback Guidance"].endswith("strength 0")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"seeds": 0}, "Set Seeds"), ({"seeds": "8"}, "Set Seeds"), ({"strength": 101}, "Set Strength"),
        ({"prompts": "built-in", "seeds": 2000}, "the limit is 2,000"), ({"prompts": "pasted"}, "holds no prompt"),
        ({"prompts": "pasted", "text": "#blue boot"}, "line 1"), ({"prompts": 3}, "Choose"),
        ({"workflow": []}, "needs a workflow"), ({"workflow": {"1": 2}}, "is not a node"),
        ({"workflow": {}}, "Found no sampler"), ({"text": "a" * 22_000_000}, "over the limit of 21 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_bad_input_gets_a_plain_message(server, asked, message):
    answer = post(server, "/start", {"workflow": server.filled(Demo().sample())} | asked)
    assert (answer.status_code, message in answer.json()["error"]) == (400, True)


def test_a_route_reaches_only_its_own_folder(server):
    id = start(server, Demo().sample(steps=1))
    ended(server, id)
    for path in (f"/{id}/media/..%2Fasked.json", f"/{id}/asked.json", "/..%2F..", f"/{id}/media/{'0' * 16}-0.png"):
        assert server.get(ROUTES + path).status_code in (403, 404)
    assert post(server, f"/{'0' * 16}/vote", {"pair": "a", "vote": "left"}).status_code == 400
    assert not (server.base / "output" / "fbg-compare" / ("0" * 16)).exists()
    assert "not in this comparison" in post(server, f"/{id}/vote", {"pair": MARKUP, "vote": "left"}).text
    assert server.post(f"{ROUTES}/{id}/stop", {}).status_code == 400  # not sent as JSON
