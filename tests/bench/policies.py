"""The ten mutating rules of rules/twenty.yaml, as MutatingAdmissionPolicies."""
from harness.cluster import new

API = "admissionregistration.k8s.io/v1beta1"
CONTAINERS = """Object{spec: Object.spec{containers:
    object.spec.containers.%s.map(c, Object.spec.containers{name: c.name, %s})}}"""
TEN = [
    "Object{metadata: Object.metadata{labels: {'example.com/team': 'platform'}}}",
    "Object{metadata: Object.metadata{annotations: {'example.com/created-by': request.userInfo.username}}}",
    """Object{metadata: Object.metadata{labels: {
        'example.com/cost-centre': object.metadata.?labels.?team.orValue('shared') + '-' + request.namespace}}}""",
    """Object{spec: Object.spec{securityContext: Object.spec.securityContext{
        seccompProfile: Object.spec.securityContext.seccompProfile{
            type: object.spec.?securityContext.?seccompProfile.?type.orValue('RuntimeDefault')}}}}""",
    "Object{spec: Object.spec{automountServiceAccountToken: object.spec.?automountServiceAccountToken.orValue(false)}}",
    CONTAINERS % ("filter(c, !c.?securityContext.?allowPrivilegeEscalation.hasValue())",
                  "securityContext: Object.spec.containers.securityContext{allowPrivilegeEscalation: false}"),
    CONTAINERS % ("filter(c, true)", """resources: Object.spec.containers.resources{requests: {
        'cpu': c.?resources.?requests.?cpu.orValue('50m'),
        'memory': c.?resources.?requests.?memory.orValue('64Mi')}}"""),
    """Object{spec: Object.spec{volumes: [
        Object.spec.volumes{name: 'scratch', emptyDir: Object.spec.volumes.emptyDir{}}]}}""",
    "[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'key': 'example.com/spot', 'operator': 'Exists'}}]",
    "[JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {'example.com/pool': 'general'}}]",
]


def policy_and_binding(name, expression, selector):
    kind, field = ("JSONPatch", "jsonPatch") if expression[0] == "[" else ("ApplyConfiguration", "applyConfiguration")
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
    return [new(API, "MutatingAdmissionPolicy", name, spec={
                "matchConstraints": {"resourceRules": [pods], "namespaceSelector": selector},
                "reinvocationPolicy": "Never", "mutations": [{"patchType": kind, field: {"expression": expression}}]}),
            new(API, "MutatingAdmissionPolicyBinding", name, spec={"policyName": name})]
