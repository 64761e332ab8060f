format: 1
name: isolated-items
inputs: {parts: {array: string}}
defaults: {parts: [left, right]}
outputs: {diffs: "{{ changes.parts | map(attribute='diff') | list }}"}
steps:
  parts: {workflow: isolated_item.yaml, each: inputs.parts, isolate: true, next: success}
