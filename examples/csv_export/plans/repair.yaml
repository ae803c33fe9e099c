# The body of the replan. The agent adds `base_version` and `resolves`, and gives R1 the trigger's evidence.
why: The button calls a function that the exporter does not have. Keep S1 to S6, find the mismatch, repair it and retest.
patch:
  - op: insert
    step:
      id: R1
      objective: Diagnose the failed test
      tool: diagnose
      args: {project: "${facts.project}", evidence: ""}
      depends_on: [S5, S6]
      output: diagnosis
      estimate: 0.1s
  - op: insert
    step:
      id: R2
      objective: Repair the button
      non_goals: [Do not change the exporter or the tests]
      tool: repair_button
      args: {project: "${facts.project}", old: "${steps.R1.button_calls[0]}", new: "${steps.R1.exporter_defines[0]}"}
      output: repaired_button
      estimate: 0.1s
  - op: insert
    step:
      id: R3
      objective: Run the tests again
      tool: retest
      args: {project: "${facts.project}"}
      depends_on: [R2]
      output: retest_report
      checkpoint:
        id: tests-pass
        rules:
          - id: tests-pass
            text: Every test passes
            check: output.errors == [] && output.failed == [] && output.passed != []
      estimate: 0.5s
  - {op: cancel, id: S7}
  - {op: rewire, id: S8, depends_on: [R3]}
