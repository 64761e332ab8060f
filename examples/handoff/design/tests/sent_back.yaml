inputs: {request: Cache the prices.}
replies:
  draft: {write: {"{{ artifacts.design.path }}": Keep them in Redis.}, result: {summary: Use Redis}}
answers:
  approve: [{approved: false, notes: Say when they expire.}, {approved: true}]
expect: {status: success, path: [draft, approve, draft, approve]}
