format: 1
name: try
description: One engineer's try, in a workspace of its own. It succeeds once the tests pass.

inputs:
  route: [a, b, c]
  task: string
  test: string
  install: string
  scope: string
  test_command: string
  failure: string
outputs:
  summary: "{{ steps.implement.summary }}"

files: [{file: "jumar:fix/project.sh"}]

roles:
  engineer:
    prompt: {file: "jumar:fix/prompts/engineer.md"}
    repo_instructions: true
    # CI configuration runs with the project's secrets, and jumar.toml chooses the agents of later runs.
    write: [
      "{{ inputs.scope }}", "!.github", "!.gitlab-ci.yml", "!.circleci", "!.buildkite", "!.travis.yml",
      "!Jenkinsfile", "!azure-pipelines.yml", "!bitbucket-pipelines.yml", "!jumar.toml",
    ]
    routes: {a: {}, b: {}, c: {}}

steps:
  implement:
    role: engineer
    route: inputs.route
    prompt: {file: prompts/implement.md}
    max_visits: 3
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
    next: {passed: {true: success, false: implement}}
