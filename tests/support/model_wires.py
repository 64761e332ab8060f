"""The three protocols on which agents reach a model: how to read a request, and how to stream a reply.

A wire's `stream` gives server-sent events as (name, data). The first says only that a reply has begun.
"""

import json
import re

INPUT_TOKENS, OUTPUT_TOKENS = 10, 5
TOKENS_PER_REPLY = INPUT_TOKENS + OUTPUT_TOKENS


class Messages:
    """Anthropic's."""

    path = "/messages"

    def tools(self, body):
        return body.get("tools", ())

    def system(self, body):
        return body.get("system")

    def messages(self, body):
        return body["messages"]

    def error(self, error):
        return {"type": "error", "error": {"type": error.code or "error", "message": error.message}}

    def stream(self, number, model, *, text=None, tool=None, arguments=None, cut=False, counted=True):
        def event(kind, **data):
            return kind, {"type": kind, **data}

        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0} if counted else {}
        yield event("message_start", message={**message, "usage": usage})
        if tool:
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": tool["name"], "input": {}}
            delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use"
        else:
            block = {"type": "text", "text": ""}
            delta, stop = {"type": "text_delta", "text": text}, "max_tokens" if cut else "end_turn"
        yield event("content_block_start", index=0, content_block=block)
        yield event("content_block_delta", index=0, delta=delta)
        yield event("content_block_stop", index=0)
        usage = {"output_tokens": OUTPUT_TOKENS} if counted else {}
        yield event("message_delta", delta={"stop_reason": stop}, usage=usage)
        yield event("message_stop")


class _OpenAI:
    def system(self, body):
        return [body.get("instructions"), *(each for each in body[self.field] if _is_system(each))]

    def messages(self, body):
        return [each for each in body[self.field] if not _is_system(each)]

    def error(self, error):
        return {"error": {"type": "invalid_request_error", "code": error.code, "message": error.message}}


class Responses(_OpenAI):
    path, field = "/responses", "input"

    def tools(self, body):
        """Codex announces a change of tools in the conversation, and the latest word counts."""
        withdrawn = re.findall(r"no longer available\. Do not call them:([^\"]*)", json.dumps(body["input"]))
        return (tool for tool in self._declared(body) if f".{tool['name']}" not in "".join(withdrawn))

    def _declared(self, body):
        listed = [*body.get("tools", ()), *(tool for item in body["input"] for tool in item.get("tools", ()))]
        for outer in listed:
            is_group = outer["type"] == "namespace"
            for tool in outer["tools"] if is_group else [outer]:
                yield {"name": tool["type"], **tool, **({"namespace": outer["name"]} if is_group else {})}
                if tool.get("name") == "exec":  # Its description lists the tools that a script may call.
                    yield from ({"name": name} for name in re.findall(r"(?m)^### `(\w+)`", tool["description"]))

    def stream(self, number, model, *, text=None, tool=None, arguments=None, cut=False, counted=True):
        def event(kind, **data):
            return f"response.{kind}", {"type": f"response.{kind}", **data}

        response = {"id": f"resp_{number}", "model": model}
        yield event("created", response=response)
        if not tool:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        else:
            item = {"call_id": f"call_{number}", **{key: tool[key] for key in ("name", "namespace") if key in tool}}
            if tool.get("type") == "custom":
                item |= {"type": "custom_tool_call", "input": arguments["input"]}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(arguments)}
        yield event("output_item.done", output_index=0, item={"id": f"item_{number}", **item})
        if counted:
            response["usage"] = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
            response["usage"]["total_tokens"] = TOKENS_PER_REPLY
        if cut:
            yield event("incomplete", response={**response, "incomplete_details": {"reason": "max_output_tokens"}})
        else:
            yield event("completed", response=response)


class ChatCompletions(_OpenAI):
    path, field = "/chat/completions", "messages"

    def tools(self, body):
        return (tool[tool["type"]] for tool in body.get("tools", ()))

    def stream(self, number, model, *, text=None, tool=None, arguments=None, cut=False, counted=True):
        def chunk(delta, finish=None, **more):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            about = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": model}
            return None, {**about, "choices": [choice], **more}

        yield chunk({"role": "assistant"})
        if tool:
            function = {"name": tool["name"], "arguments": json.dumps(arguments)}
            yield chunk(
                {"tool_calls": [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]}
            )
        else:
            yield chunk({"content": text})
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": TOKENS_PER_REPLY}
        yield chunk({}, "tool_calls" if tool else "length" if cut else "stop", **{"usage": usage} if counted else {})
        yield None, "[DONE]"


def _is_system(message):
    return message.get("role") in ("system", "developer")


def wire_of(path):
    wires = (Messages(), Responses(), ChatCompletions())
    return next((wire for wire in wires if path.partition("?")[0].endswith(wire.path)), None)
