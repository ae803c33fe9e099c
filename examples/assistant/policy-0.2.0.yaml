# A policy for Claude Code and Codex. A call that needs no person here still meets the assistant's own settings.
self_approval: deny
unlisted_tools: approve  # an MCP server's tools, and any that a new release adds, wait for a person
limits: {max_parallel: 64}

agents:
  assistant: {review: never}  # its plan is a call of its own, to ExitPlanMode

tools:
  ExitPlanMode:
    risk: high
    repeatable: true
    summary: Review the assistant's plan
    formats: {plan: markdown}
    editable: [plan]

  Bash:
    risk: write
    repeatable: true
    summary: "Run {command}"
    formats: {command: shell}
    args_schema: {required: [command], properties: {command: {type: string}, timeout: {}, run_in_background: {}}}
    allowances: {max_calls: 200, expires: 8h}
  Edit:
    risk: write
    repeatable: true
    summary: "Edit {file_path}"
    formats: {old_string: {before: new_string}}
    args_schema: {required: [file_path], properties: {file_path: {type: string}, old_string: {}, new_string: {}, replace_all: {}}}
    allowances: {max_calls: 200, expires: 8h}
  Write:
    risk: write
    repeatable: true
    summary: "Write {file_path}"
    formats: {content: {code: "{file_path}"}}
    args_schema: {required: [file_path], properties: {file_path: {type: string}, content: {}}}
    allowances: {max_calls: 200, expires: 8h}
  apply_patch:  # Codex's edits
    risk: write
    repeatable: true
    summary: Apply a patch
    formats: {command: patch}
  NotebookEdit: {risk: high, summary: "Edit {notebook_path}"}
  WebFetch: {risk: high, repeatable: true, summary: "Fetch {url}"}  # an address can carry data out

  Read: {risk: read, summary: "Read {file_path}"}
  Grep: {risk: read, summary: "Search for {pattern}"}
  Glob: {risk: read, summary: "List {pattern}"}
  view_image: {risk: read, summary: "Look at {path}"}
  WebSearch: {risk: read, summary: "Search the web for {query}"}

  # These only steer the conversation. Each call of a sub-agent is asked about by itself.
  Agent: {risk: read, summary: "Start a sub-agent: {description}"}
  AskUserQuestion: {risk: read}
  EnterPlanMode: {risk: read}
  ListAgents: {risk: read}
  ReportFindings: {risk: read}
  Skill: {risk: read}
  "Task*": {risk: read}
  TodoWrite: {risk: read}
  ToolSearch: {risk: read}
  list_agent_models: {risk: read}
  tool_search: {risk: read}
  update_plan: {risk: read}

# A rule that cannot be worked out applies, so a line with a variable or a redirection waits for a person.
rules:
  - id: edits
    text: It changes a file
    tool: [Edit, Write]
    when: '!path_matches(args.file_path, ".claude/plans/*.md")'  # people read the plan at ExitPlanMode
    require: {allowances: true}
  - id: patches
    text: It changes a file
    tool: apply_patch
    require: {}
  - id: commands
    text: It may do more than read
    tool: Bash
    when: >-
      !runs_only(args.command, ["cat", "cd", "echo", "grep", "head", "ls", "nl", "pwd", "rg", "sed -n", "tail", "wc",
      "git diff", "git log", "git show", "git status"])
      || runs(args.command, ["git --output", "rg --pre", "rg --hostname-bin"])
      || commands(args.command).exists(c, c[0] == "sed"
      && !(c[2].matches("^[0-9,]+p$") && c.all(word, word == "-n" || !word.startsWith("-"))))
    require: {allowances: true}

  # No allowance meets the rules below.
  - id: risky-commands
    text: It may delete, publish or act as another user
    tool: Bash
    when: >-
      runs(args.command, ["rm", "dd", "sudo", "curl", "wget", "ssh", "scp", "git push", "git clean", "git reset --hard",
      "npm publish"])
    require: {}
  - id: secret-files
    text: Such a file usually holds secrets
    tool: [Read, Grep, Edit, Write]
    when: >-
      ["file_path", "path", "glob"].exists(name, name in args && path_matches(args[name],
      [".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "id_rsa*", "id_ed25519*", "*credentials*",
      ".netrc", ".npmrc", ".pypirc", ".pgpass", ".ssh/", ".aws/", ".gnupg/", ".kube/", ".docker/config.json",
      ".codex/auth.json", "proc/*/environ"]))
    require: {}
  - id: secret-files-in-commands
    text: It names a file that usually holds secrets
    tool: Bash
    when: >-
      mentions(args.command,
      [".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "id_rsa*", "id_ed25519*", "*credentials*",
      ".netrc", ".npmrc", ".pypirc", ".pgpass", ".ssh/", ".aws/", ".gnupg/", ".kube/", ".docker/config.json",
      ".codex/auth.json", "proc/*/environ"])
    require: {}
  - id: hook-settings
    text: This file can switch the hooks off, or have commands run unasked
    tool: [Edit, Write, apply_patch]
    when: >-
      (has(args.file_path) ? [args.file_path] : patched_paths(args.command)).exists(path, path_matches(path, ".git/")
      || path_matches(path,
      [".claude", ".claude.json", ".claude/settings*", ".claude/hooks/", ".claude/agents/", ".claude/skills/",
      ".claude/plugins/", ".mcp.json", ".codex/", "managed-settings*/", "etc/codex/", "plangate-agent*", "plangate_client/"]))
    require: {}
  - id: hook-settings-in-commands
    text: It may switch the hooks off
    tool: Bash
    when: >-
      mentions(args.command,
      [".claude", ".claude.json", ".claude/settings*", ".claude/hooks/", ".claude/agents/", ".claude/skills/",
      ".claude/plugins/", ".mcp.json", ".codex/", "managed-settings*/", "etc/codex/", "plangate-agent*", "plangate_client/"])
    require: {}
