"""The sample mesh objects, taken through one pass at a time."""
import copy

from . import oci
from .capi import conditions

DEPS, CONF, ACTIVE = "ServiceMeshDependenciesActive", "ServiceMeshConfigured", "ServiceMeshActive"


class Harbour:
    def __init__(self, cluster, namespace, plane, setup):
        self.cluster, self.plane, self.setup, self.samples = cluster, plane, setup, oci.samples(namespace)

    def variant(self, kind, name=None, **spec):
        obj = copy.deepcopy(self.samples[kind])
        obj["metadata"]["name"] = name or obj["metadata"]["name"]
        obj["spec"] = {k: v for k, v in {**obj["spec"], **spec}.items() if v is not None}
        return obj

    def add(self, kind, name=None, **spec):
        return self.cluster.create(self.variant(kind, name, **spec))

    def step(self, obj, status=0):
        """One pass. Returns each condition's status, reason and generation."""
        self.plane.requests.clear()
        self.answer = self.setup.reconcile(obj, status=status)
        self.sent = [r.method for r in self.plane.requests]
        self.stored = self.cluster.get(obj)
        return conditions(self.stored or {}, "status", "reason", "observedGeneration")

    def message(self, condition):
        return conditions(self.stored, "message")[condition][0]

    def settle(self, *kinds):
        for kind in kinds:
            obj = self.add(kind)
            self.step(obj)
            assert self.step(obj)[ACTIVE] == ("True", "Successful", 1)
        return self.stored
