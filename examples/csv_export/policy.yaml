# A coding agent. The costs are chosen to illustrate, and were not measured on any model.
review: always
self_approval: deny

tools:
  inspect_project:
    risk: read
    description: List a project's files, its fields, and what its export code defines and calls.
    capabilities: [code]
    cost: 2
    run: {python: "plangate.examples.csv_export.tools:inspect_project"}
  choose_csv_rules:
    risk: read
    description: Choose the columns and the encoding that the data needs.
    capabilities: [code]
    cost: 3
    run: {python: "plangate.examples.csv_export.tools:choose_csv_rules"}
  read_page_style:
    risk: read
    description: Find how the page styles its buttons.
    capabilities: [code]
    cost: 3
    run: {python: "plangate.examples.csv_export.tools:read_page_style"}
  draft_contract:
    risk: read
    description: Settle what the exporter and the button must agree on.
    capabilities: [code]
    cost: 4
    run: {python: "plangate.examples.csv_export.tools:draft_contract"}
  write_exporter:
    risk: write
    description: Write exporter.py.
    capabilities: [code]
    cost: 6
    idempotent: true
    run: {python: "plangate.examples.csv_export.tools:write_exporter"}
  write_button:
    risk: write
    description: Write export_button.py.
    capabilities: [code]
    cost: 5
    idempotent: true
    run: {python: "plangate.examples.csv_export.tools:write_button"}
  write_and_run_tests:
    risk: write
    description: Write test_export.py from the contract, and run it.
    capabilities: [code]
    cost: 4
    idempotent: true
    run: {python: "plangate.examples.csv_export.tools:write_and_run_tests"}
  diagnose:
    risk: read
    description: Find the cause of a failed test.
    capabilities: [code]
    cost: 3
    run: {python: "plangate.examples.csv_export.tools:diagnose"}
  repair_button:
    risk: write
    description: Make the button call another function.
    capabilities: [code]
    cost: 5
    idempotent: true
    run: {python: "plangate.examples.csv_export.tools:repair_button"}
  retest:
    risk: read
    description: Run the tests again.
    capabilities: [code]
    cost: 3
    run: {python: "plangate.examples.csv_export.tools:run_tests"}
  check_acceptance:
    risk: read
    description: Run the tests on the finished project.
    capabilities: [code]
    cost: 1
    run: {python: "plangate.examples.csv_export.tools:run_tests"}

agents:
  scripted-coding-agent: {capabilities: [code], review: risky}
