"""Google's protocol for reaching a model, in the form of the wires in `model_wires`."""

import re

from tests.support.model_wires import INPUT_TOKENS, OUTPUT_TOKENS, TOKENS_PER_REPLY


class GenerateContent:
    def __init__(self, model):
        self.model = model
        """It is in the path, not the body."""

    def tools(self, body):
        return (tool for group in body.get("tools", ()) for tool in group.get("functionDeclarations", ()))

    def system(self, body):
        return body.get("systemInstruction", {}).get("parts")

    def messages(self, body):
        roles = {"model": "assistant", "user": "user"}
        return [{"role": roles[each["role"]], "content": [*map(_text, each["parts"])]} for each in body["contents"]]

    def error(self, error):
        return refusal(error.status, error.code or "UNKNOWN", error.message)

    def stream(self, number, model, *, text=None, tool=None, arguments=None, cut=False, counted=True):
        def chunk(part, **more):
            return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}], "modelVersion": self.model}

        yield None, chunk({"text": ""})
        part = {"functionCall": {"name": tool["name"], "args": arguments}} if tool else {"text": text}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        usage = {"usageMetadata": {**usage, "totalTokenCount": TOKENS_PER_REPLY}} if counted else {}
        yield None, {**chunk(part, finishReason="MAX_TOKENS" if cut else "STOP"), **usage}


def refusal(code, status, message, **details):
    """Each of the details is named for its type, such as RetryInfo."""
    typed = [{"@type": f"type.googleapis.com/google.rpc.{kind}", **fields} for kind, fields in details.items()]
    return {"error": {"code": code, "message": message, "status": status, "details": typed}}


def _text(part):
    return [*part["functionResponse"]["response"].values()] if "functionResponse" in part else part.get("text")


def wire_of(path):
    found = re.search(r"/models/([^/:]+):streamGenerateContent", path)
    return found and GenerateContent(found[1])
