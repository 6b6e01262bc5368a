"""Pod checks of our own in Kyverno's and Gatekeeper's formats, for a checkout without the public sets."""
import itertools

from .pod_checks import CONTAINERS, SIXTEEN, SIXTY

UNTRUSTED = f"{CONTAINERS}.filter(c, !variables.params.trusted.exists(prefix, c.image.startsWith(prefix)))"


def with_variable(check, pod, containers):
    """As in the public sets, the containers are a variable. pod is the format's name for the object."""
    expression, message = check
    expression = expression.replace(CONTAINERS, "variables.containers")
    return {"variables": [{"name": "containers", "expression": containers.replace("object.", f"{pod}.")}],
            "validations": [{"expression": expression.replace("object.", f"{pod}."), "message": message}]}


def for_kyverno(count):
    """Beyond sixty, the checks come round again under other names."""
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE", "UPDATE"]}
    chosen = [with_variable(check, "object", CONTAINERS) for check in itertools.islice(itertools.cycle(SIXTY), count)]
    return [{"apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": f"check-{i}"},
             "spec": {"validationActions": ["Audit"], "matchConstraints": {"resourceRules": [pods]}, **check}}
            for i, check in enumerate(chosen)]


def template_and_constraint(kind, source):
    schema = {"type": "object", "properties": {"trusted": {"type": "array", "items": {"type": "string"}}}}
    target = {"target": "admission.k8s.gatekeeper.sh", "code": [{"engine": "K8sNativeValidation", "source": source}]}
    return [{"apiVersion": "templates.gatekeeper.sh/v1", "kind": "ConstraintTemplate",
             "metadata": {"name": kind.lower()},
             "spec": {"crd": {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}},
                      "targets": [target]}},
            {"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": kind, "metadata": {"name": kind.lower()},
             "spec": {"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]},
                      "parameters": {"trusted": ["registry.example.com/system/"]}}}]


def for_gatekeeper():
    return [document for i, check in enumerate(SIXTEEN)
            for document in template_and_constraint(f"C{i}", with_variable(check, "variables.anyObject", UNTRUSTED))]
