"""Stored state. Only `plans.runtime` changes it."""

from plans.models.allowance import Allowance, RefusedCall
from plans.models.amendment_draft import AmendmentDraft
from plans.models.attempt import Artifact, Attempt, Checkpoint, Effect, Slot, Source, Subject, Tally
from plans.models.call import Call
from plans.models.comment import Comment
from plans.models.feedback import Feedback
from plans.models.gate import Decision, Gate
from plans.models.halt import Halt
from plans.models.idempotency import IdempotencyRecord
from plans.models.message import Message
from plans.models.plan import Constraint, Plan, Trigger, Version
from plans.models.policy import PolicyProposal, PolicyVersion
from plans.models.secret import Secret
from plans.models.spot_check import SpotCheck
from plans.models.step import Step
from plans.models.tool_hint import ToolHint

__all__ = [
    "Allowance",
    "AmendmentDraft",
    "Artifact",
    "Attempt",
    "Call",
    "Checkpoint",
    "Comment",
    "Constraint",
    "Decision",
    "Effect",
    "Feedback",
    "Gate",
    "Halt",
    "IdempotencyRecord",
    "Message",
    "Plan",
    "PolicyProposal",
    "PolicyVersion",
    "RefusedCall",
    "Secret",
    "Slot",
    "Source",
    "SpotCheck",
    "Step",
    "Subject",
    "Tally",
    "ToolHint",
    "Trigger",
    "Version",
]
