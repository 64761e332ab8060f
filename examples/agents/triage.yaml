format: 1
name: triage
inputs: {complaint: string}
roles:
  clerk: {prompt: You handle complaints., tools: [find_order]}
steps:
  decide: {role: clerk, prompt: "{{ inputs.complaint }}", result: {refund: boolean}, next: success}
