format: 1
name: pauses
budget: {time: 1h}
roles:
  writer: {prompt: Write., write: ["src/**"]}
steps:
  night: {role: writer, prompt: Work all night., attempts: 2, timeout: 30m, next: week}
  week: {role: writer, prompt: Work all week., attempts: 1, timeout: 30m, next: success}
