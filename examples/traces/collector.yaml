# For the OpenTelemetry Collector: takes traces and metrics, and prints them. Put your backend in place of `debug`.
# No test runs this file.
receivers:
  otlp: {protocols: {http: {endpoint: "127.0.0.1:4318"}}}
exporters:
  debug: {verbosity: detailed}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [debug]}
    metrics: {receivers: [otlp], exporters: [debug]}
