"""From a goal and a model to a plan for people to review. Needs the `planner` extra."""

from plangate_client.planner._conversation import Limits, PlanningStopped
from plangate_client.planner._planner import Planner

__all__ = ["Limits", "Planner", "PlanningStopped"]
