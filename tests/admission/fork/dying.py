"""Runs the command line, and is killed just after a chosen call: `dying.py MODULE:NAME COUNT ARGUMENT...`."""

import functools
import importlib
import inspect
import itertools
import os
import signal
import sys

from jumar.cli.main import run

module, _, name = sys.argv[1].partition(":")
*owners, name = name.split(".")
owner = functools.reduce(getattr, owners, importlib.import_module(module))
real, calls = getattr(owner, name), itertools.count(1)


def counted(value):
    if next(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return value


async def awaited(*arguments, **options):
    return counted(await real(*arguments, **options))


def called(*arguments, **options):
    return counted(real(*arguments, **options))


setattr(owner, name, awaited if inspect.iscoroutinefunction(real) else called)
sys.exit(run(sys.argv[3:]))
