"""Comparing what `try` makes of an object with what a real API server returns."""
import copy
import re


def without_made_up_values(stored, manifest):
    """Leaves out what only a real server can choose, unless the manifest chose it."""
    stored = copy.deepcopy(stored)
    for key in "uid", "creationTimestamp", "managedFields", "resourceVersion":
        stored["metadata"].pop(key, None)
    spec, given = stored.get("spec"), manifest.get("spec") or {}
    if (stored["apiVersion"], stored["kind"]) == ("v1", "Service"):
        if not given.get("ipFamilies"):
            spec.pop("ipFamilies", None)
        spec.pop("healthCheckNodePort", None)
        if not given.get("clusterIP"):
            spec.pop("clusterIP", None)
            spec.pop("clusterIPs", None)
        for port, asked in zip(spec.get("ports", []), given.get("ports") or []):
            if not asked.get("nodePort"):
                port.pop("nodePort", None)
    if (stored["apiVersion"], stored["kind"]) == ("batch/v1", "Job"):
        spec.pop("selector", None)
        for metadata in stored["metadata"], spec["template"]["metadata"]:
            labels = {k: v for k, v in metadata.pop("labels", {}).items()
                      if not k.endswith(("controller-uid", "job-name"))}
            metadata.update({"labels": labels} if labels else {})
    if stored["kind"] == "PersistentVolume":
        stored["status"].pop("lastPhaseTransitionTime", None)
    return stored


def differences(real, tried, path=""):
    """Lines of "path: the server's value != ours"."""
    if isinstance(real, dict) and isinstance(tried, dict):
        return [line for key in {**real, **tried}
                for line in differences(real.get(key, "(absent)"), tried.get(key, "(absent)"), f"{path}.{key}")]
    if isinstance(real, list) and isinstance(tried, list) and len(real) == len(tried):
        return [line for i, pair in enumerate(zip(real, tried)) for line in differences(*pair, f"{path}[{i}]")]
    if isinstance(real, str):
        real = re.sub(r"^(kube-api-access-)\w{5}$", r"\1xxxxx", real)
    return [] if (type(real), real) == (type(tried), tried) else [f"{path}: {real!r} != {tried!r}"]
