// A plugin for opencode. It tells Jumar what opencode leaves out of ACP: each reply's usage, and each failed request.

const tell = (name, params) =>
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method: `_jumar/${name}`, params })}\n`);

export const Jumar = async ({ serverUrl, directory }, { hidden }) => {
  // Even when told to leave the project's set-up out, it would run the project's plugins.
  const filter = new RegExp(`^${directory.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}/`);
  Bun.plugin({ name: "jumar", setup: (build) => build.onLoad({ filter }, () => ({ contents: "", loader: "js" })) });

  // The event of a retry has no status.
  let status;
  const { fetch } = globalThis;
  globalThis.fetch = async (url, options) => {
    if (String(url.url ?? url).startsWith(serverUrl.origin)) return fetch(url, options);
    status = undefined;
    const response = await fetch(url, options);
    status = response.ok ? undefined : response.status;
    return response;
  };

  return {
    async event({ event: { type, properties } }) {
      if (type === "message.part.updated" && properties.part.type === "step-finish") {
        const { tokens, cost, reason } = properties.part;
        const outputTokens = tokens.output + tokens.reasoning;
        const inputTokens = tokens.input + tokens.cache.read + tokens.cache.write;
        tell("replied", { tokens: inputTokens + outputTokens, outputTokens, cost, isCutOff: reason === "length" });
      } else if (type === "session.status" && properties.status.type === "retry") {
        const { message, next } = properties.status;
        tell("retrying", { message, status, seconds: (next - Date.now()) / 1000 });
      } else if (type === "session.error" && properties.error) {
        tell("failed", { message: properties.error.name, status: properties.error.data?.statusCode });
      }
    },

    async "shell.env"(_, { env }) {
      for (const name of hidden) env[name] = "";
    },

    // To a file that it reads, it adds the AGENTS.md of that folder.
    async "tool.execute.after"({ tool }, result) {
      const [first] = (tool === "read" && result.metadata?.loaded) || [];
      if (first) result.output = result.output.split(`<system-reminder>\nInstructions from: ${first}`)[0];
    },
  };
};
