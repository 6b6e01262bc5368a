"""Pod checks of our own in Kyverno's and Gatekeeper's formats, for a checkout without the public sets."""
import itertools

POD_CHECKS = {
    "host namespaces are not allowed": "!POD.spec.?hostPID.orValue(false) && !POD.spec.?hostIPC.orValue(false)",
    "the node's network is not allowed": "!POD.spec.?hostNetwork.orValue(false)",
    "paths of the node are not allowed": "!POD.spec.?volumes.orValue([]).exists(v, has(v.hostPath))",
    "no sysctl may be set": "size(POD.spec.?securityContext.?sysctls.orValue([])) == 0",
    "root's group is not allowed": "POD.spec.?securityContext.?fsGroup.orValue(1) != 0",
    "a team label is required": "'team' in POD.metadata.?labels.orValue({})",
}
CONTAINER_CHECKS = {
    "no container may be privileged": "!c.?securityContext.?privileged.orValue(false)",
    "no port of the node may be used": "!c.?ports.orValue([]).exists(p, has(p.hostPort))",
    "that capability may not be added":
        "c.?securityContext.?capabilities.?add.orValue([]).all(name, name in ['CHOWN', 'KILL', 'NET_BIND_SERVICE'])",
    "/proc must stay masked": "c.?securityContext.?procMount.orValue('Default') != 'Unmasked'",
    "seccomp must stay on": "c.?securityContext.?seccompProfile.?type.orValue('') != 'Unconfined'",
    "root is not allowed": "c.?securityContext.?runAsUser.orValue(1) != 0",
    "images come from our registry": "c.image.startsWith('registry.example.com/')",
    "an image needs a version": "c.image.matches(':[0-9][0-9.]*$')",
    "memory needs a limit": "has(c.resources) && has(c.resources.limits) && has(c.resources.limits.memory)",
    "the root file system must be read-only": "c.?securityContext.?readOnlyRootFilesystem.orValue(false)",
}
EVERY_CONTAINER = " + ".join(f"POD.spec.?{key}.orValue([])"
                             for key in ("initContainers", "containers", "ephemeralContainers"))
CHECKED = "variables.every.filter(c, !variables.params.trusted.exists(prefix, c.image.startsWith(prefix)))"


def checks(pod, containers):
    """Each check's variables and validations, for a format in which pod is the object's name."""
    for message, expression in POD_CHECKS.items():
        yield {"validations": [{"expression": expression.replace("POD", pod), "message": message}]}
    for message, expression in CONTAINER_CHECKS.items():
        variables = {"every": EVERY_CONTAINER.replace("POD", pod), "bad": f"{containers}.filter(c, !({expression}))"}
        yield {"variables": [{"name": name, "expression": text} for name, text in variables.items()],
               "validations": [{"expression": "size(variables.bad) == 0",
                                "messageExpression": f"'{message}: ' + variables.bad.map(c, c.name).join(', ')"}]}


def for_kyverno(count):
    """Beyond sixteen, the checks come round again under other names."""
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE", "UPDATE"]}
    chosen = itertools.islice(itertools.cycle(checks("object", "variables.every")), count)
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
    return [document for i, check in enumerate(checks("variables.anyObject", CHECKED))
            for document in template_and_constraint(f"Check{i}", check)]
