format: 1
name: feature
description: Clarify a request, design it for your approval, build each task test-first, and review the whole.
version: "3"
owner: Jumar

inputs:
  task: {schema: {type: string, description: What to do.}}
  test?:
    schema:
      type: string
      description: "A shell command that runs the tests. If left out, it is found from the repository."
  install?:
    schema:
      type: string
      description: "A shell command that installs the dependencies. If left out, it is found too."
  baseline: {schema: {type: boolean, description: Whether to run the tests before anything is changed.}}
  test_files: {schema: {type: string, description: One more glob of files that count as tests.}}
  independent: {schema: {type: boolean, description: Whether the reviewer must have another model than the engineer.}}
defaults: {baseline: true, independent: false, test_files: "tests/**"}
outputs:
  summary: "{{ steps.design.summary }}"
  review: "{{ steps.review.notes }}"

artifacts:
  requirements:
    template: {file: templates/requirements.md}
    states:
      clarified: [clarified, approved]
      approved: [approved, clarified]
  design:
    template: {file: templates/design.md}
    states:
      proposed: [proposed, approved, rejected]
      rejected: [proposed]
      approved: [approved, proposed]
    from: {requirements: [Behaviour, Out of scope, Decisions and assumptions]}

files: [{file: "jumar:fix/project.sh"}]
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
  reviewer:
    prompt: {file: prompts/reviewer.md}
    repo_instructions: true
    tools: [read, shell]
    differs: {from: engineer, in: model, required: inputs.independent}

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
    ask: {max: 5, evidence: true}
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
            properties: {title: {type: string}, detail: {type: string}, stage: {type: integer, minimum: 1}}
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
      design: "{{ {'approve': 'approved', 'redesign': 'rejected'}.get(result.decision, 'proposed') }}"
    next: {decision: {approve: build, redesign: design, clarify: clarify, stop: cancelled}}

  # If the person edited the requirements before they approved, it builds nothing, and the design goes back.
  build:
    workflow: stage.yaml
    # A list of tasks for each stage. One without a stage is built by itself, first.
    each: >-
      [] if artifacts.design.stale else
      steps.design.tasks | rejectattr('stage') | batch(1) | list
      + steps.design.tasks | selectattr('stage') | groupby('stage') | map('last') | list
    inputs:
      tasks: "{{ item }}"
      <<: &shared
        requirements: "{{ artifacts.requirements }}"
        design: "{{ artifacts.design }}"
        test: "{{ inputs.test }}"
        test_command: |-
          {{ inputs.test or steps.baseline.output.partition('\n')[0][2:] }}
        test_files: "{{ inputs.test_files }}"
        install: "{{ inputs.install }}"
    next: {artifacts.design.stale: {true: design, false: review}}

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
    inputs:
      title: "{{ item.title }}"
      detail: "{{ item.detail }}"
      <<: *shared
    max_visits: {limit: 2, per: escalate}
    on: {exhausted: escalate, failure: escalate}
    next: review

  escalate:
    wait: {file: prompts/escalate.md}
    result: {decision: [repair, accept, stop]}
    # What the person edits here, they have approved.
    produces: {requirements: approved, design: approved}
    max_visits: 3
    next: {decision: {repair: repair, accept: success, stop: incomplete}}
