"""All that a user's program can depend on: names, the order of arguments, and defaults."""

import inspect
import json
from pathlib import Path

import typer

import wilt_audit
from wilt_audit.cli.commands import app
from wilt_audit.methods import METHODS
from wilt_audit.settings import PRESETS, ModelSettings, Settings


def shown(value):
    return json.dumps(value, default=lambda model: model.name)


def python_api():
    for name in wilt_audit.__all__:
        yield name
        if inspect.isfunction(getattr(wilt_audit, name)):
            yield from signature(name, getattr(wilt_audit, name))


def provider_api():
    from wilt_audit import provider

    for name in provider.__all__:
        yield f"provider.{name}"
        yield from signature(f"provider.{name}", getattr(provider, name))


def signature(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        required = parameter.default is parameter.empty
        yield f"{name}({parameter.name}, {parameter.kind.name.lower()}{', required' * required})"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name}({parameter.name}) is argument {place}"
        if not required:
            yield f"{name}({parameter.name}) = {shown(parameter.default)}"


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        for place, argument in enumerate(arguments):
            yield f"wilt {name} {argument.name} is argument {place}"
        for parameter in command.params:
            for flag in parameter.opts:
                yield f"wilt {name} {flag}"
                default = "is required" if parameter.required else f"= {shown(parameter.default)}"
                yield f"wilt {name} {flag} {default}"


def settings():
    for prefix, kind in {"setting": Settings, "model": ModelSettings, **METHODS}.items():
        for name, field in kind.model_fields.items():
            yield f"{prefix}.{name}"
            if not field.is_required():
                yield f"{prefix}.{name} = {shown(field.default)}"
    for preset, values in PRESETS.items():
        for name, value in values.items():
            yield f"preset {preset}: {name} = {shown(value)}"


def surface():
    return {*python_api(), *provider_api(), *commands(), *settings()}


def test_the_public_surface_only_grows_and_only_on_purpose():
    """Add a line to the file for anything new. Never remove one."""
    stored = Path(__file__).parent / "fixtures" / "surface.txt"
    assert surface() == set(stored.read_text().splitlines())
