"""A handler's finalizers survive other writers, and can still be removed on purpose."""
import contextlib
import json

import pytest

from harness import oci
from harness.backup import MOVING, delete_for_move
from harness.base import eventually
from harness.capi import PAUSED
from harness.cluster import new
from harness.grapnel import handler
from harness.kubekey import Quay
from harness.proxy import status

THEIRS = "example.com/theirs"


class Held:
    """One object that a handler holds. Its server admits, but no pass of that server can mend anything."""

    def __init__(self, cluster, setup, proxy):
        self.cluster, self.setup, self.proxy = cluster, setup, proxy

    def serve(self):
        self.proxy.fault = lambda request, _: status(503) if request.is_write else None
        self.setup.serve("--resync=0")

    def finalizers(self):
        return self.cluster.get(self.obj)["metadata"].get("finalizers", [])

    def apply_theirs(self, *finalizers):
        metadata = self.obj["metadata"]
        applied = new(self.obj["apiVersion"], self.obj["kind"], metadata["name"], metadata["namespace"])
        if finalizers:
            applied["metadata"]["finalizers"] = list(finalizers)
        self.cluster.apply(applied)

    def forget_managers(self):
        """Leaves its finalizers as the first release's webhook did."""
        entries = self.cluster.get(self.obj)["metadata"]["managedFields"]
        for entry in entries:
            entry["fieldsV1"].get("f:metadata", {}).pop("f:finalizers", None)
        self.cluster.set_metadata(self.obj, managedFields=entries)

    def manifest(self):
        stored = self.cluster.get(self.obj)
        for key in "finalizers", "managedFields", "resourceVersion":
            del stored["metadata"][key]
        return stored


@pytest.fixture
def plane(tmp_path, cleanup):
    return cleanup.enter_context(contextlib.closing(oci.ControlPlane(tmp_path, settle_seconds=0)))


@pytest.fixture
def setup(plane, install, proxy):
    return install(plane.handler(), handler("kkmachine", reconcile=True), handler("npn"), via=proxy)


def add(name, capi):
    if name == "mesh":
        return capi.cluster.create(oci.samples(capi.namespace)["Mesh"])
    if name == "kkmachine":
        return Quay(capi).add_machine()
    capi.add_oci_cluster("reef")
    return capi.cluster.set_status(capi.cluster.create(capi.oci_machine("w1", "reef", instanceId="i1")), ready=True)


@pytest.fixture(params=["mesh", "kkmachine", "npn"])
def held(request, cluster, capi, setup, proxy):
    held = Held(cluster, setup, proxy)
    held.obj = add(request.param, capi)
    for _ in range(2):
        setup.reconcile(held.obj, status=None)
    held.ours = held.finalizers()
    assert held.ours
    return held


@pytest.mark.parametrize("name", ["mesh", "kkmachine"])
def test_an_apply_before_the_first_pass_drops_only_its_own(name, cluster, capi, setup, proxy):
    held = Held(cluster, setup, proxy)
    held.serve()
    held.obj = add(name, capi)
    ours = held.finalizers()
    setup.unregister()  # so that the field manager alone must do it
    held.apply_theirs(THEIRS)
    cluster.delete(held.obj)
    held.apply_theirs()
    assert ours and cluster.get(held.obj) and held.finalizers() == ours


@pytest.mark.parametrize("state", ["live", "paused"])
def test_a_pass_gives_a_manager_to_a_finalizer_of_the_first_release(held, cluster, state):
    held.forget_managers()
    if state == "paused":
        cluster.set_metadata(held.obj, annotations={PAUSED: ""})
    held.apply_theirs(THEIRS)
    held.setup.reconcile(held.obj, status=None)
    held.proxy.requests.clear()
    held.setup.reconcile(held.obj, status=None)
    assert not held.proxy.writes
    cluster.delete(held.obj)
    held.apply_theirs()
    assert cluster.get(held.obj) and held.finalizers() == held.ours


def test_admission_keeps_a_finalizer_that_no_pass_has_reached(held):
    held.forget_managers()
    held.apply_theirs(THEIRS)
    held.serve()
    held.apply_theirs()
    assert held.finalizers() == held.ours


def test_a_whole_manifest_keeps_the_finalizers(held, cluster):
    held.serve()
    done = cluster.kubectl("replace", "-f-", stdin=json.dumps(held.manifest()))
    assert held.finalizers() == held.ours and f"finalizer {held.ours[0]} was kept" in done.stderr

    edited = cluster.get(held.obj)
    edited["metadata"].update(finalizers=None, labels={**edited["metadata"].get("labels", {}), "a": "b"})
    cluster.call("PUT", cluster.path(edited), edited)
    assert held.finalizers() == held.ours

    with_theirs = held.manifest()
    with_theirs["metadata"]["finalizers"] = [THEIRS]
    for _ in range(2):  # the second time, only the list differs
        cluster.kubectl("apply", "-f-", stdin=json.dumps(with_theirs))
        assert held.finalizers() == [THEIRS, *held.ours]


@pytest.mark.parametrize("how", ["before the delete", "after the delete", "by clusterctl", "by uninstall"])
def test_a_finalizer_can_be_removed_on_purpose(held, cluster, how):
    held.serve()
    if how == "before the delete":
        cluster.set_metadata(held.obj, finalizers=None)
        cluster.delete(held.obj)
    elif how == "after the delete":
        cluster.delete(held.obj)
        cluster.set_metadata(held.obj, finalizers=None, labels={"a": "b"})
    elif how == "by clusterctl":
        delete_for_move(cluster, held.obj)
    else:
        held.setup.run("uninstall", f"--name={held.setup.name}", f"--kubeconfig={cluster.admin_kubeconfig}")
        eventually(lambda: not cluster.delete(held.obj), ignoring=(Exception,))
    assert not cluster.get(held.obj)


def test_an_object_that_moves_away_is_released_with_no_clean_up(held, cluster, plane):
    cluster.set_metadata(held.obj, annotations={MOVING: ""}, finalizers=held.ours[:1])
    assert held.setup.reconcile(held.obj)["actions"] == []
    cluster.set_metadata(held.obj, finalizers=held.ours)
    cluster.delete(held.obj)
    answer = held.setup.reconcile(held.obj)
    assert {(a["verb"], a["kind"]) for a in answer["actions"]} == {("patch", held.obj["kind"])}
    assert MOVING in answer["message"] and not cluster.get(held.obj) and not plane.calls("DELETE")
