"""Each kind of model registers here. Its code is only named, so that it is imported on use."""

from dataclasses import dataclass
from typing import NamedTuple


class Compute(NamedTuple):
    """This says where a model runs, and in which arithmetic if its kind has a choice."""

    device: str = "auto"
    arithmetic: str = ""  # int8, bfloat16 or float32; by default the device's fastest


@dataclass(frozen=True, kw_only=True)
class Kind:
    """This tells the rest of relext about a kind of model. Code is named as `module:name`."""

    description: str  # the JSON file with what it needs besides its weights
    scorer: str  # takes a `Stored` and a `Compute`, and returns a `Scorer`
    trainer: str = ""  # takes a `Setup`, and returns a `Trainer`; the kind's name is then a preset
    student: str = ""  # its `Network`, if a teacher can teach it
    variant: str = ""  # the dataclass of the settings that --variant changes
    libraries: tuple[str, ...] = ()  # that remote workers must install for it
    parses: bool = False  # whether it needs the spaCy model that its description names
    has_arithmetic: bool = False  # whether `Compute.arithmetic` changes its scores
    most_pairs: int = 0  # that it can be trained on, if that is limited
    keeps_answers: bool = False  # whether calibration must leave its likeliest class the answer


MIXCNN, DEEP, ENCODER, ANSWERS = "mixcnn", "deep", "encoder", "answers"
_TORCH = "torch>=2.16"
KINDS = {
    MIXCNN: Kind(
        description="vocabulary.json",
        scorer="relext_core.models.mixcnn.folded:FoldedScorer",
        student="relext_core.models.mixcnn.network:MixCNN",
    ),
    DEEP: Kind(
        description="vocabulary.json",
        scorer="relext_core.models.deep.scorer:DeepScorer",
        student="relext_core.models.deep.network:DeepStudent",
    ),
    ENCODER: Kind(
        description="encoder.json",
        scorer="relext_core.models.teacher.scorer:TeacherScorer",
        libraries=(_TORCH, "transformers>=5.27"),
        has_arithmetic=True,
    ),
    ANSWERS: Kind(
        description="descriptions.json",
        scorer="relext_core.training.labelling.answered:AnswerScorer",
        libraries=("platformdirs>=4.16", "requests>=2.34"),
    ),
    "paper": Kind(
        description="paper.json",
        scorer="relext_core.papers.mixcnn_model:PaperScorer",
        trainer="relext_core.papers.mixcnn_model:paper_trainer",
        variant="relext_core.papers.settings:Paper",
        libraries=(_TORCH,),
        most_pairs=200_000,
        keeps_answers=True,
    ),
    "features": Kind(
        description="features.json",
        scorer="relext_core.papers.feature_model:FeatureScorer",
        trainer="relext_core.papers.feature_model:feature_trainer",
        variant="relext_core.papers.settings:FeatureMethod",
        parses=True,
        most_pairs=200_000,
        keeps_answers=True,
    ),
}
