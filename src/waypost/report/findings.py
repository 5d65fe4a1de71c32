"""What a study found, in plain sentences."""

import numpy as np

from waypost.files.spelling import readable
from waypost.study.results import Results


def hindsight_sentences(results: Results) -> list[str]:
    sentences = []
    for row in results.hindsight().to_dict("records"):
        who = (
            row["method"] if len(results.solution(row["method"]).policy) == 1 else f"{row['method']} ({row['policy']})"
        )
        gain = f"{readable(abs(row['gain']))} {'less' if row['gain'] < 0 else 'more'} reward"
        start = f"{who} earns {gain} than the best single pathway of {row['map']}"
        if np.isnan(row["share"]):
            sentences.append(
                f"{start}. There is no hindsight gain to capture: that pathway is best in every test future."
            )
        else:
            interval = (
                f"95% interval {row['share_low']:.0%} to {row['share_high']:.0%}, {row['scenarios']:,} test futures"
            )
            sentences.append(f"{start}: {row['share']:.0%} of the hindsight gain ({interval}).")
    return sentences
