format: 1
name: build
inputs: {design: artifact}
requires: {design: approved}
roles:
  checker: {prompt: You compare a design with the code. You never edit.}
  engineer: {prompt: You build a design as it stands., write: ["src/**"]}
steps:
  check:
    role: checker
    prompt: "Does the code bear out what this design assumes? {{ inputs.design.text }}"
    result: {holds: boolean, evidence: string}
    next: {holds: {true: implement, false: wrong}}
  implement: {role: engineer, prompt: "Build this: {{ inputs.design.text }}", next: success}
  wrong:
    end: incomplete
    reason: "The design {{ inputs.design.digest[:12] }} needs a new version: {{ steps.check.evidence }}"
