"""Holds real replies against docs/reference/openapi.yaml."""
import re

import jsonschema

from .base import ROOT, load_yaml

SPEC = load_yaml((ROOT / "docs/reference/openapi.yaml").read_text())[0]
RESOLVER = jsonschema.RefResolver.from_schema(SPEC)


def validate(described, value):
    if "$ref" in described:
        described = RESOLVER.resolve(described["$ref"])[1]
    jsonschema.Draft202012Validator(described["content"]["application/json"]["schema"],
                                    resolver=RESOLVER).validate(value)


def call(client, method, path, body=None, status=200):
    """Sends a request, checks that the description has its status and its form, and returns the answer."""
    reply = client.send(method, path, body)
    assert status in (None, reply.status), reply.body
    route, = (r for r in SPEC["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", r), path.partition("?")[0]))
    operation = SPEC["paths"][route][method.lower()]
    validate(operation["responses"][str(reply.status)], reply.json)
    if reply.status < 300 and body and "dryRun=All" not in path:
        validate(operation["requestBody"], body)
    return reply.json
