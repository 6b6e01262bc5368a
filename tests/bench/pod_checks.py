"""Sixty checks that the recorded Pod passes, each an expression and its message. No two are the same."""
CONTAINERS = "(object.spec.containers + object.spec.?initContainers.orValue([]))"


def each_container(test):
    return f"{CONTAINERS}.all(c, {test})"


def each_in_containers(field, test):
    return each_container(f"c.?{field}.orValue([]).all(x, {test})")


# In the manner of the Pod Security Standards, and of a platform team's usual rules.
SIXTEEN = [
    (each_container("c.image.startsWith('registry.example.com/')"), "images must come from our registry"),
    (each_container("c.image.matches(':[0-9]+([.][0-9]+)*$')"), "images need a version"),
    (each_container("!c.?securityContext.?privileged.orValue(false)"), "containers must not be privileged"),
    (each_container("!c.?securityContext.?allowPrivilegeEscalation.orValue(false)"), "do not ask for escalation"),
    (each_container("c.?securityContext.?procMount.orValue('Default') == 'Default'"), "/proc must stay masked"),
    (each_container("c.?securityContext.?runAsUser.orValue(object.spec.?securityContext.?runAsUser.orValue(0)) > 0"),
     "containers must not run as root"),
    (each_in_containers("securityContext.?capabilities.?add", "x in ['NET_BIND_SERVICE', 'CHOWN', 'SETUID']"),
     "that capability is not allowed"),
    (each_in_containers("ports", "x.?hostPort.orValue(0) == 0"), "host ports are not allowed"),
    (each_container("c.?resources.?limits.?memory.hasValue() && c.?resources.?requests.?cpu.hasValue()"),
     "containers need a memory limit and a CPU request"),
    (each_container("has(c.livenessProbe) || has(c.readinessProbe)"), "containers need a probe"),
    ("object.spec.?volumes.orValue([]).all(v, has(v.configMap) || has(v.secret) || has(v.emptyDir) || "
     "has(v.projected) || has(v.persistentVolumeClaim))", "that type of volume is not allowed"),
    ("object.spec.?securityContext.?seccompProfile.?type.orValue('') in ['RuntimeDefault', 'Localhost']",
     "Pods need a seccomp profile"),
    ("object.spec.?securityContext.?sysctls.orValue([]).all(s, s.name.startsWith('net.ipv4.'))",
     "that sysctl is not allowed"),
    ("['team', 'app.kubernetes.io/name'].all(key, key in object.metadata.?labels.orValue({}))",
     "Pods need a team and a name"),
    ("object.spec.?serviceAccountName.orValue('default') != 'default'", "Pods need a service account of their own"),
    ("!object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && "
     "!object.spec.?hostIPC.orValue(false)", "the host's namespaces are not allowed"),
]

PATHS = "/boot /dev /lib /proc /root /run /sbin /sys /usr /var/lib /var/run".split()
VARIABLES = """AWS_SECRET_ACCESS_KEY AZURE_CLIENT_SECRET DB_PASSWORD GITHUB_TOKEN JWT_SECRET NPM_TOKEN PGPASSWORD
               REDIS_PASSWORD SLACK_TOKEN SMTP_PASSWORD VAULT_TOKEN""".split()
PORTS = [21, 22, 23, 25, 111, 445, 2375, 2379, 3389, 5900, 10250]
POOLS = "audit backup build control-plane database edge gpu ingress monitoring storage system".split()

SIXTY = [
    *SIXTEEN,
    *((each_in_containers("volumeMounts", f"!x.mountPath.startsWith('{path}')"), f"do not mount over {path}")
      for path in PATHS),
    *((each_in_containers("env", f"x.name != '{name}' || has(x.valueFrom)"), f"{name} must come from a Secret")
      for name in VARIABLES),
    *((each_in_containers("ports", f"x.containerPort != {port}"), f"port {port} is not allowed") for port in PORTS),
    *((f"!object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == 'example.com/{pool}')",
       f"the {pool} nodes are reserved") for pool in POOLS),
]

# For each number of checks that is measured, fields of a Pod's spec that fail the last of them.
BREACHES = {
    1: {"containers": [{"name": "app", "image": "example.org/app:1"}]},
    16: {"hostPID": True},
    60: {"tolerations": [{"key": "example.com/system", "operator": "Exists"}]},
}
