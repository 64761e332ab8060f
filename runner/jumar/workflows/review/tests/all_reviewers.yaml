# The planner's first choice is empty, and is sent back.
inputs: {focus: The search form is public.}
replies:
  changes: {result: {output: A search query is added.}}
  plan:
    - {result: {reviewers: [], reason: None.}}
    - {result: {reviewers: [design, performance, tests, security, correctness], reason: It is a new endpoint.}}
  security:
    result:
      findings: &found
        - {severity: blocker, file: search.py, line: 7, problem: SQL injection, evidence: q is put in the query as it is.}
  correctness: &nothing {result: {findings: []}}
  tests: *nothing
  performance: *nothing
  design: *nothing
  rule: {result: {verdict: revise, report: Bind q as a parameter., findings: *found}}
expect:
  status: success
  results:
    reviews: {selected: [correctness, security, tests, performance, design]}
  outputs: {verdict: revise, findings: *found}
