"""Writes the commands that go on from a run."""

import shlex
from pathlib import Path

from ..core.settings import BUILT_IN, EMBEDDING_DEFAULT, ENTAILMENT_DEFAULT
from ..core.text import slug
from ..formats.behaviours import built_ins, read_behaviour
from ..models.names import chats
from ..run.defaults import HOW_IT_IS_RUN
from ..store.run import Store
from ..store.sets import is_set


def wilt(*words: object) -> str:
    return shlex.join(["wilt", *map(str, words)])


def again(store: Store, **changes: object) -> str:
    """Give the run's own command, with these flags changed or, for None, removed.

    Empty if it was not typed. Nothing else has all that it was given.
    """
    words = list(store.spec.command or ())
    if not words:
        return ""
    for name, value in changes.items():
        flag = f"--{name}"
        pairs = zip(["", *words], words, strict=False)
        words = [word for last, word in pairs if flag not in (last, word.partition("=")[0])]
        words += [] if value is None else [flag, str(value)]
    return wilt(*words)


def like(store: Store, command: str, *flags: object, out: str, behaviour: str = "") -> str:
    """Give a command that makes another run, with this one's behaviour, models and product."""
    subject = behaviour or _behaviour(store)
    shared = "--config", store.folder, *_judge(store)
    return wilt(command, subject, *shared, *flags, "--out", beside(store, out))


def as_reference(store: Store) -> list[str]:
    """Give the flags that make a run's target the reference, for a new target that runs alike."""
    target = store.spec.settings.target
    flags = ["--reference", target.name]
    for key, value in target.model_dump(exclude={"name", "device"}, exclude_defaults=True).items():
        flags += ["--set", f"{'target' if key in HOW_IT_IS_RUN else 'reference'}.{key}={value}"]
    return flags


def beside(store: Store, suffix: str) -> Path:
    """Name a new folder or file after the run, and beside it or its set."""
    folder, own = store.folder, ""
    if is_set(folder.parent):
        folder, own = folder.parent, f"-{slug(store.title)}"
    if folder.name in ("", ".."):
        folder = folder.resolve()
    return folder.with_name(f"{folder.name}{own}-{suffix}")


def _behaviour(store: Store) -> str:
    given = store.spec.behaviour
    assert given
    if given.name in built_ins() and given == read_behaviour(built_ins()[given.name]).behaviour:
        return given.name
    return str(store.behaviour_file) if store.behaviour_file.exists() else given.description


def _judge(store: Store) -> list[str]:
    """Name the judge, if neither `--config` nor the behaviour would give it."""
    settings, behaviour = store.spec.settings, store.spec.behaviour
    name = settings.judge.name
    is_built_in = name in (ENTAILMENT_DEFAULT, EMBEDDING_DEFAULT)
    is_default = is_built_in and settings.auditor.name in BUILT_IN
    is_own_pattern = behaviour and name == f"regex:{behaviour.pattern}"
    return [] if chats(name) or is_default or is_own_pattern else ["--judge", name]
