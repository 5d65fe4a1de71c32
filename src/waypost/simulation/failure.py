"""The error for a run that failed, with all that is needed to repeat it."""

from waypost.errors import ModelError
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
