format: 1
name: hello
steps:
  greet: {run: [echo, hello], next: success}
