# yaml-language-server: $schema=./workflow.schema.json
format: 1
name: my-workflow
description: One agent makes a change, a command checks it, and a second agent reviews it.

inputs:
  task: string
defaults:
  task: Write HELLO.md, in which one paragraph tells a newcomer what this repository is for.
outputs:
  summary: "{{ steps.implement.summary }}"

roles:
  author:
    prompt: Make the smallest change that does the task.
    # A change to any other file is rolled back, and the agent is told why. Narrow it: ["src/**", "tests/**"]
    write: ["**", "!.github", "!jumar.toml"]
  critic:
    # With no `write`, a Role is read-only.
    prompt: Judge whether a change does its task, and nothing else. Never edit.

steps:
  # The first step is the start. A step that has not run yet is empty in a template.
  implement:
    role: author
    prompt: |
      {{ inputs.task }}
      {% if previous.step == "check" %}The check failed: {{ steps.check.output }}{% endif %}
      {% if previous.step == "review" %}The review sent it back: {{ steps.review.notes }}{% endif %}
    max_visits: 3
    next: check

  check:
    # This finds conflict markers and stray white space. Put your own tests here, such as [pytest, -q].
    run: [git, diff, --check, "{{ delivery.base }}", HEAD]
    recovery: restart  # It is safe to run again after a crash.
    next: {passed: {true: review, false: implement}}

  review:
    role: critic
    prompt: |
      The task: {{ inputs.task }}
      The change: {{ delivery.diff }}
    result: {verdict: [approve, revise], notes: string}
    next: {verdict: {approve: success, revise: implement}}

  # To have the last word yourself, lead `approve` here in place of `success`:
  # sign_off:
  #   wait: "Publish this? {{ steps.implement.summary }}"
  #   next: {approved: {true: success, false: incomplete}}
