import contextlib
import shutil

import pytest

from harness import crds
from harness.capi import ClusterAPI
from harness.cluster import Cluster
from harness.grapnel import Install, Server, write_config
from harness.proxy import Proxy

VERSIONS = "v1beta1", "v1beta2"


@pytest.fixture(scope="session")
def clusters(tmp_path_factory):
    """Two API servers, one for each version of Cluster API. Each is the other's workload cluster."""
    with contextlib.ExitStack() as stack:
        started = {}
        for version in VERSIONS:
            started[version] = Cluster(tmp_path_factory.mktemp(version))
            stack.callback(started[version].stop)
        for version, cluster in started.items():
            cluster.crds = crds.management(version)
            cluster.wait().install_crds(cluster.crds)
        yield started


@pytest.fixture(scope="session")
def full_cluster(tmp_path_factory):
    """As users run it: the default admission plugins and no others, and the controller manager."""
    with contextlib.ExitStack() as stack:
        started = Cluster(tmp_path_factory.mktemp("full"), flags=())
        stack.callback(started.stop)
        started.crds = crds.load("cluster-api-v1beta1") + crds.examples() + [
            crds.crd("shop.example.com", "v1", "Widget")]
        started.wait().install_crds(started.crds)
        started.start_controllers()
        yield started


def remove_etcd_logs(folder):
    """Each member reserves 128 MB for its write-ahead log, and pytest keeps the folders of three runs."""
    for log in list(folder.glob("**/member/wal")):
        shutil.rmtree(log)


@pytest.fixture
def cleanup(tmp_path):
    with contextlib.ExitStack() as stack:
        stack.callback(remove_etcd_logs, tmp_path)
        yield stack


@pytest.fixture
def capi_version():
    """Tests that depend on it override this with both."""
    return "v1beta1"


def purge(cluster):
    """grapnel sweeps all namespaces, so one test's objects must not be there for the next."""
    for crd in cluster.crds:
        spec = crd["spec"]
        version = next(v["name"] for v in spec["versions"] if v["storage"])
        cluster.purge(f"{spec['group']}/{version}", spec["names"]["kind"])
    cluster.purge("v1", "Node")


@pytest.fixture
def cluster(request, capi_version, cleanup):
    """Tests of handlers play the controllers' parts themselves. Tests of rules are marked to get the real ones."""
    if request.node.get_closest_marker("controllers"):
        chosen = request.getfixturevalue("full_cluster")
    else:
        chosen = request.getfixturevalue("clusters")[capi_version]
    cleanup.callback(purge, chosen)
    return chosen


@pytest.fixture
def workload(clusters, cluster, cleanup):
    other = next(c for c in clusters.values() if c is not cluster)
    cleanup.callback(purge, other)
    return other


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()


@pytest.fixture
def capi(cluster, capi_version, namespace):
    return ClusterAPI(cluster, capi_version, namespace)


@pytest.fixture
def proxy(cluster, cleanup):
    return cleanup.enter_context(contextlib.closing(Proxy(cluster)))


@pytest.fixture
def workload_proxy(workload, cleanup):
    return cleanup.enter_context(contextlib.closing(Proxy(workload)))


@pytest.fixture
def install(cluster, tmp_path, cleanup):
    def make(*documents, via=None, flags=(), prefix=""):
        made = Install(cluster, tmp_path, documents, *flags, api_url=via and via.url, prefix=prefix)
        return cleanup.enter_context(contextlib.closing(made))
    return make


@pytest.fixture
def config(tmp_path):
    return lambda *documents: write_config(tmp_path / "config.yaml", documents)


@pytest.fixture
def serve(tmp_path, cleanup):
    """A server with no cluster."""
    def start(config, *flags, **options):
        server = Server(tmp_path, config, *flags, **options)
        cleanup.callback(server.finish)
        return server
    return start
