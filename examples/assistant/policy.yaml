# For Claude Code and Codex. A call that needs no person here still meets the assistant's own settings.
agents:
  assistant: {review: never, unlisted_tools: approve}

tools:
  ExitPlanMode:
    risk: high
    repeatable: true
    summary: Review the assistant's plan
    formats: {plan: markdown}
    editable: [plan]
  Bash:
    risk: write
    spot_check: 0.02
    repeatable: true
    summary: "Run {command}"
    formats: {command: shell}
    args_schema: {required: [command], properties: {command: {type: string}, timeout: {}, run_in_background: {}}}
    allowances: {max_calls: 1000, expires: 8h, standing: 30d}
  Monitor:
    risk: write
    spot_check: 0.02
    repeatable: true
    formats: {command: shell}
    args_schema: {properties: {command: {type: string}, timeout_ms: {}, persistent: {}}}
    allowances: {max_calls: 1000, expires: 8h, standing: 30d}
  PowerShell: {risk: high, repeatable: true, summary: "Run {command}", formats: {command: {code: powershell}}}
  Edit:
    risk: write
    spot_check: 0.02
    repeatable: true
    summary: "Edit {file_path}"
    formats: {old_string: {before: new_string}}
    args_schema: {required: [file_path], properties: {file_path: {type: string}, old_string: {}, new_string: {}, replace_all: {}}}
    allowances: {max_calls: 1000, expires: 8h, standing: 30d}
  Write:
    risk: write
    spot_check: 0.02
    repeatable: true
    summary: "Write {file_path}"
    formats: {content: {code: "{file_path}"}}
    args_schema: {required: [file_path], properties: {file_path: {type: string}, content: {}}}
    allowances: {max_calls: 1000, expires: 8h, standing: 30d}
  apply_patch:  # Codex's edits
    risk: write
    spot_check: 0.02
    repeatable: true
    summary: Apply a patch
    formats: {command: patch}
    args_schema: {required: [command], properties: {command: {type: string}}}
    allowances: {max_calls: 1000, expires: 8h, standing: 30d}
  NotebookEdit: {risk: high, summary: "Edit {notebook_path}"}
  WebFetch: {risk: high, repeatable: true, summary: "Fetch {url}", allowances: {max_calls: 200, expires: 8h}}
  Read: {risk: read, summary: "Read {file_path}", allowances: {max_calls: 1000, expires: 8h, standing: 30d}}
  Grep: {risk: read, summary: "Search for {pattern}", allowances: {max_calls: 1000, expires: 8h, standing: 30d}}
  Glob: {risk: read, summary: "List {pattern}", allowances: {max_calls: 1000, expires: 8h, standing: 30d}}
  view_image: {risk: read, summary: "Look at {path}", allowances: {max_calls: 1000, expires: 8h, standing: 30d}}
  WebSearch: {risk: read, summary: "Search the web for {query}"}

  # These only steer the conversation. Each call of a sub-agent is asked about by itself.
  Agent: {risk: read, summary: "Start a sub-agent: {description}"}
  AskUserQuestion: {risk: read}
  CronList: {risk: read}
  EnterPlanMode: {risk: read}
  EnterWorktree: {risk: read}
  ExitWorktree: {risk: write, repeatable: true}
  ListAgents: {risk: read}
  ProposeGoal: {risk: read}
  ReadNotifications: {risk: read}
  ReportFindings: {risk: read}
  ScheduleWakeup: {risk: read}
  SendMessage: {risk: read}
  Skill: {risk: read}
  Task: {risk: read}
  TaskCreate: {risk: read}
  TaskGet: {risk: read}
  TaskList: {risk: read}
  TaskOutput: {risk: read}
  TaskStop: {risk: read}
  TaskUpdate: {risk: read}
  TodoWrite: {risk: read}
  ToolSearch: {risk: read}
  close_agent: {risk: read}
  list_agent_models: {risk: read}
  request_user_input: {risk: read}
  resume_agent: {risk: read}
  send_input: {risk: read}
  spawn_agent: {risk: read}
  tool_search: {risk: read}
  update_plan: {risk: read}
  wait_agent: {risk: read}

# A rule that cannot be worked out applies, so a line that is not understood waits for a person.
rules:
  - id: assistant-edits
    text: It changes a file
    agent: [assistant]
    tool: [Edit, Write, apply_patch]
    when: '!files(args).all(path, path_matches(path, ".claude/plans/*.md"))'  # people read the plan at ExitPlanMode
    require: {allowances: true}
  - id: assistant-commands
    text: It may do more than read inside the project
    agent: [assistant]
    tool: [Bash, Monitor]
    when: '!only_reads(args.command) || !stays_in_project(args.command)'
    require: {allowances: true}
  - id: assistant-outside-reads
    text: It reads outside the project
    agent: [assistant]
    tool: [Read, Grep, view_image]
    when: '!files(args).all(path, in_project(path) || path_matches(path, ".claude/plans/*.md"))'
    require: {allowances: true}
  - id: assistant-outside-listings
    text: It lists files outside the project
    agent: [assistant]
    tool: Glob
    when: >-
      !files(args).all(path, in_project(path)) || args.pattern.matches(r"\.\.|[{,][/~]")
      || (args.pattern.matches(r"^([/~\\]|.:)") && !in_project(args.pattern))
    require: {allowances: true}
  - id: assistant-risky-commands
    text: It may delete, discard work, publish or act as another user
    agent: [assistant]
    tool: [Bash, Monitor]
    when: >-
      runs(args.command, ["rm", "dd", "sudo", "curl", "wget", "ssh", "scp", "find -delete", "git push", "git clean",
      "git reset --hard", "git checkout --", "git checkout .", "git checkout -f", "git restore", "git branch -D",
      "git checkout --force", "git switch -f", "git switch --force", "git switch --discard-changes",
      "git stash drop", "git stash clear", "npm publish", "uv publish"])
    require: {}
  - id: assistant-interactive-shells
    agent: [assistant]
    tool: [Bash, Monitor]
    when: >-
      has(args.command) && args.command.matches(
      r"^\s*(\S*/)?((ba|da|z|k|fi)?sh|i?python[0-9.]*|node|irb|pwsh)(\s+--?(i|l|il|li|login|interactive))*\s*$")
    deny: Nobody would see what is typed into an interactive shell. Give each command as a call of its own.
  - id: assistant-worktree-removal
    text: It may discard work
    agent: [assistant]
    tool: ExitWorktree
    when: args.action != "keep"
    require: {}
  - id: assistant-hidden-files
    text: It searches hidden or ignored files, which can hold secrets
    agent: [assistant]
    tool: [Grep, Bash, Monitor]
    when: 'has(args.command) ? searches_hidden(args.command) : has(args.glob) && glob_takes_hidden(args.glob)'
    require: {}
  - id: assistant-secret-files
    text: Such a file usually holds secrets
    agent: [assistant]
    tool: [Read, Grep, Edit, Write, apply_patch]
    when: >-
      files(args).exists(path, path_matches(path,
      [".env", ".env.*", "*.env", ".envrc", ".dev.vars", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
      "*.ppk", "*.kdbx", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*credentials*", "service-account*.json",
      "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", ".secrets/", "local.settings.json", "*.tfstate",
      "*.tfstate.backup", "*.tfvars", ".terraformrc", ".netrc", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass",
      ".my.cnf", ".htpasswd", ".vault-token", ".s3cfg", ".*_history", "kubeconfig", "auth.json", ".git/config",
      ".ssh/", ".aws/", ".azure/", ".gnupg/", ".kube/", ".password-store/", ".docker/config.json", ".config/gh/",
      ".config/gcloud/", ".m2/settings.xml", ".claude.json", ".claude/settings*", "etc/shadow", "run/secrets/",
      "proc/*/environ"]))
    require: {}
  - id: assistant-secret-files-in-commands
    text: It names a file that usually holds secrets
    agent: [assistant]
    tool: [Bash, Monitor]
    when: >-
      mentions(args.command,
      [".env", ".env.*", "*.env", ".envrc", ".dev.vars", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
      "*.ppk", "*.kdbx", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*credentials*", "service-account*.json",
      "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", ".secrets/", "local.settings.json", "*.tfstate",
      "*.tfstate.backup", "*.tfvars", ".terraformrc", ".netrc", ".npmrc", ".yarnrc.yml", ".pypirc", ".pgpass",
      ".my.cnf", ".htpasswd", ".vault-token", ".s3cfg", ".*_history", "kubeconfig", "auth.json", ".git/config",
      ".ssh/", ".aws/", ".azure/", ".gnupg/", ".kube/", ".password-store/", ".docker/config.json", ".config/gh/",
      ".config/gcloud/", ".m2/settings.xml", ".claude.json", ".claude/settings*", "etc/shadow", "run/secrets/",
      "proc/*/environ"])
    require: {}
  - id: assistant-hook-settings
    text: This file can switch the hooks off, or have commands run unasked
    agent: [assistant]
    tool: [Edit, Write, apply_patch]
    when: >-
      files(args).exists(path, path_matches(path, [".git/", "bin/activate"]) || path_matches(path,
      [".claude", ".claude.json", ".claude/settings*", ".claude/hooks/", ".claude/agents/", ".claude/skills/",
      ".claude/plugins/", ".mcp.json", ".codex", ".codex/*", ".codex/agents/", ".codex/hooks/", ".codex/rules/",
      ".codex/skills/", "managed-settings*/", "etc/codex/", "plangate-agent*", "plangate_client/"]))
    require: {}
  - id: assistant-hook-settings-in-commands
    text: It may switch the hooks off
    agent: [assistant]
    tool: [Bash, Monitor]
    when: >-
      (!only_reads(args.command) && mentions(args.command, ".git/")) || mentions(args.command,
      [".claude", ".claude.json", ".claude/settings*", ".claude/hooks/", ".claude/agents/", ".claude/skills/",
      ".claude/plugins/", ".mcp.json", ".codex", ".codex/*", ".codex/agents/", ".codex/hooks/", ".codex/rules/",
      ".codex/skills/", "managed-settings*/", "etc/codex/", "plangate-agent*", "plangate_client/"])
    require: {}
