"""How the command line and the web page read and prune a home. Not public.

Each owner is asked through its Operator channel, so nothing here can advance a Delivery. The values that it gives are
in `jumar_schemas.history`.
"""

from jumar.operator.operator import Operator

__all__ = ["Operator"]
