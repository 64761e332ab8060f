format: 1
name: stage
description: Tasks that do not depend on each other. Several are built side by side, merged, and tested together.

inputs:
  tasks: {array: {title: string, detail: string, stage?: integer}}
  requirements: artifact
  design: artifact
  test: string
  test_command: string
  test_files: string
  install: string
outputs:
  summary: "{{ (steps.together.items or steps.alone.items) | map(attribute='summary') | join('\n\n') }}"

files: [{file: "jumar:fix/project.sh"}]

roles:
  # Tests conflict too. Its step narrows this to the files that do.
  engineer:
    prompt: {file: "jumar:fix/prompts/engineer.md"}
    repo_instructions: true
    write: ["**"]
    routes: {deep: {}}

steps:
  # A lone task needs no workspace of its own.
  alone:
    workflow: task.yaml
    each: inputs.tasks if inputs.tasks | length == 1 else []
    inputs: &task
      title: "{{ item.title }}"
      detail: "{{ item.detail }}"
      requirements: "{{ inputs.requirements }}"
      design: "{{ inputs.design }}"
      test: "{{ inputs.test }}"
      test_command: "{{ inputs.test_command }}"
      test_files: "{{ inputs.test_files }}"
      install: "{{ inputs.install }}"
    next: {inputs.tasks | length == 1: {true: success, false: together}}

  together:
    workflow: task.yaml
    each: inputs.tasks
    isolate: true
    max_concurrency: 4
    inputs: *task
    next: combine

  combine:
    merge: together
    next: {clean: {true: test_all, false: resolve}}

  resolve:
    role: engineer
    prompt: {file: prompts/resolve.md}
    write: "{{ steps.combine.conflicts }}"
    timeout: 1h
    next: test_all

  test_all:
    run: sh "$JUMAR_PACKAGE/project.sh" test "$base" "$repo" "$tests" "$install"
    env:
      base: "{{ delivery.base }}"
      repo: "{{ delivery.repo }}"
      tests: "{{ inputs.test }}"
      install: "{{ inputs.install }}"
    timeout: 30m
    recovery: restart
    sandbox: true
    next: {passed: {true: success, false: reconcile}}

  reconcile:
    workflow: task.yaml
    inputs:
      <<: *task
      title: Make the merged tasks work together
      detail: {file: prompts/reconcile.md}
    next: success
