"""The mesh handler after a restore, and beside copies of its objects."""
import contextlib
import copy
import time

import pytest

from harness import oci
from harness.backup import lose, restore
from harness.base import dig, eventually
from harness.capi import conditions
from harness.harbour import ACTIVE, CONF, Harbour

RECORD = "grapnel/mesh-remote"
IN_DOUBT = "False", "RemoteNotIdentified"


@pytest.fixture
def site(cluster, namespace, install, tmp_path, cleanup):
    plane = cleanup.enter_context(contextlib.closing(oci.ControlPlane(tmp_path, settle_seconds=0)))
    return Harbour(cluster, namespace, plane, install(plane.handler()))


def as_first_release(saved):
    saved = copy.deepcopy(saved)
    saved["metadata"].get("annotations", {}).pop(RECORD, None)
    return saved


def writes(site):
    return [method for method in site.sent if method != "GET"]


def remote_of(site, obj):
    """Runs passes until it is active."""
    assert any(site.step(obj).get(ACTIVE, ())[:1] == ("True",) for _ in range(4))
    return site.plane.of(site.stored)["id"]


@pytest.mark.parametrize("backup", ["whole", "without finalizers", "of the first release"])
def test_every_kind_finds_its_remote_in_any_order(site, cluster, backup):
    objects = list(site.samples.values())
    site.settle(*site.samples)
    saved = lose(cluster, *objects)
    before = [site.plane.of(obj)["id"] for obj in saved]
    site.setup.serve("--resync=0", "--backoff=20ms")
    for obj in reversed(saved):
        changes = {"finalizers": None} if backup == "without finalizers" else {}
        restore(cluster, as_first_release(obj) if backup == "of the first release" else obj, **changes)

    for obj, old in zip(objects, saved):
        eventually(lambda: list(conditions(cluster.get(obj), "status").values()) == [("True",)] * 3)
        assert len(site.plane.resources) == len(objects)
        eventually(lambda: cluster.get(obj)["metadata"].get("annotations") == old["metadata"]["annotations"])
        assert all(cluster.get(obj)["status"][key] == value for key, value in old["status"].items() if "Id" in key)
    assert [site.plane.of(cluster.get(obj))["id"] for obj in objects] == before


def test_the_restored_spec_wins_over_later_changes(site, cluster):
    mesh = site.settle("Mesh")
    remote = site.plane.of(mesh)
    remote.update(displayName="renamed", compartmentId="elsewhere")
    assert remote_of(site, restore(cluster, *lose(cluster, mesh))) == remote["id"]
    assert remote["compartmentId"] == mesh["spec"]["compartmentId"] and remote["displayName"].endswith("/harbour")


@pytest.mark.parametrize("remote_is", ["deleted", "purged"])
def test_a_restore_after_a_real_deletion_makes_a_new_remote(site, cluster, remote_is):
    saved = site.settle("Mesh")
    old = site.plane.of(saved)
    cluster.delete(saved)
    site.step(saved)
    assert not site.plane.live()
    if remote_is == "purged":
        site.plane.fault = lambda request: old["id"] in request.path and oci.refusal(404, "NotAuthorizedOrNotFound")
    new_id = remote_of(site, restore(cluster, saved))
    assert list(site.plane.live()) == [new_id] and site.stored["metadata"]["annotations"][RECORD].endswith(new_id)


@pytest.mark.parametrize("backup, fault", [
    ("whole", "500"), ("whole", oci.refusal(404, "NotAuthorizedOrNotFound")),
    ("of the first release", "reset"), ("of the first release", oci.refusal(403, "NotAuthorized"))],
    ids=lambda value: str(value)[:20])
def test_nothing_is_created_while_the_old_remote_cannot_be_read(site, cluster, backup, fault):
    saved, = lose(cluster, site.settle("Mesh"))
    mesh = restore(cluster, saved if backup == "whole" else as_first_release(saved))
    site.plane.fault = lambda request: request.method == "GET" and fault
    assert site.step(mesh, 1)[CONF][0] != "True" and not writes(site)
    site.plane.fault = None
    assert [remote_of(site, mesh)] == list(site.plane.resources)


def test_a_new_object_needs_no_right_to_list(site):
    site.plane.fault = lambda request: "?" in request.path and oci.refusal(404, "NotAuthorizedOrNotFound")
    assert site.settle("Mesh")


def test_a_restored_object_that_is_deleted_at_once_takes_its_remote_along(site, cluster):
    mesh = restore(cluster, *lose(cluster, site.settle("Mesh")))
    cluster.delete(mesh)
    site.step(mesh)
    assert not site.stored and not site.plane.live()


@pytest.mark.parametrize("original", ["is there", "is lost"])
@pytest.mark.parametrize("status", ["dropped", "restored", "restored late", "restored and deleted"])
def test_a_copy_leaves_the_originals_remote_alone(site, cluster, original, status):
    mesh = site.add("Mesh", displayName="shared")
    theirs = remote_of(site, mesh)
    saved = lose(cluster, mesh)[0] if original == "is lost" else site.stored
    before = copy.deepcopy(site.plane.resources[theirs])

    twin = restore(cluster, saved, namespace=cluster.namespace())
    if status == "restored late":
        site.step(twin)
    if status != "dropped":
        cluster.set_status(twin, **saved["status"])
    if status != "restored and deleted":
        assert remote_of(site, twin) != theirs and len(site.plane.live()) == 2
    cluster.delete(twin)
    site.step(twin)
    assert not site.stored and site.plane.live() == {theirs: before}


def test_a_copied_retry_token_does_not_delete_the_originals_remote(site, cluster):
    mesh = site.add("Mesh")
    site.plane.fault = lambda request: request.method == "POST" and "lost reply"
    site.step(mesh, 1)
    site.plane.fault = None
    twin = cluster.set_status(restore(cluster, site.stored, name="twin"), **site.stored["status"])
    theirs = remote_of(site, mesh)
    cluster.delete(twin)
    assert site.step(twin) == {} and list(site.plane.live()) == [theirs]


def test_of_two_unrecorded_objects_with_one_id_the_older_is_the_original(site, cluster):
    saved = site.settle("Mesh")
    cluster.set_metadata(saved, annotations={RECORD: None})
    eventually(lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()) > saved["metadata"]["creationTimestamp"])
    twin = cluster.set_status(restore(cluster, as_first_release(saved), name="twin"), **saved["status"])
    assert remote_of(site, twin) != saved["status"]["meshId"] == remote_of(site, saved)
    assert site.stored["metadata"]["annotations"] == saved["metadata"]["annotations"]


def test_two_unrecorded_objects_of_one_age_with_one_id_both_stop(site, cluster, namespace):
    saved = as_first_release(*lose(cluster, site.settle("Mesh")))

    def restore_twice():
        cluster.purge(saved["apiVersion"], "Mesh")
        pair = [restore(cluster, saved, name=name) for name in ("harbour", "twin")]
        return len({obj["metadata"]["creationTimestamp"] for obj in pair}) == 1 and pair
    mesh, twin = (cluster.set_status(obj, **saved["status"]) for obj in eventually(restore_twice))
    for obj in twin, mesh:
        assert site.step(obj, 1)[CONF][:2] == IN_DOUBT and not site.sent
    cluster.set_metadata(mesh, annotations={RECORD: f"{namespace}/harbour:{saved['status']['meshId']}"})
    assert remote_of(site, mesh) == saved["status"]["meshId"] != remote_of(site, twin)


def test_veleros_label_is_a_sign_of_a_restore(site, cluster):
    saved = as_first_release(*lose(cluster, site.settle("Mesh")))
    mesh = restore(cluster, saved, finalizers=None, labels={"velero.io/restore-name": "monday"})
    assert [remote_of(site, mesh)] == list(site.plane.resources)


def test_a_restore_into_a_mapped_namespace_makes_a_set_of_its_own(site, cluster):
    site.settle(*site.samples)
    originals = copy.deepcopy(site.plane.live())
    elsewhere = cluster.namespace()
    for obj in site.samples.values():
        assert remote_of(site, restore(cluster, cluster.get(obj), namespace=elsewhere)) not in originals
    assert not oci.ids_in([r for key, r in site.plane.live().items() if key not in originals]) & originals.keys()
    assert originals.items() <= site.plane.live().items()


def test_a_live_original_of_the_first_release_keeps_its_remote(site, cluster):
    site.settle("Mesh")
    service = cluster.set_metadata(site.settle("VirtualService"), annotations={RECORD: None})
    assert remote_of(site, restore(cluster, service, name="twin")) != service["status"]["virtualServiceId"]


@pytest.mark.parametrize("doubt", ["two remotes", "a name that any copy would have", "no sign of a restore"])
def test_in_doubt_it_stops_and_says_how_to_choose(site, cluster, namespace, doubt):
    mesh = site.add("Mesh", displayName="shared" if "name" in doubt else None)
    own = remote_of(site, mesh)
    if doubt == "two remotes":
        site.plane.create("meshes", {**mesh["spec"], "displayName": f"{namespace}/harbour"}, None)
    known = list(site.plane.resources)
    saved = as_first_release(*lose(cluster, mesh))
    mesh = site.add("Mesh") if doubt == "no sign of a restore" else restore(cluster, saved)

    assert site.step(mesh, 1)[CONF][:2] == IN_DOUBT and not writes(site)
    assert all(word in site.message(CONF) for word in (*known, f"{RECORD}={namespace}/harbour:OCID"))
    assert [e["reason"] for e in cluster.events(mesh)] == ["RemoteNotIdentified"]
    site.step(mesh, 1)
    assert site.answer["requeueAfterSeconds"] == 0 and not [a for a in site.answer["actions"] if a["verb"] == "patch"]
    cluster.set_metadata(mesh, annotations={RECORD: f"{namespace}/harbour:{own}"})
    assert remote_of(site, mesh) == own and list(site.plane.resources) == known


def test_an_object_in_doubt_can_be_deleted_or_given_a_new_remote(site, cluster):
    theirs = lose(cluster, site.settle("Mesh"))[0]["status"]["meshId"]
    mesh = site.add("Mesh")
    assert site.step(mesh, 1)[CONF][:2] == IN_DOUBT
    cluster.delete(mesh)
    assert site.step(mesh) == {} and not writes(site)
    mesh = cluster.set_metadata(site.add("Mesh"), annotations={"grapnel/mesh-allow-same-name": "true"})
    assert [theirs, remote_of(site, mesh)] == list(site.plane.live())


@pytest.mark.parametrize("objection", ["belongs to VirtualService", "is in another mesh", "has another name"])
def test_a_record_cannot_name_just_any_remote(site, cluster, namespace, objection):
    site.settle("Mesh")
    service = site.settle("VirtualService")
    theirs = service["status"]["virtualServiceId"]
    if "belongs" not in objection:
        lose(cluster, service)
    remote_of(site, site.add("Mesh", "other"))
    parent = "other" if "mesh" in objection else "harbour"
    wanted = site.variant("VirtualService", "taker", mesh={"ref": {"name": parent}})
    wanted["spec"]["name"] = "taker"
    taker = cluster.set_metadata(cluster.create(wanted), annotations={RECORD: f"{namespace}/taker:{theirs}"})
    assert site.step(taker, 1)[CONF][:2] == IN_DOUBT and objection in site.message(CONF)
    assert not dig(site.stored, "status", "virtualServiceId")
    cluster.delete(taker)
    assert site.step(taker) == {} and theirs in site.plane.live()
