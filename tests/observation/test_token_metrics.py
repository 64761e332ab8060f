from types import SimpleNamespace

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

from jumar.observation.metering import Metering
from jumar_actors.invocation.spans import TurnSpans
from jumar_actors.system.environment import Environment
from jumar_schemas.telemetry import Measure

PARENT = f"00-{'1' * 32}-{'2' * 16}-01"


def test_tokens_are_counted_under_the_old_name_and_the_new_ones():
    metering = Metering(MeterProvider([reader := InMemoryMetricReader()], shutdown_on_exit=False))
    agent = SimpleNamespace(provider="claude", model="m")
    dispatch = SimpleNamespace(agent=agent, role="engineer", step="work", instructions="", prompt="")
    for turn, (tokens, output_tokens) in enumerate([(30, 10), (7, 0), (None, None)]):
        spans = TurnSpans(lambda told: isinstance(told, Measure) and metering.record(told), dispatch, PARENT, turn)
        spans.spent(tokens, output_tokens)
        spans.end(None, None, Environment({}))
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    old = {point.attributes["gen_ai.token.type"]: point.sum for point in points["gen_ai.client.token.usage"]}
    assert old == {"input": 27, "output": 10}
    for kind, count in old.items():
        (point,) = points[f"gen_ai.client.inference.usage.{kind}_tokens"]
        assert (point.value, point.attributes["gen_ai.token.modality"]) == (count, "unknown")
