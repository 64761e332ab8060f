format: 1
name: race
description: Have several agents solve one task, test each, and take the change that a judge finds best.
version: "1"
owner: Jumar

inputs:
  task: {schema: {type: string, description: What to do.}}
  racers: {schema: {type: array, items: {type: string, enum: [a, b, c]}, description: Who takes part.}}
  test?:
    schema:
      type: string
      description: "A shell command that runs the tests. If left out, it is found from the repository."
  install?:
    schema:
      type: string
      description: "A shell command that installs the dependencies. If left out, it is found too."
  baseline: {schema: {type: boolean, description: Whether to run the tests before anything is changed.}}
  scope: {schema: {type: string, description: A glob of the files that agents may change.}}
defaults: {racers: [a, b, c], baseline: true, scope: "**"}
outputs:
  winner: "{{ steps.judge.winner }}"
  notes: "{{ steps.judge.notes }}"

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
  judge:
    prompt: {file: prompts/judge.md}
    repo_instructions: true
    tools: [read, shell]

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
    next: {result.exit_code == 78: {true: cannot_test, false: tries}}

  cannot_test: {end: failure, reason: "{{ steps.baseline.output[-3000:] }}"}

  tries:
    parallel: [a, b, c]
    isolate: true
    select: inputs.racers
    join: collect
    next: {"[steps.a, steps.b, steps.c] | select | list | length > 0": {true: judge, false: none_passed}}

  a: &try
    workflow: try.yaml
    inputs: &inputs
      route: a
      task: "{{ inputs.task }}"
      test: "{{ inputs.test }}"
      install: "{{ inputs.install }}"
      scope: "{{ inputs.scope }}"
      test_command: |-
        {{ inputs.test or steps.baseline.output.partition('\n')[0][2:] }}
      failure: "{{ '' if steps.baseline.passed else steps.baseline.output[-16000:] }}"
    required: false
  b: {<<: *try, inputs: {<<: *inputs, route: b}}
  c: {<<: *try, inputs: {<<: *inputs, route: c}}

  none_passed: {end: incomplete, reason: No engineer made a change that passes the tests. The logs say why.}

  judge:
    role: judge
    prompt: {file: prompts/compare.md}
    result: {notes: string, winner: [a, b, c], safe: boolean}
    gates:
      - [sh, -c, 'grep -qE "\"winner\": ?\"($1)\"" || ! echo "The winner must be one of $1."', --,
         "{{ [steps.a and 'a', steps.b and 'b', steps.c and 'c'] | select | join('|') }}"]
    timeout: 30m
    next: {safe: {true: take, false: none_right}}

  none_right: {end: incomplete, reason: "The judge took none: {{ steps.judge.notes }}"}

  take: {merge: steps.judge.winner, next: success}
