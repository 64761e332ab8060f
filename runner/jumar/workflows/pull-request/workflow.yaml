format: 1
name: pull-request
description: Push the work, open a pull request, wait for its checks and reviews, and repair what they find.
version: "1"
owner: Jumar

inputs:
  title?: {schema: {type: string, description: "Of the pull request. If left out, the first commit's."}}
  body?: {schema: {type: string, description: Of the pull request. The commit messages follow it.}}
  task?: {schema: {type: string, description: "What the change is for, which the engineer is told."}}
  ask: {schema: {type: boolean, description: Whether to ask you before each push.}}
  until: {schema: {type: string, enum: [checks, reviews, merged], description: What to wait for before the run ends.}}
  draft: {schema: {type: boolean, description: "Whether to open a draft, which waits for no review."}}
  base?: {schema: {type: string, description: "The branch to merge into. If left out, the default branch."}}
  branch?: {schema: {type: string, description: "The branch to push. If left out, jumar/ID."}}
  remote: {schema: {type: string, description: The remote to push to.}}
  upstream?: {schema: {type: string, description: "If that remote is a fork, the project's own remote."}}
  poll: {schema: {type: number, description: "Seconds between looks at GitHub, at first."}}
  grace: {schema: {type: integer, description: Seconds that checks get to appear after a push.}}
  test?:
    schema:
      type: string
      description: "A shell command that runs the tests. If left out, it is found from the repository."
  install?:
    schema:
      type: string
      description: "A shell command that installs the dependencies. If left out, it is found too."
  scope: {schema: {type: string, description: A glob of the files that agents may change.}}
defaults: {ask: true, until: reviews, draft: false, remote: origin, poll: 15, grace: 120, scope: "**"}
outputs:
  url: "{{ state.url }}"
  summary: "{{ steps.look.detail }}"

state:
  url: {type: string, initial: ""}
  tip: {type: string, initial: ""}
  seen: {type: string, initial: ""}
  approved: {type: string, initial: ""}
  waited: {type: number, initial: 0}

files: [github.sh, look.sh, push.sh, {file: "jumar:fix/project.sh"}]
withhold: &tokens [GH_TOKEN, GITHUB_TOKEN, GH_ENTERPRISE_TOKEN, GITHUB_ENTERPRISE_TOKEN]

roles:
  engineer:
    prompt: {file: "jumar:fix/prompts/engineer.md"}
    repo_instructions: true
    write: [
      "{{ inputs.scope }}", "!.github", "!.gitlab-ci.yml", "!.circleci", "!.buildkite", "!.travis.yml",
      "!Jenkinsfile", "!azure-pipelines.yml", "!bitbucket-pipelines.yml", "!jumar.toml",
    ]

steps:
  find_tests:
    run: sh "$JUMAR_PACKAGE/project.sh" name "$base" "$repo" "$tests"
    env: &project
      base: "{{ delivery.base }}"
      repo: "{{ delivery.repo }}"
      tests: "{{ inputs.test }}"
      install: "{{ inputs.install }}"
    # Only commits are pushed, so this commits what `commit: false` has left.
    write: ["**"]
    commit: "{{ inputs.title or 'Remaining changes' }}"
    recovery: restart
    sandbox: true
    next: look

  look:
    run: sh "$JUMAR_PACKAGE/look.sh"
    env: &github
      REPO: "{{ delivery.repo }}"
      HEAD: "{{ delivery.head }}"
      REMOTE: "{{ inputs.remote }}"
      UPSTREAM: "{{ inputs.upstream }}"
      BASE: "{{ inputs.base }}"
      BRANCH: "{{ inputs.branch or 'jumar/' ~ delivery.id }}"
      TITLE: "{{ inputs.title }}"
      DRAFT: "{{ inputs.draft }}"
      UNTIL: "{{ inputs.until }}"
      GRACE: "{{ inputs.grace }}"
      APPROVED: "{{ state.approved if inputs.ask else delivery.head }}"
      URL: "{{ state.url }}"
      TIP: "{{ state.tip }}"
      SEEN: "{{ state.seen }}"
      WAITED: "{{ state.waited | int }}"
    secrets: *tokens
    result:
      action: [merge, ask, push, wait, repair, stuck, done, stop]
      detail?: string
      commit?: string
      url?: string
      tip?: string
      seen?: string
    set: {url: "{{ result.url }}", tip: "{{ result.tip }}", seen: "{{ result.seen }}"}
    attempts: 2
    timeout: 15m
    recovery: restart
    on: {failure: stuck}
    next:
      action: {merge: sync, ask: approve, push: push, wait: pause, repair: repair, stuck: stuck, done: success, stop: stopped}

  sync:
    merge: {ref: "{{ steps.look.commit }}"}
    max_visits: 10
    on: {exhausted: stopped}
    next: {clean: {true: test, false: resolve}}

  resolve:
    role: engineer
    prompt: {file: prompts/resolve.md}
    timeout: 1h
    next: test

  test:
    run: sh "$JUMAR_PACKAGE/project.sh" test "$base" "$repo" "$tests" "$install"
    env: *project
    set: {waited: 0}
    timeout: 30m
    recovery: restart
    sandbox: true
    next: {passed: {true: look, false: repair}}

  repair:
    role: engineer
    prompt: {file: prompts/repair.md}
    ask: {max: 3}
    max_visits: 5
    timeout: 1h
    on: {exhausted: stopped}
    next: test

  # The answer may take days, so GitHub is looked at again before the push.
  approve:
    wait: "{{ steps.look.detail }}"
    set: {approved: "{{ delivery.head }}"}
    max_visits: {limit: 1, per: test}
    on: {exhausted: stopped}
    next: {approved: {true: look, false: stopped}}

  push:
    run: sh "$JUMAR_PACKAGE/push.sh"
    env: *github
    stdin: "{{ inputs.body }}"
    secrets: *tokens
    result: {done: boolean}
    set:
      waited: "{{ 0 if result.done else state.waited }}"
      tip: "{{ delivery.head if result.done else state.tip }}"
    attempts: 2
    timeout: 30m
    recovery: restart
    on: {failure: stuck}
    next: pause

  # A tenth of the wait so far, and at most an hour. So 200 of them last nearly six days.
  pause:
    sleep: "{{ [[inputs.poll, state.waited / 10] | max, 3600] | min | round(3) }}s"
    reason: "{{ steps.look.detail if steps.look.action == 'wait' else 'It looks at GitHub again after the push.' }}"
    set: {waited: "{{ state.waited + [[inputs.poll, state.waited / 10] | max, 3600] | min }}"}
    max_visits: {limit: 200, per: test}
    on: {exhausted: stopped}
    next: look

  stuck:
    wait: {file: prompts/stuck.md}
    result: {decision: [retry, stop]}
    max_visits: 5
    on: {exhausted: stopped}
    next: {decision: {retry: look, stop: stopped}}

  stopped: {end: incomplete, reason: {file: prompts/stopped.md}}
