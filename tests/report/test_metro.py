from xml.etree import ElementTree

import pytest
from toy_pathways import Ladder

import waypost as wp
from waypost.report.metro import metro_maps

NAMES = ["<script>alert(1)</script>", 'R&D "now"', "wall\x07", "a very long name " * 5]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    weights = {"safety": 1, "cost": 1}
    methods = {
        "plans": {"use": "exhaustive", "robustness": "mean"},
        "map": {"use": "metro-map", "of": "plans", "pathways": 3, "weights": weights},
        "<b>": {"use": "lookahead", "follow": "map", "weights": weights, "candidates": 20},
        "tips": {"use": "tipping-points", "limits": "flood <= 2"},
    }
    study = {"model": Ladder(names=NAMES), "title": "A & B", "methods": methods, "advice": {"enabled": False}}
    study["scenarios"] = {"train": 4, "validation": 10, "test": 10}
    return wp.run(study, tmp_path_factory.mktemp("metro"), quiet=True, workers=1)


def texts(figure):
    return [each.text for each in ElementTree.fromstring(figure.svg).iter("{http://www.w3.org/2000/svg}text")]


def test_the_main_map_is_the_one_followed_and_users_text_stays_text(results):
    maps = metro_maps(results)
    assert list(maps) == ["map", "plans", "plans-full"]
    assert wp.figures.metro_map(results.folder).svg == maps["map"].svg
    tags = {each.tag.partition("}")[2] for each in ElementTree.fromstring(maps["map"].svg).iter()}
    assert tags <= {"svg", "g", "rect", "path", "circle", "text", "title"}
    assert {"A & B", NAMES[0], NAMES[1], "<b>"} <= set(texts(maps["map"]))


def test_the_map_shows_the_scores_the_loss_the_agent_and_the_tipping_points(results):
    shown = texts(wp.figures.metro_map(results))
    means = results.means().loc["map", "safety"]
    assert all(
        any(each == f"{mean:.{len(each.partition('.')[2])}f}" for each in shown if "." in each) for mean in means
    )
    assert f"loses {results.solution('map').facts['hypervolume_lost']:.1%}" in " ".join(shown)
    assert "100%" in shown  # the agent observes nothing of use, so it always takes the same pathway
    tipped = results.solution("tips").tables["tipping_points"]["tipped"]
    assert {f"tips in {share:.0%}" if share else "never tips" for share in tipped} <= set(shown)


def test_a_front_is_thinned_unless_all_is_asked_for(results):
    count = len(results.solution("plans").policy)
    assert f"2 of the front's {count} pathways" in " ".join(texts(wp.figures.metro_map(results, "plans", pathways=2)))
    whole = texts(wp.figures.metro_map(results, "plans", full=True, scores="below"))
    assert all(whole.count(str(number)) >= 2 for number in range(1, count + 1))


def test_saving_and_mistakes(results, tmp_path):
    figure = wp.figures.metro_map(results)
    assert figure.save(tmp_path / "map.svg").read_text("utf-8") == figure._repr_svg_()
    with pytest.raises(wp.InputError, match=r"end the name with \.svg"):
        figure.save(tmp_path / "map.png")
    with pytest.raises(wp.InputError, match="only plans"):
        wp.figures.metro_map(results, "<b>")
