import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from toy_learn import Crossing, Tank, best_way, first_actions, tank_optimum, task_for, unseen

from waypost.learn import trpo
from waypost.learn.methods import Epopt


@pytest.mark.parametrize("alpha", [1, 0.1])
def test_it_finds_the_optimum_of_its_share_of_worst_runs(alpha):
    def worst_share(pays):
        return np.sort(pays)[: int(alpha * len(pays))].mean()

    task = task_for(Crossing())
    solution = Epopt(use="", reward="pay", alpha=alpha).solve(task)
    assert first_actions(task, solution.policy) == {best_way(worst_share)}
    # The warm-up settles on the best mean, and the worst runs must then win the policy back from it.
    assert solution.tables["curve"].reward.iloc[[11, -1]].tolist() == [5, 5 if alpha == 1 else 2]


def test_a_gaussian_policy_meets_riccati():
    task = task_for(Tank())
    solution = Epopt(use="", weights={"error": 1, "effort": 1}, alpha=1, iterations=60).solve(task)
    assert solution.policy.rule.continuous
    assert unseen(task, solution.policy).outcomes.sum(2).mean() == pytest.approx(tank_optimum(), rel=0.04)


def test_a_clipped_gaussian_has_scipys_likelihood_and_the_textbook_divergence():
    one = trpo.Gaussian(jnp.full((3, 1), 0.3), jnp.log(jnp.array([0.5])))
    normal = stats.norm(0.3, 0.5)
    expected = [normal.logcdf(-1), normal.logpdf(0.2), normal.logsf(1)]
    np.testing.assert_allclose(one.log_likelihood(jnp.array([[-1], [0.2], [1]])), expected, rtol=1e-4)
    integral = normal.expect(lambda x: normal.logpdf(x) - stats.norm(0, 1).logpdf(x))
    np.testing.assert_allclose(one.divergence(trpo.Gaussian(jnp.zeros((3, 1)), jnp.zeros(1))), integral, rtol=1e-4)


def test_a_step_is_the_natural_gradient_and_stays_in_the_trust_region():
    # With a dead hidden layer only the logits' biases matter, and their Fisher matrix is diag(p) - ppᵀ.
    chances, gains = np.array([0.6, 0.3, 0.1]), np.array([-0.5, 0.2, 2.4])
    layers = {"w0": np.zeros((1, 1)), "b0": -np.ones(1), "w1": np.zeros((1, 3)), "b1": np.log(chances)}
    actions = np.repeat(np.arange(3), [60, 30, 10])
    batch = trpo.Batch(np.zeros((100, 1)), None, None, actions, gains[actions], np.ones(100))
    after = np.asarray(jax.jit(trpo.improved)(layers, batch, 0.01)["b1"], float)
    gradient = chances * (gains - chances @ gains) + trpo.OPENNESS * (1 / 3 - chances)
    natural = np.linalg.solve(np.diag(chances + trpo.DAMPING) - np.outer(chances, chances), gradient)
    step = after - layers["b1"]
    np.testing.assert_allclose(step / np.linalg.norm(step), natural / np.linalg.norm(natural), atol=1e-3)
    assert 0.004 < stats.entropy(chances, np.exp(after)) <= 0.01
