format: 1
name: review
description: Review a branch. A planner picks independent reviewers, and a judge rules on their findings.
version: "1"
owner: Jumar

inputs:
  against?: string
  focus?: string
outputs:
  verdict: "{{ steps.rule.verdict }}"
  report: "{{ steps.rule.report }}"
  findings: "{{ steps.rule.findings }}"

files: [changes.sh]

roles:
  planner: {prompt: {file: prompts/planner.md}, tools: [read, shell]}
  reviewer: {prompt: {file: prompts/reviewer.md}, tools: [read, shell], repo_instructions: true}
  judge: {prompt: {file: prompts/judge.md}, tools: [read, shell], repo_instructions: true}

steps:
  changes:
    run: sh "$JUMAR_PACKAGE/changes.sh" "$head" "$against"
    env: {head: "{{ delivery.head }}", against: "{{ inputs.against }}"}
    recovery: restart
    next: plan

  plan:
    role: planner
    prompt: {file: prompts/plan.md}
    result:
      reviewers: {schema: {file: schemas/reviewers.yaml}}
      reason: string
    timeout: 15m
    next: reviews

  reviews:
    parallel: [correctness, security, tests, performance, design]
    select: steps.plan.reviewers
    join: collect
    next: rule

  correctness: &reviewer
    role: reviewer
    prompt: {file: prompts/correctness.md}
    result:
      findings: &findings
        array:
          severity: [blocker, major, minor]
          file: string
          line?: integer
          problem: string
          evidence: string
    timeout: 30m
  security: {<<: *reviewer, prompt: {file: prompts/security.md}}
  tests: {<<: *reviewer, prompt: {file: prompts/tests.md}}
  performance: {<<: *reviewer, prompt: {file: prompts/performance.md}}
  design: {<<: *reviewer, prompt: {file: prompts/design.md}}

  rule:
    role: judge
    prompt: {file: prompts/rule.md}
    result: {verdict: [approve, revise], report: string, findings: *findings}
    timeout: 30m
    next: success
