"""The mesh handler left to itself, with faults."""
import contextlib
import itertools
import time

import pytest

from harness import oci
from harness.base import eventually, sample
from harness.capi import conditions
from harness.proxy import RESET


@pytest.fixture
def plane(tmp_path, cleanup):
    return cleanup.enter_context(contextlib.closing(oci.ControlPlane(tmp_path)))


@pytest.fixture
def objects(namespace):
    return list(oci.samples(namespace).values())


@pytest.fixture
def setup(plane, install, proxy):
    return install(plane.handler(retryInterval="100ms"), via=proxy)


def is_active(cluster, obj):
    return list(conditions(cluster.get(obj), "status").values()) == [("True",)] * 3


def live_through(cluster, plane, objects, tend=lambda: None):
    """Creates, changes and deletes. Each object must get exactly one remote, and none be left."""
    def wait(check):
        eventually(lambda: tend() or all(map(check, objects)))
    for obj in reversed(objects):
        cluster.create(obj)
    wait(lambda obj: is_active(cluster, obj))
    assert sorted(plane.of(cluster.get(obj))["id"] for obj in objects) == sorted(plane.resources)
    eventually(lambda: tend() or cluster.patch(objects[0], {"spec": {"compartmentId": "moved", "description": "new"}}),
               ignoring=(Exception,))
    remote = plane.of(cluster.get(objects[0]))
    wait(lambda obj: (remote["compartmentId"], remote["description"]) == ("moved", "new") and is_active(cluster, obj))
    for obj in objects:
        eventually(lambda: tend() or not cluster.delete(obj), ignoring=(Exception,))
    wait(lambda obj: not cluster.get(obj) and not plane.live())
    assert len(plane.resources) == len(objects)


def test_the_samples_converge_in_reverse_and_leave_nothing(cluster, plane, setup, objects):
    setup.serve("--resync=0", "--backoff=20ms")
    live_through(cluster, plane, objects)


def test_an_active_parent_wakes_its_children(cluster, plane, setup, objects):
    plane.settle_seconds = 0
    server = setup.serve("--resync=0", "--backoff=1h")
    service = cluster.create(objects[1])
    eventually(lambda: server.total("grapnel_hook_results_total", phase="reconcile") >= 1)  # and now waits an hour
    mesh = cluster.create(objects[0])
    eventually(lambda: setup.reconcile(mesh, status=None) and is_active(cluster, mesh))
    eventually(lambda: "virtualServiceId" in cluster.get(service)["status"])


def test_every_fault_at_every_call_with_two_processes(cluster, plane, setup, objects):
    """Each distinct call meets each fault in turn before it is let through."""
    pending = {}

    def fault(request):
        call = request.method, request.path
        return next(pending.setdefault(call, iter(sample(oci.FAULTS, 3) + ["lost reply"])), None)
    plane.fault = fault
    flags = "--backoff=5ms", "--request-timeout=1s", "--resync=500ms", "--workers=8"
    setup.serve(*flags)
    setup.start(*flags, replica=True)
    live_through(cluster, plane, objects)


@pytest.mark.parametrize("fatal_step", sample(range(1, 25), 4))
def test_killed_after_any_step(cluster, plane, setup, objects, proxy, fatal_step):
    """A step is a write to either side. The reply to the fatal one never arrives."""
    steps, flags = itertools.count(1), ("--backoff=10ms", "--resync=100ms", "--workers=1")

    def kill_after(request, forward):
        if request.is_write and next(steps) == fatal_step:
            forward()
            first.stop()
            return RESET
    proxy.fault = kill_after
    plane.fault = lambda request: "reset" if kill_after(request, lambda: plane.serve(request)) else None
    first = setup.start(*flags)

    def restart():
        if first.popen.poll() is not None and len(setup.servers) == 1:
            setup.start(*flags)
    live_through(cluster, plane, objects[:2], restart)
    assert len(setup.servers) == 2


def test_a_settled_object_costs_one_get_for_each_sweep(cluster, plane, setup, objects, proxy):
    mesh = cluster.create(objects[0])
    eventually(lambda: setup.reconcile(mesh) and is_active(cluster, mesh))
    plane.requests.clear()
    proxy.requests.clear()
    server = setup.serve("--resync=200ms")
    eventually(lambda: len(plane.requests) >= 4)
    gets = len(plane.requests)
    assert gets <= len(proxy.seen("GET", "meshes?")) and server.total("grapnel_sweeps_total", result="error") == 0
    assert {r.method for r in plane.requests + proxy.requests} == {"GET"}


def test_a_failing_object_keeps_to_its_backoff(cluster, plane, setup, objects):
    mesh, times = cluster.create(objects[0]), []
    setup.reconcile(mesh)
    plane.fault = lambda _: times.append(time.monotonic()) or "500"
    setup.register()
    setup.start("--backoff=100ms", "--resync=50ms")
    eventually(lambda: len(times) >= 5)
    assert all(later - earlier >= 0.099 * 2**i for i, (earlier, later) in enumerate(itertools.pairwise(times[:5])))
