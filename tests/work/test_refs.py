import pytest

from jumar.work import Observation, Projection, Ref
from tests.work.rig import refused

PAYLOADS = {
    "a nested value": {"metadata": {"state": {"step": 1}}},
    "a list": {"metadata": {"turns": ["hello"]}},
    "a number": {"metadata": {"exit": 0}},
    "bytes": {"metadata": {"blob": b"\x00"}},
    "JSON in a string": {"metadata": {"checkpoint": ' {"step": 1}'}},
    "a transcript": {"metadata": {"log": "user: hi\nagent: hello"}},
    "a long value": {"metadata": {"log": "x" * 513}},
    "many entries": {"metadata": {f"k{n}": "" for n in range(17)}},
    "much in all": {"metadata": {f"k{n}": "x" * 500 for n in range(5)}},
    "content in a name": {"metadata": {"x" * 65: ""}},
    "no map": {"metadata": "text"},
    "content in the id": {"native_id": "x" * 513},
    "no id": {"native_id": ""},
    "half a character": {"native_id": "\ud800"},
    "content in the uri": {"uri": "DATA:text/plain;base64,aGk="},
    "a long uri": {"uri": "file:///" + "x" * 2048},
    "no uri": {"uri": "some words"},
    "a password": {"uri": "https://me:secret@example.invalid/x"},
    "no type": {"type": None},
    "no provider": {"provider": "two words"},
}


@pytest.mark.parametrize("fields", PAYLOADS.values(), ids=PAYLOADS)
def test_a_ref_has_no_room_for_a_payload(fields):
    with refused("invalid_ref"):
        Ref(**{"type": "ArtifactRef", "provider": "store", "native_id": "1", **fields})


def test_a_ref_has_five_fields_and_its_own_metadata():
    metadata = {"title": "[draft] notes", "size": "x" * 512}
    ref = Ref("ArtifactRef", "store", "1", "ssh://git@example.invalid:22/notes", metadata)
    metadata["title"] = "changed"
    assert ref.metadata["title"] == "[draft] notes"
    assert ref.__struct_fields__ == ("type", "provider", "native_id", "uri", "metadata")


@pytest.mark.parametrize("kind", [Projection, Observation])
@pytest.mark.parametrize(
    "fields",
    [
        ("waiting",),
        ("terminal",),
        ("terminal", "done"),
        ("active", "succeeded"),
        ("unknown", "failed"),
        ("active", None, "yes"),
        ("active", None, False, "fresh"),
        ("terminal", "failed", False, "unreachable"),
        ("unknown", None, True, "unreachable"),
    ],
    ids=str,
)
def test_a_projection_cannot_wait_or_contradict_itself(kind, fields):
    with refused("invalid_projection"):
        kind(*fields)
