"""Users of each handler. Each changes its objects at random, and knows what should be left in the end."""
import itertools
import json
import time

from . import oci
from .base import PATIENCE, dig, eventually
from .capi import CLUSTER_LABEL, PROVIDER, ClusterAPI, conditions
from .cluster import ApiError, Cluster, b64, new, owner
from .etcd import NETWORK_ERRORS, Etcd, Providers
from .grapnel import on, rule
from .kubekey import KK, Quay, host
from .reviews import widget

EFFECTS = rule("effects", on("widgets", group="shop.example.com"), effects=[
    {"create": new("v1", "ConfigMap", "${object.metadata.name}-${object.spec.n % 2}",
                   data={"n": "${string(object.spec.n)}"})},
    {"create": new("v1", "Secret", "${object.metadata.namespace}-${object.metadata.name}", "default")},
    {"mutate": [{"labels": {"n": "${object.spec.n}"}}]},
    {"condition": {"type": "Seen", "status": True, "reason": "N${object.spec.n}"}}])

FAR_NAME = "${object.metadata.namespace}-${object.metadata.name}"
CONTROLLER = rule(
    "controller", on("baskets", group="shop.example.com"), finalizer=True, createWindow="10s",
    lookups=[{"name": "source", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "source"}], effects=[
        {"name": "items", "forEach": {"list": "spec.items", "as": "item"}, "sync": "Exact",
         "create": new("v1", "ConfigMap", "${object.metadata.name}-${item}", data="${lookups.source.data}")},
        {"waitFor": "ready(children.items)",
         "create": new("v1", "Secret", FAR_NAME, "default", immutable=True,
                       stringData={"uids": "${children.items.map(c, c.metadata.uid).join(' ')}"})},
        {"cluster": "Workload", "create": new("v1", "ConfigMap", FAR_NAME, "default", data="${lookups.source.data}")},
        {"keep": True, "create": new("v1", "ServiceAccount", "${object.metadata.name}")},
        {"condition": {"type": "Ready", "status": True, "reason": "Has${size(children.items)}"}},
        {"when": "has(object.spec.done)", "delete": "object"}])


def by_name(objects):
    return {o["metadata"]["name"]: o for o in objects}


class User:
    """Keeps up to `most` objects, in a namespace of its own."""
    most = 4

    def __init__(self, cluster, workload, kubeconfig, random):
        self.cluster, self.workload, self.kubeconfig, self.random = cluster, workload, kubeconfig, random
        self.capi = ClusterAPI(cluster, "v1beta1")
        self.namespace, self.live, self.serial, self.steps = self.capi.namespace, {}, itertools.count(), 0

    def step(self):
        self.steps += 1
        slot = self.random.randrange(self.most)
        if slot not in self.live:
            self.live[slot] = self.add(slot)
        elif self.random.random() < 0.5:
            self.live[slot] = self.change(self.live[slot])
        else:
            self.remove(self.live.pop(slot))

    def change(self, obj):
        return self.cluster.set_metadata(obj, labels={"n": str(next(self.serial))})

    def remove(self, obj):
        self.cluster.delete(obj)

    def stored(self, *kind):
        """Nothing that was deleted is stuck."""
        found = by_name(self.cluster.list(*kind, self.namespace))
        assert found.keys() == by_name(self.live.values()).keys()
        return found


class Nodes(User):
    def add(self, slot):
        return self.cluster.create(new("v1", "Node", f"n{slot}", labels={"n": str(next(self.serial))}))

    def check(self):
        found = by_name(self.cluster.list("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource"))
        assert {name: (c["metadata"]["labels"], c["metadata"]["ownerReferences"]) for name, c in found.items()} == {
            name: (node["metadata"]["labels"], [owner(node, True)]) for name, node in self.stored("v1", "Node").items()}


class Widgets(User):
    def add(self, slot):
        return self.cluster.create(widget(f"w{slot}", self.namespace, {"n": next(self.serial)}))

    def change(self, obj):
        return self.cluster.patch(obj, {"spec": {"n": next(self.serial)}})

    def check(self):
        widgets = self.stored("shop.example.com/v1", "Widget")
        assert {c["metadata"]["name"]: c["data"] for c in self.cluster.list("v1", "ConfigMap", self.namespace)} == {
            f"{name}-{w['spec']['n'] % 2}": {"n": str(w["spec"]["n"])} for name, w in widgets.items()}
        assert {name for name in by_name(self.cluster.list("v1", "Secret", "default")) if self.namespace in name} == {
            f"{self.namespace}-{name}" for name in widgets}
        for w in widgets.values():
            assert (dig(w, "metadata", "labels", "n"), conditions(w)) == (
                str(w["spec"]["n"]), {"Seen": ("True", f"N{w['spec']['n']}")})


class Baskets(User):
    """Also edits children, and copies them. The item `base` is always wanted, so its child must keep its uid."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.capi.set_kubeconfig("reef", self.kubeconfig)
        self.capi.add_cluster("reef")
        self.source = self.cluster.create(new("v1", "ConfigMap", "source", self.namespace, data={"n": "first"}))
        self.base_uids, self.kept, self.copies = {}, set(), set()

    def items(self):
        return ["base", *self.random.sample("abcd", self.random.randrange(4))]

    def add(self, _):
        return self.cluster.create(new("shop.example.com/v1", "Basket", f"b{next(self.serial)}", self.namespace,
                                       labels={CLUSTER_LABEL: "reef"}, spec={"items": self.items()}))

    def change(self, obj):
        name, draw = obj["metadata"]["name"], self.random.random()
        if self.cluster.get(new("v1", "ServiceAccount", name, self.namespace)):
            self.kept.add(name)
        base = self.cluster.get(new("v1", "ConfigMap", f"{name}-base", self.namespace))
        if base:
            assert self.base_uids.setdefault(name, base["metadata"]["uid"]) == base["metadata"]["uid"]
        if draw < 0.2:
            self.source = self.cluster.patch(self.source, {"data": {"n": str(next(self.serial))}})
        elif draw < 0.4 and base:
            self.cluster.patch(base, {"data": {"n": "edited", "added": "x"}})
        elif draw < 0.5 and base:
            self.copies.add(f"copy-of-{name}")
            self.cluster.create(new("v1", "ConfigMap", f"copy-of-{name}", self.namespace, base["metadata"]["labels"],
                                    base["metadata"]["annotations"]))
        else:
            return self.cluster.patch(obj, {"spec": {"items": self.items()}})
        return obj

    def remove(self, obj):
        if self.random.random() < 0.5:
            return self.cluster.delete(obj)
        eventually(lambda: not self.cluster.get(obj) or Cluster.call(
            self.cluster, "PATCH", self.cluster.path(obj), {"spec": {"done": True}}, "application/merge-patch+json"),
            PATIENCE * 10, (ApiError, *NETWORK_ERRORS))

    def far(self, cluster, kind):
        return {name.removeprefix(f"{self.namespace}-"): o["data"]
                for name, o in by_name(cluster.list("v1", kind, "default")).items() if self.namespace in name}

    def check(self):
        baskets, data = self.stored("shop.example.com/v1", "Basket"), self.source["data"]
        maps = by_name(self.cluster.list("v1", "ConfigMap", self.namespace))
        items = {name: [f"{name}-{item}" for item in basket["spec"]["items"]] for name, basket in baskets.items()}
        assert {name: c.get("data") for name, c in maps.items()} == {
            "source": data, **dict.fromkeys(self.copies), **{c: data for own in items.values() for c in own}}
        assert self.far(self.cluster, "Secret") == {
            name: {"uids": b64(" ".join(maps[c]["metadata"]["uid"] for c in own))} for name, own in items.items()}
        assert self.far(self.workload, "ConfigMap") == dict.fromkeys(baskets, data)
        assert self.kept | set(baskets) <= set(by_name(self.cluster.list("v1", "ServiceAccount", self.namespace)))
        for name, basket in baskets.items():
            assert conditions(basket) == {"Ready": ("True", f"Has{len(items[name])}")}
            assert self.base_uids.get(name) in (None, maps[f"{name}-base"]["metadata"]["uid"])


class OciMachines(User):
    """Plays the provider too, which holds a machine from before it is ready until its instance is terminated."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.capi.set_kubeconfig("reef", self.kubeconfig)
        self.capi.add_oci_cluster("reef")

    def add(self, _):
        name = f"m{next(self.serial)}"
        machine = self.capi.oci_machine(name, "reef", instanceId=f"ocid1.instance.{name}")
        machine["metadata"]["finalizers"] = [PROVIDER]
        return self.cluster.set_status(self.cluster.create(machine), ready=True)

    def remove(self, obj):
        def let_go():
            stored = self.cluster.get(obj)
            if PROVIDER in (finalizers := dig(stored, "metadata", "finalizers") or []):
                finalizers.remove(PROVIDER)
                Cluster.call(self.cluster, "PUT", self.cluster.path(stored), stored)  # not retried as it is
            return True
        self.cluster.delete(obj)
        eventually(let_go, PATIENCE * 10, (ApiError, *NETWORK_ERRORS))

    def check(self):
        assert (by_name(self.workload.list("oci.oraclecloud.com/v1beta1", "NativePodNetwork")).keys() ==
                self.stored("infrastructure.cluster.x-k8s.io/v1beta2", "OCIMachine").keys())


class KkMachines(User):
    """There are just enough hosts, so one that is leaked leaves a machine without."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.quay = Quay(self.capi, [host(f"host-{i}", i + 1) for i in range(self.most)])

    def add(self, _):
        return self.quay.add_machine(f"k{next(self.serial)}")

    def check(self):
        claims = {dig(m, "spec", "instanceID"): name for name, m in self.stored(KK, "KKMachine").items()}
        assert self.quay.claims() == claims and len(claims) == len(self.live)
        assert all(owner(self.quay.infrastructure) in i["metadata"]["ownerReferences"]
                   for i in self.quay.instances().values())


class Meshes(User):
    """Whole sets of seven objects, in any order."""
    most = 2

    def __init__(self, plane, *arguments):
        super().__init__(*arguments)
        self.plane = plane

    def shuffled(self, objects):
        return self.random.sample(objects, len(objects))

    def add(self, _):
        time.sleep(2)  # a set is seven writes
        return [self.cluster.create(o) for o in self.shuffled(list(oci.samples(self.cluster.namespace()).values()))]

    def change(self, objects):
        self.cluster.patch(self.random.choice(objects), {"spec": {"description": f"d{next(self.serial)}"}})
        return objects

    def remove(self, objects):
        for obj in self.shuffled(objects):
            self.cluster.delete(obj)

    def check(self):
        kinds = [(o["apiVersion"], o["kind"]) for o in oci.samples("").values()]
        stored = [obj for kind in kinds for obj in self.cluster.list(*kind)]
        assert len(stored) == 7 * len(self.live)
        assert [list(conditions(o, "status").values()) for o in stored] == [[("True",)] * 3] * len(stored)
        assert len(self.plane.live()) == len({self.plane.of(o)["id"] for o in stored}) == len(stored)
        assert [self.plane.of(o).get("description") for o in stored] == [o["spec"].get("description") for o in stored]


class EtcdCluster(User):
    def __init__(self, folder, *arguments):
        super().__init__(*arguments)
        self.etcd = Etcd(self.capi)
        self.etcd.add_template("large")
        self.providers, self.replicas, self.next_change = Providers(self.etcd, folder), 3, 0
        self.etcd.create(self.replicas)

    def step(self):
        """A change takes seconds, and some come before the last is done."""
        if time.monotonic() < self.next_change:
            return
        self.steps += 1
        self.next_change = time.monotonic() + self.random.uniform(2, 25)
        self.replicas = self.random.choice([1, 3, 3])
        template = self.random.choice(["small", "large"])
        self.etcd.change(replicas=self.replicas, infrastructureTemplate={"name": template})

    def check(self):
        ec = self.etcd.get()
        assert (dig(ec, "status", "ready"), dig(ec, "status", "replicas")) == (True, self.replicas), conditions(
            ec, "status", "reason", "message")
        notes = {key: value for key, value in ec["metadata"]["annotations"].items() if key.startswith("grapnel/")}
        assert list(notes) == ["grapnel/etcd-roster"]  # which stays, for a restore
        members = self.providers.member_names()
        assert sorted(json.loads(notes["grapnel/etcd-roster"])["owned"]) == sorted(members)
        assert self.etcd.names() == [members] * 3 and len(members) == self.replicas
        assert {dig(m, "metadata", "annotations", "cluster.x-k8s.io/cloned-from-name")
                for m in self.cluster.list(KK, "DockerMachine", self.namespace)} == {
                    ec["spec"]["infrastructureTemplate"]["name"]}
