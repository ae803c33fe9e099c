"""The three runs, and the first two again without the disagreement."""

from pathlib import Path

from plangate.demo import people
from plangate.demo.story import Example, Story

from .planners import Fixed, Replanning, Stepwise, document

AGENT = "scripted-coding-agent"

FIXED = Story(Fixed(AGENT, document("csv-fixed")))
REPLANNING = Story(Replanning(AGENT, document("csv-replanning")))
STEPWISE = Story(Stepwise.of(AGENT, document("csv-stepwise")))
FIXED_IN_AGREEMENT = Story(Fixed(AGENT, document("csv-fixed-agreed", disagree=False)))
REPLANNING_IN_AGREEMENT = Story(Replanning(AGENT, document("csv-replanning-agreed", disagree=False)))

EXAMPLE = Example(
    Path(__file__).with_name("policy.yaml"),
    past=[FIXED, REPLANNING, STEPWISE, FIXED_IN_AGREEMENT, REPLANNING_IN_AGREEMENT],
    live=[Story(Replanning(AGENT, document("csv-export")), people.approve_first_version)],
)
