# A case has one commit, so a reply stands in for `changes`.
replies:
  changes: {result: {output: A typo in the README is fixed.}}
  plan: {result: {reviewers: [correctness], reason: Only a sentence changed.}}
  correctness: {result: {findings: []}}
  rule: {result: {verdict: approve, report: Nothing stands., findings: []}}
expect:
  status: success
  path: [changes, plan, reviews, rule]
  results: {reviews: {selected: [correctness]}}
