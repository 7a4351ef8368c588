import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relext_core.evaluation.end_to_end import EndToEnd, calibrated_part
from relext_core.evaluation.scoring import score_of
from relext_core.models.card import DocumentPart

PART = DocumentPart(types=("PER",))


def chances(log_odds):
    return 1 / (1 + np.exp(-log_odds))


@given(st.floats(0.1, 1.5), st.floats(-2, 1), st.sampled_from([0, 10]))
def test_calibration_finds_the_true_scale_and_bias(scale, bias, sureness):
    random = np.random.default_rng(0)
    scores = np.append(random.uniform(-2.5, 6, 8000), np.full(200 * sureness, 16))
    right = random.random(len(scores)) < chances(scale * scores + bias)
    result = EndToEnd(score_of(0, 0, 0), chances(PART.scale * scores), scores, right, len(scores))
    part = calibrated_part(PART, result)
    assert (part.scale, part.bias) == pytest.approx((scale, bias), abs=0.15)


def test_with_no_fact_found_the_calibration_stays():
    none = np.zeros(0)
    part = calibrated_part(PART, EndToEnd(score_of(0, 0, 0), none, none, none > 0, 3))
    assert (part.scale, part.bias, part.held_out_f1) == (PART.scale, PART.bias, 0)
