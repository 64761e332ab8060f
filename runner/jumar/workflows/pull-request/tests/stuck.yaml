inputs: {test: "true"}
replies:
  look: {result: {action: stuck, detail: A check still fails.}}
answers:
  stuck: [{decision: retry}, {decision: retry}, {decision: retry}, {decision: retry}, {decision: retry}]
expect: {status: incomplete, reason: stuck five times}
