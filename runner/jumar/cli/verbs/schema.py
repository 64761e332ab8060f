from argparse import Namespace

from jumar.cli.text.output import show
from jumar.package.editor_schema import schema_text


def main(_: Namespace) -> int:
    show(schema_text().rstrip())
    return 0
