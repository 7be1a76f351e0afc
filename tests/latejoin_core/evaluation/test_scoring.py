import numpy as np

from latejoin_core.evaluation.scoring import match_outputs


def test_matching_is_one_to_one_so_a_split_class_loses_its_smaller_part():
    predicted = np.array(["g1"] * 5 + ["g2"] * 3 + ["g2"] + ["old"], dtype=object)
    truth = np.array(["a"] * 5 + ["a"] * 3 + ["b"] + ["b"], dtype=object)
    assert match_outputs(predicted, truth, {"g1", "g2"}, {"a", "b"}) == {"g1": "a", "g2": "b"}
    assert match_outputs(predicted, truth, {"g1", "g2"}, {"a"}) == {"g1": "a"}
