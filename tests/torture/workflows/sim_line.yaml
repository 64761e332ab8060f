format: 1
name: line
roles:
  worker: {prompt: Work.}
outputs: {said: "{{ steps.approve.word }}"}
steps:
  resumed: {role: worker, prompt: Go., ask: true, next: restarted}
  restarted: {role: worker, prompt: Go., recovery: restart, next: approve}
  approve: {wait: Well?, result: {word: string}, on: {cancelled: tidy}, next: guarded}
  guarded: {role: worker, prompt: Go., recovery: intervene, on: {cancelled: tidy}, next: success}
  tidy: {role: worker, prompt: Tidy., next: cancelled}
