"""The public names of `gangline.plugin` and `gangline.testing`, with members and signatures."""

import dataclasses
import inspect
from types import ModuleType, NoneType, UnionType
from typing import ClassVar, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from gangline import plugin, testing
from gangline.plugin.hooks import Hooks
from gangline.testing import fixtures as fixture_module

# These classes also serve the engine or our own suites. Of the others, every member is public.
_ONLY = {
    "Group": "key kind uid created minimum composite parent topology labels annotations claims"
    " makes_claims consumes_claims",
    "GroupKey": "dialect namespace name lone",
    "Kind": "api_version name plural namespaced group",
    "Pod": "key namespace name uid version created labels annotations shape scheduler node"
    " priority ready terminating peers volumes claims holds_room unbound rank",
    "PodSelector": "labels namespaces namespace_labels matches",
    "Toleration": "key operator value effect",
    "Api": "create create_all create_namespace get find list patch delete install_crds bindings"
    " condition events kind",
    "ControlPlane": "api kubeconfig grant_scheduler",
    "InputError": "",
    "Process": "log running wait_for wait_for_log stop",
}
_PRIVATE_RULES = {"UNIVERSAL"}
# Users construct these. They are only ever given the others, whose fields may move.
_CONSTRUCTED = {
    *("Apart", "Demand", "Domains", "EvictionPolicy", "Highest", "Mask", "Near", "Overruns"),
    *("Plugin", "Poller", "Refusal", "Slope", "Spread", "Total", "Watch", "Write"),
    *("GroupKey", "Kind", "NodeSelector", "NodeTerm", "PodSelector", "Requirement", "Taint"),
    *("SelectorIndex", "Tally", "Counted", "DeviceCount"),
}
_OPERATORS = ("__bool__", "__len__")
_SET_BY_INIT = {
    "ApiError": ("status", "message"),
    "Plugin": ("args",),
    "Kubelet": ("start_delay", "stop_delay"),
}
_ARRAYS = ("Bools", "Ints", "Floats")
_START_OPTIONS = ("flags", "config", "env")

_EXPORTS = {name: getattr(each, name) for each in (plugin, testing) for name in each.__all__}
_ALIASES = {name: each for name, each in _EXPORTS.items() if get_origin(each)}


def plugin_api():
    return _exports(plugin)


def testing_kit():
    return _exports(testing)


def hooks():
    for name, spec in vars(Hooks).items():
        if not name.startswith("_"):
            hints = get_type_hints(spec)
            yield f"{name} -> {spelt(hints.pop('return'))}"
            yield from (f"{name}({argument}: {spelt(hint)})" for argument, hint in hints.items())


def fixtures():
    for name, fixture in vars(fixture_module).items():
        if not name.startswith("_") and type(fixture) is type(fixture_module.api):
            given = get_type_hints(inspect.unwrap(fixture))["return"]
            yielded = inspect.isgeneratorfunction(inspect.unwrap(fixture))
            yield f"{name}: {spelt(get_args(given)[0] if yielded else given)}"
    start = testing.ControlPlane.start_gangline
    yield from _signature("start_scheduler", start, only=_START_OPTIONS)


def spelt(hint, *, by_alias=True):
    """A type, in the same words on every version of Python and numpy."""
    for name, alias in _ALIASES.items():
        if hint == alias and (name in _ARRAYS or (by_alias and name != "Manifest")):
            return name
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, list):
        return f"[{', '.join(map(spelt, hint))}]"
    if hint in (None, NoneType, ...):
        return "..." if hint is ... else "None"
    if isinstance(hint, TypeVar):
        return "T"
    if origin in (Union, UnionType):
        return " | ".join(sorted(map(spelt, arguments), key=lambda each: (each == "None", each)))
    if origin is Literal:
        return " | ".join(map(repr, arguments))
    if origin is ClassVar:
        return spelt(arguments[0])
    if origin:
        return f"{origin.__name__}[{', '.join(map(spelt, arguments))}]"
    if hint.__module__.startswith("gangline") and _EXPORTS.get(hint.__name__) is not hint:
        raise TypeError(f"{hint.__name__} is not exported, but a public signature has it")
    return hint.__name__


def _exports(module):
    for name in module.__all__:
        value = _EXPORTS[name]
        if name in _ALIASES:
            meaning = spelt(value, by_alias=False)
            yield f"type {name}" if meaning == name else f"type {name} = {meaning}"
        elif isinstance(value, ModuleType):
            constants = (each for each in vars(value) if each.isupper())
            yield from (f"{name}.{each}" for each in constants if each not in _PRIVATE_RULES)
        elif inspect.isclass(value):
            yield from _class(name, value)
        elif callable(value):
            yield from _signature(name, value)
        else:
            yield f"{name} = {value!r}"


def _class(name, class_):
    yield f"exception {name}" if issubclass(class_, Exception) else f"class {name}"
    hints = get_type_hints(class_)
    only = _ONLY[name].split() if name in _ONLY else None
    if name in _CONSTRUCTED:
        yield from _signature(name, class_, only)
    members = [*hints, *vars(class_)] if only is None else only
    for member in dict.fromkeys(members):
        if member.startswith("_") and member not in _OPERATORS:
            continue
        value = inspect.getattr_static(class_, member, None)
        if member in hints:
            yield f"{name}.{member}: {spelt(hints[member])}"
        elif isinstance(value, property):
            yield f"{name}.{member}: {spelt(get_type_hints(value.fget)['return'])}"
        elif inspect.isfunction(value):
            yield from _signature(f"{name}.{member}", value)
    for member in _SET_BY_INIT.get(name, ()):
        if member in class_.__init__.__code__.co_names:
            yield f"{name}.{member}"


def _signature(name, function, only=None):
    """The required arguments share a line, so that a further one shows as a change."""
    is_class = inspect.isclass(function)
    is_record = dataclasses.is_dataclass(function) or hasattr(function, "__match_args__")
    hints = get_type_hints(function.__init__ if is_class and not is_record else function)
    required, optional = [], []
    parameters = [x for x in inspect.signature(function).parameters.values() if x.name != "self"]
    for position, each in enumerate(parameters, 1):
        is_required = each.default is each.empty and "VAR" not in each.kind.name
        if not (is_required or only is None or each.name in only):
            continue
        text = f"{each.name}: {spelt(hints[each.name])}"
        if is_required:
            required.append(f"*, {text}" if each.kind is each.KEYWORD_ONLY else text)
        elif each.default is each.empty:
            optional.append(f"*{text}" if each.kind is each.VAR_POSITIONAL else f"**{text}")
        else:
            place = "*," if each.kind is each.KEYWORD_ONLY else f"#{position}"
            optional.append(f"{place} {text} = {each.default!r}")
    result = "" if is_class else f" -> {spelt(hints['return'])}"
    yield f"{name}({', '.join(required)}){result}"
    yield from (f"{name}({each})" for each in optional)
