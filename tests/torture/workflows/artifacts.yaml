format: 1
name: artifacts
roles:
  planner: {prompt: Plan., write: ["src/**"]}
artifacts:
  plan: {states: [working, approved]}
  notes: {path: src/notes, states: [working], from: [plan]}
outputs: {plan: "{{ artifacts.plan.text }} {{ artifacts.plan.state }} {{ artifacts.plan.version }}"}
steps:
  plan: {role: planner, prompt: Plan it., ask: true, produces: {plan: working, notes: working}, next: approve}
  approve: {wait: Good?, produces: {plan: approved}, next: finish}
  finish: {end: success, gates: ['sh "$EFFECT" finish.gate']}
