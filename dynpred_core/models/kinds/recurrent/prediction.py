"""When a patient who is alive at the landmark will die: risks and draws from one posterior."""

from collections.abc import Iterator

import numpy as np

from dynpred_core.arrays import Floats, Ints, interpolate_rows
from dynpred_core.models.kinds.recurrent.integral import Nodes, first_placement, integrate
from dynpred_core.models.kinds.recurrent.process import Lives
from dynpred_core.models.kinds.recurrent.rules import FINE_STEP, Rule

NO_MASS = -80.0  # a log density, which is still within single precision's range


def death_risk(lives: Lives, times: Floats) -> Floats:
    """(R, n, T) the chance of death by times (n, T)."""
    by_then = lives.process.death_baseline.at(times).cumulative(lives.parts["death_baseline"])
    ahead = np.maximum(by_then - lives.entered[..., None], 0) * lives.death_ratio[..., None]
    ahead = (ahead * (times > lives.exposure.landmark[:, None])).reshape(len(lives), -1)
    risk = np.empty(ahead.shape)
    for nodes in posteriors(lives):
        excess = ahead[nodes.rows, :, None] * nodes.death_ratio[:, None]  # (n, T, Q)
        rule = nodes.excess_rule
        given_frailty = _below(nodes, rule, excess) if rule else -np.expm1(-excess)
        risk[nodes.rows] = np.vecdot(given_frailty, nodes.frailty_weights[:, None])
    return risk.reshape(*lives.shape, -1)


def posteriors(lives: Lives) -> Iterator[Nodes]:
    """The lives' posteriors. Replicates start from the nodes that fit the first of them."""
    placement = first_placement(lives.shape[1])
    if lives.chain and lives.shape[0] > 1:
        for _ in integrate(
            Lives(lives.exposure, lives.parameters[:1]), placement, death_times=True
        ):
            pass
    return integrate(lives, placement[lives.history], death_times=True)


def draw_deaths(nodes: Nodes, draws: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """(n, draws) frailty nodes, and the excess of the death's cumulative hazard."""
    rule, level = nodes.excess_rule, random.random((len(nodes.rows), draws))
    size, weights = nodes.omega.shape[1], nodes.frailty_weights
    passed = np.cumsum(weights, axis=1)
    if not rule:
        node = (passed[:, None, :-1] <= level[..., None]).sum(-1)
        return node, random.exponential(size=level.shape)
    # The nodes' distributions are laid end to end, so that one level picks a node and an excess.
    mass = _mass_below(nodes, rule)
    joint = (passed - weights)[..., None] + (weights / mass[..., -1])[..., None] * mass
    joint = np.maximum.accumulate(joint.reshape(len(level), -1), axis=1)
    place = interpolate_rows(level, joint, np.arange(joint.shape[1], dtype=float))
    node, step = np.divmod(place + 1, len(rule.fine))
    node = np.minimum(node.astype(int), size - 1)
    log_excess = nodes.spread * (rule.fine[0] + FINE_STEP * (step - 1))
    return node, np.exp(log_excess + np.take_along_axis(nodes.centre, node, 1))


def _mass_below(nodes: Nodes, rule: Rule) -> Floats:
    """(n, Q, F) the excess's mass up to the rule's fine points, to a factor for each frailty.

    The log density is interpolated and its positive pieces are summed, so no curve can fall.
    A risk's error is usually under 0.0001, but a few thousandths under strong dependence.
    """
    log_density = (nodes.log_mass.mT - rule.log_weights).reshape(-1, len(rule.nodes)) @ rule.to_fine
    log_density -= log_density.max(1, keepdims=True)
    # Seven digits are more than the interpolation has, and take a quarter of the time.
    log_density[:] = np.exp(np.maximum(log_density, NO_MASS), dtype=np.float32)
    mass = log_density.reshape(*nodes.omega.shape, -1)
    # The first cell takes in the tail, where the density of the excess itself is level.
    mass[..., 0] /= -np.expm1(-FINE_STEP * nodes.spread)
    return np.asarray(np.cumsum(mass, axis=-1, out=mass))


def _below(nodes: Nodes, rule: Rule, excess: Floats) -> Floats:
    """(n, T, Q) the chance that the excess is at most these, given the frailty."""
    mass, spread = _mass_below(nodes, rule), nodes.spread[..., None]
    first, size = np.exp(nodes.centre[:, None] + spread * rule.fine[0]), len(rule.fine)
    ratio = excess / first
    place = np.fmin(np.log(np.maximum(ratio, 1)) / (spread * FINE_STEP), size - 1)
    left = np.minimum(place.astype(int), size - 2)
    flat = left + size * np.arange(first.size).reshape(first.shape)
    low, high = mass.take(flat), mass.take(flat + 1)
    below = (low + (place - left) * (high - low)) * np.minimum(ratio, 1)
    return np.asarray(below / mass[:, None, :, -1])
