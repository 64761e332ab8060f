"""Stops `git push`. The kernel cannot tell it from a fetch, so git is told to rewrite each URL that it pushes to."""

from collections.abc import Iterable, Mapping

from jumar_schemas.base import Pairs

_NOWHERE = "git-push-is-blocked-in-this-sandbox.leave-publishing-to-the-workflow"
"""Git quotes it: transport '...' not allowed."""


def blocking(variables: Mapping[str, str], remotes: Pairs, own: Iterable[str]) -> dict[str, str]:
    """The variables to add. `remotes` has each `url` and `pushurl` of the repository, and `own` the step's folders."""
    settings = [(f"protocol.{_NOWHERE}.allow", "never"), (f"url.{_NOWHERE}://.pushInsteadOf", "")]
    # The longest match wins, so a whole URL beats a rule of the user's. To a `pushurl` only `insteadOf` applies.
    settings += [
        (f"url.{_NOWHERE}://.{'insteadOf' if key == 'pushurl' else 'pushInsteadOf'}", url) for key, url in remotes
    ]
    # A project's tests may push to repositories that they make.
    starts = [f"{scheme}{folder}/" for folder in own if "=" not in folder for scheme in ("", "file://")]
    settings += [(f"url.{start}.pushInsteadOf", start) for start in (*starts, "./", "../")]
    # As `git -c` hands them on. Some agents keep GIT_CONFIG_KEY_0 from their shell, taking it for a secret.
    quoted = ["'" + f"{key}={value}".replace("'", "'\\''") + "'" for key, value in settings]
    return {"GIT_CONFIG_PARAMETERS": " ".join([*quoted, variables.get("GIT_CONFIG_PARAMETERS", "")]).strip()}
