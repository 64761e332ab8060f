format: 1
name: each
roles:
  planner: {prompt: Plan.}
outputs: {items: "{{ steps.parts.items }}"}
steps:
  divide: {role: planner, prompt: Split it., result: {parts: {array: string}}, next: parts}
  parts: {workflow: each_item.yaml, each: steps.divide.parts, inputs: {part: "{{ item }}"}, required: false, next: success}
