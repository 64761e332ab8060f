format: 1
name: late
roles:
  worker: {prompt: Work.}
steps:
  flaky: {role: worker, prompt: Go., next: hurry}
  hurry: {wait: Quick!, result: {word: string}, timeout: 8s, on: {expired: doomed}, next: success}
  doomed: {role: worker, prompt: Go., next: success}
