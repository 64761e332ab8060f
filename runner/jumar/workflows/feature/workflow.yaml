format: 1
name: feature
description: Clarify a request, design it for your approval, build each task test-first, and review the whole.
version: "2"
owner: Jumar

inputs:
  task: string
  test?: string
  install?: string
  baseline: boolean
  test_files: string
defaults: {baseline: true, test_files: "tests/**"}
outputs:
  summary: "{{ steps.design.summary }}"
  review: "{{ steps.review.notes }}"

artifacts:
  requirements: {template: {file: templates/requirements.md}, states: [clarified, approved]}
  design: {template: {file: templates/design.md}, states: [proposed, approved], from: [requirements]}

files:
  - {file: ../fix/project.sh, sha256: 126b1d8c9b3c84371cc1388f4e5256dac005b722381afc6f7e0365eb558decdb}
setup:
  - [sh, -c, 'sh "$JUMAR_PACKAGE/project.sh" borrow "$@"', --, "{{ delivery.base }}", "{{ delivery.repo }}"]
  - [sh, -c, 'sh "$JUMAR_PACKAGE/project.sh" prepare "$@"', --,
     "{{ delivery.base }}", "{{ delivery.repo }}", "{{ inputs.test }}", "{{ inputs.install }}"]
# What installs and test runs leave behind. A file that git tracks stays under custody.
scratch: [
  node_modules/, .venv/, "*.egg-info/", .pytest_cache/, .mypy_cache/, .ruff_cache/, .hypothesis/, .tox/, .nox/,
  .coverage, .coverage.*, /htmlcov/, /coverage/, .nyc_output/, "*.tsbuildinfo", /target/, /Cargo.lock, .gradle/,
  /_build/, /.build/, .phpunit.cache/, .phpunit.result.cache,
]

roles:
  analyst: {prompt: {file: prompts/analyst.md}, repo_instructions: true}
  architect: {prompt: {file: prompts/architect.md}, repo_instructions: true}
  reviewer: {prompt: {file: prompts/reviewer.md}, repo_instructions: true, tools: [read, shell]}

steps:
  baseline:
    run: sh "$JUMAR_PACKAGE/project.sh" "$verb" "$base" "$repo" "$tests"
    env:
      verb: "{{ 'baseline' if inputs.baseline else 'name' }}"
      base: "{{ delivery.base }}"
      repo: "{{ delivery.repo }}"
      tests: "{{ inputs.test }}"
    timeout: 30m
    recovery: restart
    sandbox: true
    next: {result.exit_code == 78: {true: cannot_test, false: clarify}}

  cannot_test: {end: failure, reason: "{{ steps.baseline.output[-3000:] }}"}

  clarify:
    role: analyst
    prompt: {file: prompts/clarify.md}
    ask: {max: 5}
    produces: {requirements: clarified}
    timeout: 30m
    next: design

  design:
    role: architect
    prompt: {file: prompts/design.md}
    result:
      summary: string
      tasks:
        schema:
          type: array
          minItems: 1
          maxItems: 20
          items:
            type: object
            properties: {title: {type: string}, detail: {type: string}}
            required: [title, detail]
            additionalProperties: false
    produces: {design: proposed}
    max_visits: 5
    timeout: 1h
    next: approve

  approve:
    wait: {file: prompts/approve.md}
    result: {decision: [approve, redesign, clarify, stop], notes?: string}
    produces:
      requirements: "{{ 'approved' if result.decision == 'approve' else 'clarified' }}"
      design: "{{ 'approved' if result.decision == 'approve' else 'proposed' }}"
    next: {decision: {approve: build, redesign: design, clarify: clarify, stop: cancelled}}

  build:
    workflow: task.yaml
    each: steps.design.tasks
    inputs: &task
      title: "{{ item.title }}"
      detail: "{{ item.detail }}"
      requirements: "{{ artifacts.requirements.text }}"
      design: "{{ artifacts.design.text }}"
      test: "{{ inputs.test }}"
      test_command: |-
        {{ inputs.test or steps.baseline.output.partition('\n')[0][2:] }}
      test_files: "{{ inputs.test_files }}"
      install: "{{ inputs.install }}"
    next: review

  review:
    role: reviewer
    prompt: {file: prompts/review.md}
    result:
      notes: string
      tasks: {array: {title: string, detail: string}}
    timeout: 1h
    next: {result.tasks | length == 0: {true: success, false: repair}}

  repair:
    workflow: task.yaml
    each: steps.review.tasks
    inputs: *task
    max_visits: {limit: 2, per: escalate}
    on: {exhausted: escalate, failure: escalate}
    next: review

  escalate:
    wait: {file: prompts/escalate.md}
    result: {decision: [repair, accept, stop]}
    max_visits: 3
    next: {decision: {repair: repair, accept: success, stop: incomplete}}
