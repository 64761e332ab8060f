"""The Work Core: one goal, and every run that advanced it, whoever ran it.

It keeps identities, a small projection of each run, and Refs to what others own. It imports no provider.
"""

from jumar.work.core import WorkCore
from jumar.work.model import Execution, Fact, Projection, Work
from jumar.work.provider import Dispatch, Observation, Provider
from jumar.work.refs import Ref

__all__ = ["Dispatch", "Execution", "Fact", "Observation", "Projection", "Provider", "Ref", "Work", "WorkCore"]
