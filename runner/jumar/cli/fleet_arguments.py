"""The grammar of the fleet's verbs."""

from argparse import ArgumentParser


def connection(command: ArgumentParser) -> None: ...


def submit(command: ArgumentParser) -> None: ...


def worker(command: ArgumentParser) -> None: ...
