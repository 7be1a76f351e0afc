import numpy as np

from onboarding.discovery.assignment import largest_first, plain_members
from onboarding.discovery.outcome import UNASSIGNED, Discovery


def test_a_group_gives_up_its_plain_members_only_if_enough_others_remain():
    labels = np.array([0, UNASSIGNED, 1, 1, 1, 2, 2, 2])
    p_values = np.array([0.9, 0.9, 0.1, 0.1, 0.9, 0.1, 0.9, 0.9])
    assert np.flatnonzero(plain_members(labels, p_values, first=1, least=2)).tolist() == [4]


def test_named_groups_keep_their_places_and_the_others_follow_by_size():
    labels = np.array([0, 1, 2, 4, 4, UNASSIGNED])  # group 3 has lost all its records
    given = Discovery(labels, ("leak",), (None,))
    ordered = largest_first(labels, 1, given, [1.0, 0.5, 0.1, 0.8], (), [])
    assert ordered.labels.tolist() == [0, 1, 3, 2, 2, UNASSIGNED]
    assert ordered.names == ("leak", None, None)
    assert ordered.stability == (1.0, 0.8, 0.5)
