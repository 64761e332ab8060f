format: 1
name: item
roles:
  worker: {prompt: Work.}
steps:
  restarted: {role: worker, prompt: Go., recovery: restart, on: {cancelled: release}, next: success}
  release: {role: worker, prompt: Tidy., next: cancelled}
