"""Describes the public interface as plain data, and lists what a later one would break for its users."""

import argparse
import dataclasses
import enum
import inspect
import typing
from importlib import import_module
from unittest import mock

from pydantic import BaseModel

PACKAGES = [
    "ctx_integrations",
    *(
        f"ctx_integrations.{name}"
        for name in ("compression", "lexical", "memory", "prompting", "reranking", "llamaindex", "langchain")
    ),
    "ctx_integrations.langchain.middleware",
]
REQUIRED = "required"
_PUBLIC_DUNDERS = {"__len__", "__call__", "__iter__", "__contains__", "_repr_html_"}


def describe():
    """Each public name, with its arguments in order: `{name: {argument: "how it is passed = default"}}`."""
    surface = {"ctx-integrations": command_arguments()}
    for package in PACKAGES:
        module = import_module(package)
        for name in module.__all__:
            surface |= describe_one(f"{package}.{name}", getattr(module, name))
    return surface


def describe_one(name, thing):
    if not inspect.isclass(thing):
        return {name: _arguments(thing)}
    if issubclass(thing, enum.Enum):
        return {name: {}} | {f"{name}.{member.name} = {member.value!r}": {} for member in thing}
    found = {name: _model_fields(thing) if issubclass(thing, BaseModel) else _arguments(thing)}
    if dataclasses.is_dataclass(thing):
        found |= {f"{name}.{field.name}": {} for field in dataclasses.fields(thing)}
    for base in thing.__mro__:
        if not base.__module__.startswith("ctx_integrations"):
            if not base.__name__.startswith("_"):
                found[f"{name} is a {base.__name__.partition('[')[0]}"] = {}
            continue
        for member in vars(base):
            value = getattr(thing, member, None)
            is_public = not member.startswith(("_", "model_")) or member in _PUBLIC_DUNDERS
            if is_public and (inspect.isroutine(value) or isinstance(value, property)):
                found[f"{name}.{member}"] = {} if isinstance(value, property) else _arguments(value)
    return found


def breaks(released, current):
    """What code written for `released` would trip over. New names and new optional arguments are fine."""
    found = [f"{name} is gone" for name in released if name not in current]
    for name in released.keys() & current.keys():
        old, new = released[name], current[name]
        found += [
            f"{name}: {key} was {old[key]}, is {new.get(key)}"
            for key in old
            if not _serves(old[key], new.get(key))
        ]
        found += [
            f"{name}: {key} is new and required" for key in new.keys() - old if new[key].endswith(REQUIRED)
        ]
    return sorted(found)


def _serves(old, new):
    """An argument that was required may gain a default."""
    return new == old or (old.endswith(REQUIRED) and (new or "").startswith(old.removesuffix(REQUIRED)))


def _arguments(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # An exception class with the built-in constructor.
        return {}
    found = {"(call)": "async"} if inspect.iscoroutinefunction(function) else {}
    for place, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            found["**"] = "any keyword"
            if typing.get_origin(parameter.annotation) is typing.Unpack:
                found |= dict.fromkeys(typing.get_args(parameter.annotation)[0].__annotations__, "option")
        elif parameter.kind is parameter.VAR_POSITIONAL:
            found["*"] = f"from place {place}"
        else:
            passed = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"place {place}"
            default = REQUIRED if parameter.default is parameter.empty else _shown(parameter.default)
            found[parameter.name] = f"{passed} = {default}"
    return found


def _model_fields(model):
    """Ours alone: the frameworks' own fields change with their versions."""
    bases = [base for base in model.__mro__ if base.__module__.startswith("ctx_integrations")]
    ours = {name for base in bases for name in inspect.get_annotations(base)}
    defaults = {
        name: REQUIRED if field.is_required() else _shown(field.default_factory or field.default)
        for name, field in model.model_fields.items()
    }
    return {name: f"keyword = {default}" for name, default in defaults.items() if name in ours}


def _shown(default):
    if isinstance(default, BaseModel):  # Its repr would change with each new field.
        return f"{type(default).__name__}({default.model_dump(exclude_defaults=True)})"
    return getattr(default, "__name__", None) or repr(default)


def command_arguments():
    class Built(Exception):
        pass

    def stop(parser, *_):
        raise Built(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_intermixed_args", stop):
        try:
            import_module("ctx_integrations.cli").main([])
        except Built as built:
            [parser] = built.args
    found = {}
    for action in parser._actions:
        for flag in action.option_strings or [action.metavar]:
            found[flag] = "switch" if action.nargs == 0 else "many" if action.nargs == "*" else "one value"
            found |= {f"{flag} {choice}": "choice" for choice in action.choices or ()}
    return found | {"default budget": str(parser.get_default("budget"))}
