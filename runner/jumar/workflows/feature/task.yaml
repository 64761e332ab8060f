format: 1
name: task
description: One task, test-first. The tester writes only tests, and the engineer everything but tests.

inputs:
  title: string
  detail: string
  requirements: artifact
  design: artifact
  test: string
  test_command: string
  test_files: string
  install: string
requires: {requirements: approved, design: approved}
outputs:
  summary: "{{ steps.implement.summary }}"

files: [{file: "jumar:fix/project.sh"}]

roles:
  tester:
    prompt: {file: prompts/tester.md}
    repo_instructions: true
    write: [
      "{{ inputs.test_files }}", "**/test/**", "**/tests/**", "**/spec/**", "**/__tests__/**", "**/testdata/**",
      "**/Tests/**", "**/*.Tests/**", "**/test_*.*", "**/*_test.*", "**/*.test.*", "**/*.spec.*", "**/tests.py",
      "**/conftest.py", "!.github",
    ]
  engineer:
    prompt: {file: prompts/engineer.md}
    repo_instructions: true
    write: [
      "**",
      "!{{ inputs.test_files }}", "!**/test/**", "!**/tests/**", "!**/spec/**", "!**/__tests__/**", "!**/testdata/**",
      "!**/Tests/**", "!**/*.Tests/**", "!**/test_*.*", "!**/*_test.*", "!**/*.test.*", "!**/*.spec.*", "!**/tests.py",
      "!**/conftest.py",
      "!.github", "!.gitlab-ci.yml", "!.circleci", "!.buildkite", "!.travis.yml",
      "!Jenkinsfile", "!azure-pipelines.yml", "!bitbucket-pipelines.yml", "!jumar.toml",
    ]
    routes:
      standard: {}
      deep: {prompt: {file: prompts/deep.md}}

steps:
  write_tests:
    role: tester
    prompt: {file: prompts/write_tests.md}
    result: {summary: string, should_fail: boolean}
    max_visits: {limit: 3, per: stuck}
    timeout: 1h
    on: {exhausted: stuck, failure: stuck}
    next: {should_fail: {true: red, false: implement}}

  red: &tests
    run: sh "$JUMAR_PACKAGE/project.sh" test "$base" "$repo" "$tests" "$install"
    env:
      base: "{{ delivery.base }}"
      repo: "{{ delivery.repo }}"
      tests: "{{ inputs.test }}"
      install: "{{ inputs.install }}"
    timeout: 30m
    recovery: restart
    sandbox: true
    meant_to_fail: true
    next: {passed: {true: write_tests, false: implement}}

  implement:
    role: engineer
    prompt: {file: prompts/implement.md}
    result: {summary: string, outcome: [done, tests_wrong]}
    route: escalate
    max_visits: {limit: 4, per: stuck}
    timeout: 1h
    on: {exhausted: stuck, failure: stuck}
    next: {outcome: {done: green, tests_wrong: write_tests}}

  green:
    <<: *tests
    meant_to_fail: false
    next: {passed: {true: success, false: implement}}

  stuck:
    wait: {file: prompts/stuck.md}
    result: {decision: [implement, write_tests, stop], notes?: string}
    max_visits: 3
    next: {decision: {implement: implement, write_tests: write_tests, stop: incomplete}}
