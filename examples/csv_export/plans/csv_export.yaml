plan_id: csv-export
goal: Add CSV export to the to-do app
facts: {project: todo}
success_checks:
  - {id: AC1, text: The file has a header and every task, check: '"test_every_task" in steps.S8.passed', source: user}
  - {id: AC2, text: "Commas, quotes and accents survive", check: '"test_awkward_text" in steps.S8.passed', source: user}
  - {id: AC3, text: A button on the page gives the file, check: '"test_button" in steps.S8.passed', source: user}
  - {id: AC4, text: The page still lists the tasks, check: '"test_old_page" in steps.S8.passed', source: user}
budget: {max_cost: 40}
steps:
  - id: S1
    objective: Inspect the project
    tool: inspect_project
    args: {project: "${facts.project}"}
    output: project
    estimate: 0.1s
  - id: S2
    objective: Choose the CSV rules
    tool: choose_csv_rules
    args: {project: "${facts.project}", fields: "${steps.S1.fields}"}
    output: csv_rules
    estimate: 0.1s
  - id: S3
    objective: Read the page's style
    tool: read_page_style
    args: {project: "${facts.project}"}
    depends_on: [S1]
    output: page_style
    estimate: 0.1s
  - id: S4
    objective: Settle the export contract
    tool: draft_contract
    args: {function: export_csv, rules: "${steps.S2}", style: "${steps.S3}"}
    output: contract
    estimate: 0.1s
  - id: S5
    objective: Write the exporter
    tool: write_exporter
    args: {project: "${facts.project}", contract: "${steps.S4}"}
    output: exporter
    estimate: 0.2s
  - id: S6
    objective: Write the button
    tool: write_button
    # The disagreement: the planner guesses the function's name, and does not read it from S4.
    args: {project: "${facts.project}", contract: "${steps.S4}", calls: to_csv}
    output: button
    estimate: 0.1s
  - id: S7
    objective: Write the tests and run them
    tool: write_and_run_tests
    args: {project: "${facts.project}", contract: "${steps.S4}"}
    depends_on: [S5, S6]
    output: test_report
    checkpoint:
      id: tests-pass
      rules:
        - id: tests-pass
          text: Every test passes
          check: output.errors == [] && output.failed == [] && output.passed != []
      suggested_action: diagnose
    estimate: 0.5s
  - id: S8
    objective: Check the finished project against the success checks
    tool: check_acceptance
    args: {project: "${facts.project}"}
    depends_on: [S7]
    output: acceptance
    estimate: 0.5s
