"""Every setting, declared once. The commands' options and the Python API's keywords both come from here."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, cast, get_args, get_origin

import msgspec
from msgspec import Meta, Struct
from msgspec.inspect import (
    BoolType,
    FloatType,
    IntType,
    LiteralType,
    Metadata,
    NoneType,
    StructType,
    Type,
    UnionType,
    type_info,
)

from twoheads.errors import TwoheadsError
from twoheads.sources import resolve

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_fields = cache(msgspec.structs.fields)


def doc(text: str, metavar: str | None = None) -> Meta:
    return Meta(description=text, title=metavar)


class Method(Struct, frozen=True, kw_only=True):
    """How a problem is answered."""

    strategy: Annotated[str, doc("council, tree, vote, solo, auto, or module:function.", "NAME")] = "council"
    options: Annotated[dict[str, Any], doc("An option of the strategy. Repeatable.")] = {}
    task: Annotated[str | None, doc("The kind of problem. Read from the columns if omitted.", "NAME")] = None
    budget: Annotated[Count | None, doc("Prompt plus completion tokens for one problem.")] = None
    effort: Annotated[str | None, doc("For vote and auto: low, medium or high.", "LEVEL")] = None
    seed: Annotated[int, doc("The run's seed.")] = 0


class Pace(Struct, frozen=True, kw_only=True):
    """How much of a file is run, and how fast. All of it may change on resume."""

    run_budget: Annotated[Count | None, doc("Prompt plus completion tokens for the whole run.")] = None
    concurrency: Annotated[Count, doc("Problems in flight.")] = 256
    limit: Annotated[Count | None, doc("Run only the first N problems.")] = None


class Staff(Struct, frozen=True, kw_only=True):
    """A worker's own configuration. Only its effect on answers is logged, never an endpoint or a key."""

    model: Annotated[str | None, doc("A served model's name, or a hub name or folder.", "NAME")] = None
    base_url: Annotated[tuple[str, ...], doc("An OpenAI-compatible server. Repeat for a pool.", "URL")] = ()
    max_reply: Annotated[Count | None, doc("A ceiling on the tokens of any one reply.")] = None
    prompts: Annotated[str | None, doc("A folder of templates that replace the built-in ones.", "DIR")] = None
    role: Annotated[tuple[str, ...], doc("A role of your own. Repeatable.", "MODULE:FUNCTION")] = ()
    in_flight: Annotated[Count, doc("Model requests in flight at most.")] = 2048
    context_window: Annotated[Count | None, doc("The model's window, if its server does not say.")] = None
    deadline: Annotated[Seconds, doc("Seconds that one model request may take.")] = 3600.0
    role_model: Annotated[dict[str, str], doc("Another model for one role.", "ROLE=NAME")] = {}
    role_url: Annotated[dict[str, str], doc("Other servers for one role.", "ROLE=URL,URL")] = {}
    role_key: Annotated[dict[str, str], doc("The variable that holds one role's API key.", "ROLE=NAME")] = {}


class Service(Struct, frozen=True, kw_only=True):
    """How any twoheads process reaches the others."""

    bus: Annotated[str | None, doc("A NATS URL, or several with commas: use running services.", "URL")] = None
    bus_auth: Annotated[str | None, doc("USER:PASSWORD or a token. Best as a variable.", "SECRET")] = None
    bus_creds: Annotated[str | None, doc("A NATS .creds file, with a user's JWT and seed.", "FILE")] = None
    bus_ca: Annotated[str | None, doc("Use TLS, and trust this certificate authority.", "FILE")] = None
    bus_cert: Annotated[str | None, doc("A client certificate, for mutual TLS.", "FILE")] = None
    bus_key: Annotated[str | None, doc("The client certificate's private key.", "FILE")] = None
    stream_replicas: Annotated[Count | None, doc("Copies of the log. 3 on a cluster if omitted.")] = None
    patience: Annotated[Seconds, doc("Seconds to wait for a model server, broker or worker.")] = 600.0
    ack_wait: Annotated[Seconds, doc("Seconds of silence before a worker counts as dead.")] = 10.0
    metrics_port: Annotated[int | None, doc("Serve /metrics, /healthz and /readyz on this port.")] = None
    metrics_host: Annotated[str, doc("The address for --metrics-port.", "HOST")] = "127.0.0.1"


# `up` runs a broker of its own, so it has no use for the ways to reach another.
ELSEWHERE: dict[str, Any] = dict.fromkeys(
    ("bus", "bus_creds", "bus_ca", "bus_cert", "bus_key", "stream_replicas")
)


def convert[S: Struct](values: Mapping[str, Any], into: type[S], what: str) -> S:
    """Build settings from loose values, such as the strings of a command line."""
    known = into.__struct_fields__
    if unknown := sorted(values.keys() - known):
        raise TwoheadsError(f"Unknown {what} `{unknown[0]}`. There are: {', '.join(known) or 'none'}.")
    try:
        return msgspec.convert(values, into, strict=False)
    except msgspec.ValidationError as error:
        field = re.search(r"`\$\.(\w+)`$", str(error))
        shapes = {each.encode_name: each.type for each in cast(StructType, type_info(into)).fields}
        if field and (wanted := _in_words(shapes[field[1]])):
            raise TwoheadsError(
                f"The {what} `{field[1]}` cannot be `{values[field[1]]}`. Give {wanted}."
            ) from None
        raise TwoheadsError(f"Bad {what}: {str(error).replace('$.', '')}.") from error


def _in_words(shape: Type) -> str | None:
    """What a number, flag or choice takes. Text is left out, since a bad one may be a secret."""
    match shape:
        case Metadata(type=inner) | UnionType(types=(inner, NoneType())):
            return _in_words(inner)
        case BoolType():
            return "true or false"
        case LiteralType(values=choices):
            return f"one of {', '.join(map(str, choices))}"
        case IntType() | FloatType():
            limits = {"at least": shape.ge, "above": shape.gt, "at most": shape.le, "below": shape.lt}
            bounds = " and ".join(f"{word} {limit}" for word, limit in limits.items() if limit is not None)
            return f"a {'whole ' * isinstance(shape, IntType)}number{bounds and ', '}{bounds}"
    return None


def pick[S: Struct](values: dict[str, Any], into: type[S]) -> S:
    """Take one group's settings out of `values`, and the rest from the environment and twoheads.toml."""
    mine = {}
    for field in _fields(into):
        shape = get_origin(get_args(field.type)[0])
        if (value := resolve(field.name, values.pop(field.name, None), shape)) is not None:
            mine[field.name] = value
    return convert(mine, into, "setting")
