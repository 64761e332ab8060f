// A plugin for DeepSeek Harness. It adds the Role's instructions, lets a person's message into a running turn, and lets
// the program talk to a local server.

export const inject = ["systemPrompt"];

export function apply(ctx, { text, isGateway }) {
  // `personaPrefix` would take each `{{...}}` in the instructions for a variable of its own.
  ctx.systemPrompt.section({ name: "jumar", order: 0, text, interpolate: false });
  // Its server only queues a prompt for the next turn, though its agent can take one before the next request.
  ctx.on("agent/created", ({ agent }) => {
    const followup = agent.followup.bind(agent);
    agent.followup = (message) =>
      agent.status === "running" && message.source.kind === "user" ? agent.steer(message) : followup(message);
  });
  ctx.on("internal/status", endOnFailedServer, { global: true });
  if (!isGateway) return;
  const { fetch } = globalThis;
  globalThis.fetch = async (url, options) => {
    if (!String(url).endsWith("/messages")) return fetch(url, options);
    const response = await fetch(url, { ...options, dispatcher: patient });
    return response.ok && response.body ? new Response(completed(response.body), response) : response;
  };
}

// The program would only warn, and go on without that server's tools.
const FAILED = 3;
function endOnFailedServer(fiber) {
  if (fiber.state !== FAILED || !fiber.config?.serverName) return;
  fiber.await().catch((error) => {
    console.error(`The MCP server '${fiber.config.serverName}' did not start: ${(error.cause ?? error).message}`);
    process.exit(1);
  });
}

// Node gives a request up after five minutes of silence. The program has a limit of its own.
const patient = {
  dispatch: (request, handler) =>
    globalThis[Symbol.for("undici.globalDispatcher.1")].dispatch({ ...request, headersTimeout: 0, bodyTimeout: 0 }, handler),
};

// llama-server begins a tool call with no `input`, which the program refuses.
function completed(body) {
  let rest = "";
  const lines = new TransformStream({
    transform(chunk, output) {
      const whole = (rest + chunk).split("\n");
      rest = whole.pop();
      for (const line of whole) output.enqueue(`${withInput(line)}\n`);
    },
    flush: (output) => output.enqueue(rest),
  });
  return body.pipeThrough(new TextDecoderStream()).pipeThrough(lines).pipeThrough(new TextEncoderStream());
}

function withInput(line) {
  try {
    const event = JSON.parse(line.replace(/^data:/, ""));
    if (event.content_block.type === "tool_use") event.content_block.input ??= {};
    return `data: ${JSON.stringify(event)}`;
  } catch {
    return line;
  }
}
