"""A model that is a separate program, here an awk script.

waypost simulate examples/external_program.py --plan height=4 --out runs.csv
python examples/external_program.py
"""

import subprocess
import tempfile
from pathlib import Path

import waypost as wp

PROGRAM = Path(__file__).resolve().with_name("dike.awk")


def dike(rise, storm, height, rng):
    # The program's seed comes from rng, so that every plan meets the same storms.
    inputs = {"rise": rise, "storm": storm, "height": height, "seed": rng.integers(2**31)}
    with tempfile.TemporaryDirectory() as folder:  # runs go side by side, so each has its own
        Path(folder, "inputs.txt").write_text("".join(f"{name} {value}\n" for name, value in inputs.items()))
        run = subprocess.run(
            ["awk", "-f", PROGRAM, "inputs.txt"], cwd=folder, capture_output=True, text=True, timeout=60
        )
    if run.returncode:
        raise RuntimeError(run.stderr)
    return {name: float(value) for name, value in map(str.split, run.stdout.splitlines())}


model = wp.from_function(
    dike,
    uncertainties={"rise": wp.Real(0, 1.5, unit="m"), "storm": wp.Real(0.1, 0.5, unit="m")},
    levers={"height": wp.Real(2, 6, unit="m")},
    outcomes={"floods": wp.Minimize(), "cost": wp.Minimize(unit="$M")},
)
model.files = [PROGRAM]  # a study runs again when the program changes

if __name__ == "__main__":
    print(wp.discover(wp.simulate(model, plan={"height": 4}, scenarios=200), "floods > 1"))
