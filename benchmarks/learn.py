"""The learners' speed beside Stable-Baselines3, SBX and sb3-contrib, as Markdown tables. Times are CPU seconds.

    taskset -c 0 python benchmarks/learn.py

All train on the cartpole with a random start. Waypost's times are for whole runs, with their pilot and validation,
after a first run that compiles; the peers' are for a stretch of training after they have warmed up. The peers get a
plain Gymnasium environment with the same equations, so that no adapter slows them. It needs the `peers` extra.
"""

import time

import numpy as np
import sb3_contrib
import sbx
import stable_baselines3
import torch
from gymnasium import spaces
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.wrappers import TimeLimit

from waypost.cases import cartpole
from waypost.learn.methods import Epopt, RobustDqn
from waypost.simulation.method import Task
from waypost.simulation.runner import Runner
from waypost.simulation.scenarios import sample

HIDDEN, BATCH = [64, 64], 64
ROUND = 256
"""The steps that a peer takes between its runs of updates."""
PEER_SECONDS = 8


class PeiCartpole(CartPoleEnv):
    def __init__(self):
        super().__init__()
        self.masscart, self.total_mass, self.x_threshold = cartpole.CART, cartpole.CART + cartpole.POLE, np.inf
        self.action_space = spaces.Discrete(3)

    def reset(self, **keywords):
        first = super().reset(**keywords)
        self.length = self.np_random.uniform(0.5, 2.5)
        self.polemass_length = self.masspole * self.length
        return first

    def step(self, action):
        self.force_mag = cartpole.FORCE * (action - 1)
        observation, _, fell, cut, info = super().step(1)
        return observation, -500.0 if fell else 1.0, fell, cut, info


def ours(task, method):
    """The steps that a run learns from, its seconds, and those of a first run, which may have to compile."""
    seconds = []
    for _ in range(2):
        start = time.process_time()
        solution = method.solve(task)
        seconds.append(time.process_time() - start)
    return solution.tables["curve"].steps.iloc[-1], seconds[1], seconds[0]


def peer(kind, stretch, **settings):
    """Steps a second, with the network that Waypost has."""
    agent = kind("MlpPolicy", TimeLimit(PeiCartpole(), 200), policy_kwargs={"net_arch": HIDDEN}, seed=1, **settings)
    agent.learn(stretch)
    start, before = time.process_time(), agent.num_timesteps
    while time.process_time() - start < PEER_SECONDS:
        agent.learn(stretch, reset_num_timesteps=False)
    return (agent.num_timesteps - before) / (time.process_time() - start)


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:,.0f}" if isinstance(cell, float) else cell for cell in row), "|")
    print()


def dqn(task):
    updates = 400_000
    method = RobustDqn(use="robust-dqn", reward="reward", hidden=HIDDEN, batch=BATCH, episodes=4800, updates=updates)
    steps, seconds, first = ours(task, method)
    each_round = round(ROUND * updates / steps)
    settings = {"batch_size": BATCH, "train_freq": ROUND, "gradient_steps": each_round, "learning_starts": 0}
    rows = [["Waypost", steps / seconds, updates / seconds, ""]]
    for name, kind in (("SBX", sbx.DQN), ("Stable-Baselines3", stable_baselines3.DQN)):
        rate = peer(kind, 8 * ROUND, **settings)
        rows.append([name, rate, rate * each_round / ROUND, f"{updates / seconds / (rate * each_round / ROUND):.1f}"])
    print(f"Layers of {HIDDEN}, batches of {BATCH}, {updates / steps:.2f} updates a step. Waypost's run takes", end=" ")
    print(f"{seconds:.1f} s, and {first:.1f} s the first time.\n")
    table(["DQN", "Steps a second", "Updates a second", "Waypost's lead"], rows)


def trpo(task):
    method = Epopt(use="epopt", reward="reward", hidden=HIDDEN)
    steps, seconds, first = ours(task, method)
    batch = 2048 * round(steps / method.iterations / 2048)
    rows = [["Waypost's EPOpt", steps / method.iterations, steps / seconds, ""]]
    for name, size in (("sb3-contrib, as it comes", 2048), ("sb3-contrib, with as large a batch", batch)):
        rate = peer(sb3_contrib.TRPO, size, n_steps=size, device="cpu")
        rows.append([name, float(size), rate, f"{steps / seconds / rate:.0f}"])
    print(f"Layers of {HIDDEN}. Waypost's run takes {seconds:.1f} s, and {first:.1f} s the first time.\n")
    table(["TRPO", "Steps an iteration", "Steps a second", "Waypost's lead"], rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    runner = Runner(cartpole.Cartpole(), workers=1)
    task = Task(runner, sample(runner.spec, 100, 1, "train"), sample(runner.spec, 200, 1, "validation"), seed=1)
    dqn(task)
    trpo(task)
