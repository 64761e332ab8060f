inputs: {test: "true"}
replies:
  look: {result: {action: ask, detail: "Push?"}}
answers:
  approve: [{approved: false}]
expect: {status: incomplete, reason: not approved}
