"""The error for a run that failed, with all that is needed to repeat it."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from waypost.errors import ModelError
from waypost.files.write import write_csv
from waypost.model.simulator import RunError
from waypost.simulation.policy import Policy
from waypost.simulation.scenarios import Scenarios


class RunFailed(ModelError):
    """`wp.simulate(model, error.policy, error.scenario)` repeats the run."""

    def __init__(self, message: str, policy: Policy, scenario: Scenarios) -> None:
        super().__init__(message, policy, scenario)
        self.message, self.policy, self.scenario = message, policy, scenario

    def __str__(self) -> str:
        return self.message

    def keep(self, folder: Path, model: object, options: Mapping[str, Any]) -> None:
        """Store the run in `folder`, and add the command that repeats it to the message."""
        self.policy.save(folder)
        write_csv(folder / "scenario.csv", self.scenario.table().assign(noise=self.scenario.noise))
        if not isinstance(model, str):
            self.message += "; repeat it with wp.simulate(model, error.policy, error.scenario)"
            return
        words = ["waypost", "simulate", model, "--policy", folder, "--scenarios", folder / "scenario.csv"]
        for name, value in options.items():
            words += ["--option", f"{name}={json.dumps(value)}"]
        words += ["--seed", self.scenario.seed, "--out", folder / "repeated.csv"]
        self.message += f"; repeat it with: {shlex.join(map(str, words))}"

    @classmethod
    def of(cls, error: RunError, policy: Policy, scenarios: Scenarios) -> "RunFailed":
        """Name the run at the error's place in the grid."""
        one, scenario = policy[error.policy], scenarios[error.scenario : error.scenario + 1]
        spaces = list(scenario.spec.uncertainties.items())
        values = [
            f"{name}={space.decode(code):.6g}" if not space.discrete else f"{name}={space.decode(code)}"
            for (name, space), code in zip(spaces[:8], scenario.codes[0], strict=False)
        ] + ["..."] * (len(spaces) > 8)
        where = f"scenario {scenario.numbers[0]}" + (f" ({', '.join(values)})" if values else "")
        step = "" if error.step is None else f", step {error.step + 1}"
        return cls(f"{where}, policy {one.names[0]}{step}: {scenario.spec.name} {error.cause}", one, scenario)
