from itertools import product

import numpy as np

from onboarding.discovery.matching import SECOND_GROUP, marginals


def enumerated(log_odds):
    rows, columns = log_odds.shape
    odds, totals = np.exp(np.c_[log_odds, np.zeros(rows)]), np.zeros((rows, columns + 1))
    for choice in product(range(columns + 1), repeat=rows):
        further = np.maximum(np.bincount(choice, minlength=columns)[:columns] - 1, 0).sum()
        totals[range(rows), choice] += odds[range(rows), choice].prod() * SECOND_GROUP**further
    return (totals / totals.sum(axis=1, keepdims=True))[:, :columns]


def test_marginals_are_exact_where_the_contests_form_no_loop():
    log_odds = np.array([[2, 1, -np.inf], [3, -np.inf, -np.inf], [0.5, -np.inf, 1]])
    np.testing.assert_allclose(marginals(log_odds), enumerated(log_odds), atol=1e-9)


def test_huge_odds_stay_finite():
    np.testing.assert_allclose(marginals(np.array([[900.0, 0], [0, 900]])), np.eye(2), atol=1e-9)
