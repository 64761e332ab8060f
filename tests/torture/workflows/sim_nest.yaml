format: 1
name: nest
roles:
  worker: {prompt: Work.}
steps:
  divide: {role: worker, prompt: Go., result: {parts: {array: string}}, next: parts}
  parts: {workflow: sim_item.yaml, each: steps.divide.parts, max_concurrency: 2, on: {cancelled: tidy}, next: success}
  tidy: {role: worker, prompt: Tidy., recovery: intervene, next: cancelled}
