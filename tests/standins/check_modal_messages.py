"""Compares Slipway's hand-declared Modal messages with the `modal` package's descriptors.

Usage: check_modal_messages.py MESSAGES_RS
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import modal_proto.api_pb2 as api
import modal_proto.task_command_router_pb2 as router
from google.protobuf import any_pb2
from google.protobuf.descriptor import FieldDescriptor

FILES: list[Any] = [any_pb2.DESCRIPTOR, router.DESCRIPTOR, api.DESCRIPTOR]
MESSAGES = {name: found for file in FILES for name, found in file.message_types_by_name.items()}
MESSAGES |= dict(MESSAGES["SecretGetOrCreateRequest"].nested_types_by_name)
SERVICES = {found.full_name: found for file in FILES for found in file.services_by_name.values()}
ENUMS = [enum for file in FILES for enum in file.enum_types_by_name.values()]
ENUMS += [enum for name in ("GenericResult", "NetworkAccess") for enum in MESSAGES[name].enum_types]
TYPES = {
    getattr(FieldDescriptor, f"TYPE_{name.upper()}"): name
    for name in ("string", "bytes", "bool", "float", "int32", "int64", "uint32", "uint64")
} | {FieldDescriptor.TYPE_ENUM: "int32"}


def comparisons(source: str) -> Iterator[tuple[str, object, object]]:
    """Each is what is compared, what Slipway declares, and what Modal does."""
    for service, body in re.findall(r'methods! \{ "([\w.]+)":(.*?)\}', source, re.DOTALL):
        for name, request, response in re.findall(r"(\w+)\((\w+)\) -> ([\w<>]+);", body):
            method = SERVICES[service].methods_by_name[name]
            output = method.output_type.name
            output = f"Streamed<{output}>" if method.server_streaming else output
            theirs = (method.input_type.name, output, method.client_streaming)
            yield name, (request, response, False), theirs

    values = {value.name: value.number for enum in ENUMS for value in enum.values}
    for name, number in re.findall(r"pub const (\w+): i32 = (\d+);", source):
        yield name, int(number), values[name]

    for message, body in re.findall(r"(\w+) \{(.*?)\}", source.split("messages! {")[1], re.DOTALL):
        pattern = r"(optional|repeated)? ?(message)? ?(\w+) (\w+) = (\d+);"
        fields = re.findall(pattern, body)
        yield f"{message}'s fields", len(fields), body.count(";")
        for label, is_message, kind, name, tag in fields:
            field = MESSAGES[message].fields_by_name[name]
            their_label = "repeated" if field.is_repeated else "optional" * field.has_presence
            their_kind = field.message_type.name if field.message_type else TYPES[field.type]
            ours = (kind, label or "optional" * bool(is_message), int(tag))
            yield f"{message}.{name}", ours, (their_kind, their_label, field.number)


def main(path: str) -> None:
    compared = list(comparisons(Path(path).read_text()))
    wrong = [f"{what}: {ours}, not {theirs}" for what, ours, theirs in compared if ours != theirs]
    if wrong:
        sys.exit("\n".join(wrong))
    print(len(compared))


if __name__ == "__main__":
    main(*sys.argv[1:])
