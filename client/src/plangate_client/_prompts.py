"""What a model is told about plans and patches."""

PLAN_FORMAT = """\
A plan is a JSON object such as:
{"goal": "Refund order 1042",
 "facts": {"order": "1042"},
 "assumptions": {"card_valid": "The card on the order still works"},
 "success_checks": [{"id": "refunded", "text": "The money went back", "check": "steps.pay.status == 'refunded'"}],
 "steps": [
  {"id": "lookup", "tool": "get_order", "args": {"order_id": "${facts.order}"}},
  {"id": "pay", "tool": "refund", "objective": "Return the full amount",
   "args": {"amount": "${steps.lookup.total}"}, "assumes": ["card_valid"]}]}
`${steps.ID.path}` is part of a step's output, and makes a step wait for that one. `${facts.NAME}` is a fact.
`depends_on` lists the ids of other steps to wait for. Steps that do not depend on each other run in parallel.
The tool `think` chooses, ranks or drafts: give it an `objective`, its inputs in `depends_on` and, if other steps
read fields of its output, an `output_schema`.
A `check` is a CEL expression over `facts` and `steps`. A person judges a success check that has none.
Unknown keys are errors."""

PATCH_FORMAT = """\
A patch is a list of changes, each one of:
{"op": "insert", "step": STEP}, {"op": "replace", "step": STEP}, {"op": "cancel", "id": ID},
{"op": "rewire", "id": ID, "depends_on": [ID]}, {"op": "set", "field": TOP_LEVEL_FIELD, "value": VALUE}.
Change as little as you can: a step that you leave alone keeps its result and its approvals.
An empty patch runs the steps in a trigger's scope again."""
