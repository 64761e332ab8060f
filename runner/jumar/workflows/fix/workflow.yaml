format: 1
name: fix
description: Make one change, pass the project's tests, and have a second agent review it.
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
  scope: {schema: {type: string, description: A glob of the files that agents may change.}}
defaults: {baseline: true, scope: "**"}
outputs:
  summary: "{{ steps.implement.summary }}"

files: [project.sh]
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
  engineer:
    prompt: {file: prompts/engineer.md}
    repo_instructions: true
    # CI configuration runs with the project's secrets, and jumar.toml chooses the agents of later runs.
    write: [
      "{{ inputs.scope }}", "!.github", "!.gitlab-ci.yml", "!.circleci", "!.buildkite", "!.travis.yml",
      "!Jenkinsfile", "!azure-pipelines.yml", "!bitbucket-pipelines.yml", "!jumar.toml",
    ]
  reviewer:
    prompt: {file: prompts/reviewer.md}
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
    next: {result.exit_code == 78: {true: cannot_test, false: implement}}

  cannot_test: {end: failure, reason: "{{ steps.baseline.output[-3000:] }}"}

  implement:
    role: engineer
    prompt: {file: prompts/implement.md}
    result: {summary: string}
    ask: {max: 3}
    max_visits: 5
    timeout: 1h
    next: test

  test:
    run: sh "$JUMAR_PACKAGE/project.sh" test "$base" "$repo" "$tests" "$install"
    env:
      base: "{{ delivery.base }}"
      repo: "{{ delivery.repo }}"
      tests: "{{ inputs.test }}"
      install: "{{ inputs.install }}"
    timeout: 30m
    recovery: restart
    sandbox: true
    next: {passed: {true: review, false: implement}}

  review:
    role: reviewer
    prompt: {file: prompts/review.md}
    result: {verdict: [approve, revise], notes: string}
    timeout: 30m
    next: {verdict: {approve: success, revise: implement}}
