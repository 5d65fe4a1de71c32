"""Radial basis functions of what a policy sees (Quinn, Reed and Keller 2017)."""

from dataclasses import dataclass

from waypost.model.simulator import Array, Leaves
from waypost.model.spaces import Choice
from waypost.model.spec import Spec
from waypost.simulation.policy import Arrays, Rule, View
from waypost.simulation.rules.tree import seen


def output_sizes(spec: Spec) -> list[int]:
    """A numeric lever takes one output, and a choice takes a score for each option."""
    return [len(space.options) if isinstance(space, Choice) else 1 for space in spec.levers.values()]


@dataclass(frozen=True)
class RadialBasis(Rule):
    """Each output is `constant` [P, O] plus the sum over B bases of `weights` [P, B, O] times the basis.

    With z = (input - `centres`) / `radii`, both [P, B, I], a "gaussian" basis is exp(-sum z^2) and a "cubic" one is
    sum |z|^3. An output from 0 to 1 spans its lever's range; a choice takes the open option with the top score.
    """

    inputs: tuple[int, ...]
    shape: str = "cubic"

    def act(self, arrays: Arrays, memory: Leaves, view: View) -> tuple[Array, Leaves]:
        xp = view.xp
        centres, scales, weights = arrays["centres"][..., None], 1 / arrays["radii"][..., None], arrays["weights"]

        # Sums are written out over arrays [P, S]: their order is then fixed, and compiled code fuses them.
        def basis(b: int) -> Array:
            zs = [(seen(view, position) - centres[:, b, i]) * scales[:, b, i] for i, position in enumerate(self.inputs)]
            return sum(xp.abs(z) * z * z for z in zs) if self.shape == "cubic" else xp.exp(-sum(z * z for z in zs))

        bases = [basis(b) for b in range(weights.shape[1])]
        outputs = [
            sum((weights[:, b, o, None] * each for b, each in enumerate(bases)), arrays["constant"][:, o, None])
            for o in range(weights.shape[2])
        ]
        codes = []
        for space, size in zip(view.spec.levers.values(), output_sizes(view.spec), strict=True):
            own, outputs = outputs[:size], outputs[size:]
            if isinstance(space, Choice):
                codes.append(_top(view, own))
                continue
            share, top = xp.clip(own[0], 0, 1), space.high + space.discrete
            code = space.low * (top / space.low) ** share if space.log else space.low + share * (top - space.low)
            codes.append(xp.minimum(xp.floor(code) if space.discrete else code, space.high))
        return xp.stack(codes, -1), memory


def _top(view: View, scores: list[Array]) -> Array:
    xp = view.xp
    if view.allowed is not None:
        scores = [xp.where(view.allowed[..., a], score, -xp.inf) for a, score in enumerate(scores)]
    best, code = scores[0], xp.zeros(scores[0].shape)
    for a, score in enumerate(scores[1:], 1):
        best, code = xp.maximum(best, score), xp.where(score > best, a, code)
    return code
