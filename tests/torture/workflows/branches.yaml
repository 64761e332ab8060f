format: 1
name: branches
roles:
  reader: {prompt: Read.}
steps:
  review: {parallel: [opinion, lint, audit, inner], join: collect, next: success}
  opinion: {role: reader, prompt: Judge it., ask: true}
  lint: {run: 'sh "$EFFECT" lint', recovery: restart}
  audit: {run: 'sh "$EFFECT" audit'}
  inner: {workflow: branches_inner.yaml}
