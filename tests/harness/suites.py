"""Other projects' policies, turned into Rules as far as their expressions allow."""
import json
import re
from pathlib import Path

from .base import UPSTREAM

CARRIED_OVER = "matchConditions", "variables", "validations"
UNTYPED = "dyn(null)"


def plural(kind):
    return re.sub("ss$", "sse", re.sub("y$", "ie", kind.lower())) + "s"


def constraints_of(constraint):
    entries = constraint.get("spec", {}).get("match", {}).get("kinds") or [{"apiGroups": ["*"], "kinds": ["*"]}]
    return {"resourceRules": [{"apiGroups": entry["apiGroups"], "apiVersions": ["*"], "operations": ["CREATE"],
                               "resources": ["*" if kind == "*" else plural(kind) for kind in entry["kinds"]]}
                              for entry in entries]}


def specs_of(documents):
    for document in documents:
        spec = document.get("spec", {})
        if document["kind"] == "ConstraintTemplate":
            source, = (code["source"] for code in spec["targets"][0]["code"] if code["engine"] != "Rego")
            given = [{"name": "anyObject", "expression": "object"}, {"name": "params", "expression": UNTYPED}]
            yield {**source, "matchConstraints": constraints_of(documents[1]),
                   "variables": given + source.get("variables", [])}
        elif "matchConstraints" in spec:
            yield spec


def as_rule(spec):
    """params become a variable of no known type. Mutations are left out, since a Rule's have another form."""
    text = json.dumps({key: spec[key] for key in CARRIED_OVER if spec.get(key)})
    carried = json.loads(re.sub(r"(?<![.\w])params\b(?!\")", "variables.given", text))
    carried["variables"] = [{"name": "given", "expression": UNTYPED}, *carried.get("variables", [])]
    carried.setdefault("validations", [{"expression": "true"}])
    return {"apiVersion": "grapnel/v1", "kind": "Rule", "metadata": {"name": "r"},
            "spec": {"matchConstraints": spec["matchConstraints"], **carried}}


def entries(pattern):
    """The lines of the suites whose files match: each has a name, a policy's documents, and its cases."""
    paths = sorted(Path(UPSTREAM, "suites", "policies").glob(pattern))
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def pod_security_entries():
    return [entry for entry in entries("kyverno-validate-*.jsonl") if entry["name"].startswith("pod-security-vpol/")]


def public_rules():
    """Pairs of a policy's name and a Rule."""
    for path in sorted(Path(UPSTREAM, "suites", "policies").glob("*.jsonl")):
        for entry in map(json.loads, path.read_text().splitlines()):
            for spec in specs_of(entry["policy"]):
                yield f"{path.stem}/{entry['name']}", as_rule(spec)
