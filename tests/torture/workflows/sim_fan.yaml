format: 1
name: fan
roles:
  worker: {prompt: Work.}
steps:
  fan: {parallel: [left, right, guarded], join: collect, next: success}
  left: {role: worker, prompt: Go., ask: true}
  right: {role: worker, prompt: Go., ask: true}
  guarded: {role: worker, prompt: Go., recovery: intervene}
