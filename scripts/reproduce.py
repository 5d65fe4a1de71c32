"""Run the seven studies of the two theses, and write their figures beside ours to docs/reproduction.md.

python scripts/reproduce.py results

Finished studies are reused. The theses' figures are from Pei (2021), Tables 4.3, 4.6, 4.7 and 8.2, and from Marasco
(2021), Tables 8.2, D.2 to D.6 and E.4 to E.8.
"""

import sys
from pathlib import Path

import numpy as np

import waypost as wp
from waypost.analysis.comparison import paired_difference
from waypost.analysis.fronts import hypervolume
from waypost.files.spelling import readable

PAGE = Path(__file__).parents[1] / "docs" / "reproduction.md"
LEARNERS = ("robust-dqn", "dqn-urbe", "epopt", "deterministic-dqn")
CARTPOLE = {  # reliability with a random start and a fixed one; reliability and utility with the complex objective
    "eps-nsga2": (106, 179, 173, 95),
    "robust-dqn": (175, 168, 174, 170),
    "dqn-urbe": (91.5, 136, 156, 123),
    "epopt": (188, 171, 188, 148),
    "deterministic-dqn": (143, 137, 187, 179),
}
LAKE = {
    "random": (0.28, 0.40),
    "no-release": (0, 0.83),  # the thesis prints a utility of 0.28, by mistake
    "eps-nsga2": (0.27, 0.57),
    "borg": (0.27, 0.57),
    "robust-dqn": (0.36, 0.77),
    "dqn-urbe": (0.40, 0.72),
    "epopt": (0.18, 0.79),
    "deterministic-dqn": (0.22, 0.64),
}
MARKET = ("emissions", "renewable_share", "wholesale_price", "tariff", "unmet_days")
AGENTS = {
    "no-action": (2.99, 0.497, 82.9, 16.4, 102),
    "random-actions": (2.32, 0.600, 116, 24.6, 137),
    "free-agent": (2.76, 0.536, 87.9, 17.4, 111),
    "random-pathway": (1.91, 0.664, 117, 26.2, 130),
    "map-agent": (2.00, 0.656, 99.3, 21.1, 128),
}
MEASURES = {
    "no-action": (2.87, 0.518, 81.7, 15.5, 103),
    "best": (1.83, 0.677, 116, 24.8, 170),
    "mean": (1.76, 0.688, 110, 23.7, 143),
    "worst-decile": (1.62, 0.711, 111, 24.1, 144),
    "worst": (1.62, 0.714, 110, 23.5, 166),
}
REWARDS = {  # with the labels of the two prices put right
    "no-action": (3.07, 0.417, 111, 20.3, 75.9),
    "rf1": (1.51, 0.654, 168, 37.4, 75.9),
    "rf2": (1.09, 0.769, 230, 48.3, 185),
    "rf3": (2.32, 0.559, 123, 22.9, 91.9),
}


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def mean(results, method, outcome):
    """Over a method's policies and the test scenarios."""
    return results.means().loc[method][outcome].mean()


def beside(results, theirs, outcomes):
    rows = [
        [name, *(f"{readable(mean(results, name, each))} ({row[i]:g})" for i, each in enumerate(outcomes))]
        for name, row in theirs.items()
    ]
    return table(["Method", *outcomes], rows)


def seconds(results, method):
    return results.stages[f"methods/{method}"]["seconds"]


def cartpole(studies):
    columns = [(f"cartpole-{name}", "reliability") for name in ("random", "fixed", "complex")]
    rows = []
    for method, theirs in CARTPOLE.items():
        cells = []
        for (study, outcome), figure in zip([*columns, ("cartpole-complex", "utility")], theirs, strict=True):
            means = studies[study].means().loc[method][outcome]
            cells.append(f"{means.mean():.1f}" + f" [{means.min():.1f}]" * (len(means) > 1) + f" ({figure:g})")
        rows.append([method, *cells, f"{seconds(studies['cartpole-random'], method):.0f}"])
    return table(
        ["Method", "Random start", "Fixed start", "Complex", "Complex, utility", "Seconds, random start"], rows
    )


def fronts(results, outcomes, reference):
    """A table of each method's front in mean test outcomes, and their hypervolumes. All outcomes are maximised."""
    rows, volumes = [], {}
    for method in results.methods:
        points = results.means().loc[method][outcomes].to_numpy()
        if len(points) > 1:
            volumes[method] = hypervolume(points, np.ones(len(outcomes)), reference)
            distinct = len(np.unique(points.round(3), axis=0))
            rows.append([method, distinct, f"{volumes[method]:.4g}", f"{seconds(results, method):.0f}"])
    return table(["Method", "Distinct trade-offs", "Test hypervolume", "Seconds"], rows), volumes


def verdict(held):
    return "**holds**" if all(held) else "**holds in part**" if any(held) else "**fails**"


def claims(studies, volumes):
    single = {name: studies[name] for name in ("cartpole-random", "cartpole-fixed", "cartpole-complex", "lake-complex")}
    ahead = {
        name: sum(
            mean(results, each, "reliability") > mean(results, "eps-nsga2", "reliability") for each in LEARNERS[:3]
        )
        for name, results in single.items()
    }
    yield (
        f"*Reinforcement learning is more robust to parameters* {verdict([count == 3 for count in ahead.values()])}. "
        "Of the three robust learners, this many beat ε-NSGA-II's fixed plan in test reliability: "
        + ", ".join(f"{count} on `{name}`" for name, count in ahead.items())
        + "."
    )
    pairs = {name: (each["eps-nsga2"], max(each.get(one, 0) for one in LEARNERS)) for name, each in volumes.items()}
    yield (
        f"*Evolution handles several objectives better* {verdict([ours > best for ours, best in pairs.values()])}. "
        "The test hypervolume of ε-NSGA-II against that of the best weight sweep is "
        + ", and ".join(f"{first:.4g} against {second:.4g} on `{name}`" for name, (first, second) in pairs.items())
        + "."
    )
    market, changes = studies["market-marasco"], []
    for outcome in ("renewable_share", "emissions"):
        ours, free = (market.outcomes(name, [outcome])[0, :, 0] for name in ("map-agent", "free-agent"))
        changes.append(np.array(paired_difference(ours, free)) / free.mean())
    shown = ["{:+.2%} (95% interval {:+.2%} to {:+.2%})".format(*each) for each in changes]
    yield (
        "*The map improves the agent, with 23% more renewables and 28% less emissions,* "
        f"{verdict([changes[0][1] > 0, changes[1][2] < 0])}, judged by direction alone. Against the free agent, "
        f"the map's agent changes the renewable share by {shown[0]} and emissions by {shown[1]}. "
        "Marasco's actions have little to work with here. They build nothing, and with no action only "
        f"{mean(market, 'no-action', 'spilled_mwh') / mean(market, 'no-action', 'demand_mwh'):.1%} of demand "
        "is spilled renewable energy."
    )


def comparisons(out, marasco):
    """Marasco's two side studies: his four robustness measures, and his three rewards in the nominal scenario."""
    shared = {key: marasco.study[key] for key in ("model", "seed", "training_options")}
    nothing = {"no-action": {"use": "fixed"}}
    search = {key: marasco.study["methods"]["plans"][key] for key in ("use", "stop", "evaluations", "epsilons")}
    measures = {
        "scenarios": {"train": 500, "validation": 50, "test": 500, "vary": marasco.findings("screen").facts["kept"]},
        "methods": nothing | {name: search | {"robustness": name} for name in list(MEASURES)[1:]},
    }
    rewards = {
        "scenarios": dict.fromkeys(("train", "validation", "test"), "nominal"),
        "methods": nothing | {name: {"use": "deterministic-dqn", "reward": name} for name in list(REWARDS)[1:]},
    }
    studies = {"marasco-measures": measures, "marasco-rewards": rewards}
    return {
        name: wp.run(shared | study | {"advice": {"enabled": False}}, out / name) for name, study in studies.items()
    }


def main(out):
    names = "cartpole-random cartpole-fixed cartpole-complex lake-complex lake-multi market-pei market-marasco"
    studies = {name: wp.run(name, out / name) for name in names.split()}
    studies |= comparisons(out, studies["market-marasco"])
    pei, reductions = studies["market-pei"], ["price_reduction", "emission_reduction"]
    corner = pei.means()[reductions].min().tolist()
    lake_table, lake_volumes = fronts(studies["lake-multi"], ["utility", "reliability"], [0, 0])
    pei_table, pei_volumes = fronts(pei, reductions, corner)
    minutes = [
        [f"`{name}`", f"{sum(each['seconds'] for each in one.stages.values()) / 60:.1f}"]
        for name, one in studies.items()
    ]
    sections = [
        "# The theses, reproduced",
        "`make reproduce` runs the studies of Pei (2021) and Marasco (2021) and writes this page.\n"
        "Figures are means over test scenarios, with the thesis's in round brackets. Our market\n"
        "[departs from the original](market-model.md), so compare its rows with each other.",
        "## The main claims",
        "\n".join(f"- {claim}" for claim in claims(studies, {"lake-multi": lake_volumes, "market-pei": pei_volumes})),
        "## Cartpole",
        "Reliability, of 200, over five seeds, with the worst seed in square brackets. The search merges its five\n"
        "seeds and keeps the best plan on the training scenarios. Seconds are for all five.",
        cartpole(studies),
        "## The lake with a complex objective",
        beside(studies["lake-complex"], LAKE, ["utility", "reliability"]),
        "## The lake with two objectives",
        "The hypervolume is of mean utility and reliability, from (0, 0). The thesis's searches found 63 and 65 plans.",
        lake_table,
        "## Pei's market",
        f"The hypervolume is of the price and emission reductions, from the worst of any policy ({corner[0]:.0f}, "
        f"{corner[1]:.1f}).\nThe thesis's search found 105 plans.",
        pei_table,
        "## Marasco's agents",
        "Emissions are tonnes for each household, prices $/MWh, and tariffs c/kWh. Both agents maximise RF3.",
        beside(studies["market-marasco"], AGENTS, MARKET),
        "## Marasco's robustness measures",
        "Means over all the pathways of each front. Ours are from 500 fresh scenarios, and his from the search's.",
        beside(studies["marasco-measures"], MEASURES, MARKET),
        "## Marasco's rewards",
        "A DQN trained and tested in the nominal scenario. Where a row repeats the first, it gained nothing by acting.",
        beside(studies["marasco-rewards"], REWARDS, MARKET),
        "## Time",
        "The sum of each study's stages, on the [benchmark machine](performance.md).",
        table(["Study", "Minutes"], minutes),
    ]
    PAGE.write_text("\n\n".join(sections) + "\n")
    print(f"Wrote {PAGE}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
