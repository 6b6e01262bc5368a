"""Whether a sweep's memory grows with the cluster."""
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

from harness import crds
from harness.base import BINARY, Process
from harness.cluster import Cluster, new, owner
from harness.grapnel import Install, handler

from .measure import memory_mb

CNR = "node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource"


def sweep(setup):
    """Its peak resident memory, and how long it took."""
    started, peak = time.monotonic(), 0
    process = Process([BINARY, "sweep", "-c", setup.config, "--kubeconfig", setup.kubeconfig],
                      setup.folder / "sweep.log")
    while process.popen.poll() is None:
        with contextlib.suppress(OSError, TypeError):  # it has just ended
            peak = memory_mb(process.pid, "VmHWM")
        time.sleep(0.02)
    assert process.popen.returncode == 0, process.log[-2000:]
    return peak, time.monotonic() - started


def many_nodes(bench):
    cluster = bench.own(Cluster(bench.folder / "cluster")).wait()
    cluster.install_crds(crds.load("katalyst"))
    setup = Install(cluster, bench.folder, [handler("cnr", reconcile=True)])
    nodes, results = {}, []
    for count in 500, 5000:
        with ThreadPoolExecutor(4) as pool:
            made = pool.map(cluster.create, [new("v1", "Node", f"n{i}", labels={"rack": f"r{i}"})
                                             for i in range(len(nodes), count)])
        nodes.update({node["metadata"]["name"]: node for node in made})
        results.append(sweep(setup))
        assert {c["metadata"]["name"]: (c["metadata"]["labels"], c["metadata"]["ownerReferences"])
                for c in cluster.list(*CNR)} == {
            name: (node["metadata"]["labels"], [owner(node, True)]) for name, node in nodes.items()}
    (small, _), (large, seconds) = results
    bench.report.target("sweep of 5,000 Nodes: peak MB above one of 500", large - small, 2,
                        f"{large:.1f} MB against {small:.1f}, in {seconds:.0f} s")
