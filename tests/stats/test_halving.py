"""Successive halving, on losses whose best candidate is known."""

import numpy as np

from rolerules.stats.halving import Loss, Round, halve, simplest_good

DRAWS = np.random.default_rng(0).random(4000)


def loss(rate, trials):
    """A candidate is its true rate of failure."""
    return Loss((DRAWS[:trials] < rate) / trials)


def test_it_finds_the_best_of_many_with_a_fraction_of_the_trials():
    spent = []

    def round_of(trials, keep):
        def losses(candidates):
            spent.append(trials * len(candidates))
            return [loss(rate, trials) for rate in candidates]

        return Round(losses, keep)

    rates = np.random.default_rng(1).permutation(np.linspace(0.1, 0.9, 64)).tolist()
    rounds = [round_of(60, 16), round_of(240, 4), round_of(4000, 1)]
    assert halve(rates, rounds, lambda _: 0, lambda _: None) == [0.1]
    assert sum(spent) < 64 * 4000 / 10


def test_size_is_charged_and_each_group_keeps_its_best():
    rounds = [Round(lambda rates: [loss(rate, 4000) for rate in rates], keep=1)]
    rates = [0.1, 0.12, 0.5, 0.6]
    assert halve(rates, rounds, {0.1: 0.05, 0.12: 0, 0.5: 0, 0.6: 0}.get, lambda _: 0) == [0.12]
    assert halve(rates, rounds, lambda _: 0, lambda rate: rate > 0.4) == [0.1, 0.5]


def test_the_simplest_wins_unless_the_trials_clearly_say_otherwise():
    def choice(trials):
        return simplest_good([loss(rate, trials) for rate in (0.9, 0.13, 0.1, 0.099)])

    assert (choice(40), choice(4000)) == (1, 2)


def test_a_few_inputs_that_all_agree_are_a_clear_gain():
    assert Loss(np.array([0.2, 0.25, 0.22])).clearly_exceeds(Loss(np.zeros(3)))
    assert not Loss(np.array([0.6, 0.0, 0.0])).clearly_exceeds(Loss(np.zeros(3)))
