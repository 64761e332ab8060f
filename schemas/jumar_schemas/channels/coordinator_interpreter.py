"""Coordinator -> Interpreter."""

from typing import Protocol

from jumar_schemas.activation import Activation
from jumar_schemas.base import Message, R
from jumar_schemas.plan import Plan


class CoordinatorToInterpreter(Message[R], frozen=True):
    pass


class Compiler(Protocol):
    async def call(self, message: CoordinatorToInterpreter[R]) -> R: ...


class Compile(CoordinatorToInterpreter[Plan], frozen=True):
    activation: Activation
