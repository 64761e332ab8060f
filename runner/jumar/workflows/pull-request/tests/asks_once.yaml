inputs: {test: "true"}
replies:
  look: {result: {action: ask, detail: "Push?"}}
answers:
  approve: [{approved: true}]
expect: {status: incomplete, reason: not approved}
