format: 1
name: design
inputs: {request: string}
artifacts:
  design:
    states: [proposed, approved]
    template: |
      ## Approach
      How will it work? Complete when someone else could build it.
      ## Assumptions
      What must be true of the code for this design to hold? Write "None" if so.
roles:
  architect: {prompt: You find the simplest design that fits the code. You write no code.}
steps:
  draft:
    role: architect
    prompt: |
      Design this: {{ inputs.request }}
      {% if steps.approve.notes %}Your last version was sent back: {{ steps.approve.notes }}{% endif %}
    produces: {design: proposed}
    max_visits: 3
    next: approve
  approve:
    wait: "{{ artifacts.design.text }} Build this?"
    result: {approved: boolean, notes?: string}
    produces: {design: "{{ 'approved' if result.approved else 'proposed' }}"}
    next: {approved: {true: success, false: draft}}
