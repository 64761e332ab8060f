from argparse import Namespace

from jumar.cli.text.output import show

EXAMPLES = ("> my-workflow/workflow.schema.json",)


def main(_: Namespace) -> int:
    from jumar.package.editor_schema import schema_text

    show(schema_text().rstrip())
    return 0
