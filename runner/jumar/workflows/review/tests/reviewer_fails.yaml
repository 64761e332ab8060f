# The judge does not rule with a chosen review missing.
replies:
  changes: {result: {output: A login form is added.}}
  plan: {result: {reviewers: [correctness, security], reason: It checks passwords.}}
  correctness: {result: {findings: []}}
  security: {error: fatal}
expect: {status: failure, path: [changes, plan], reason: branch security}
