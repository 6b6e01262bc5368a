import contextlib
import functools
import os
import shutil

import pytest

from harness import crds
from harness.capi import ClusterAPI
from harness.cluster import Cluster
from harness.grapnel import Install, Server, write_config
from harness.proxy import Proxy

VERSIONS = "v1beta1", "v1beta2"

# These compute against real deadlines: a review's, and the minute that a restarted API server gives itself.
# They are one group, and all others give way to it.
URGENT = "test_faults", "test_limits"

# In these, grapnel and the test both poll while etcd members come up. The longer they wait for the CPU, the more of it
# they take, so they come before the rest.
POLLING = "test_etcd_restore", "test_etcd_members"

# One of these groups that started late would still be running when all else is done.
LONGEST_FIRST = [*POLLING, "controllers-0", "controllers-1", "test_changes", "test_etcd", "test_install",
                 "test_throttling", "test_monitoring", "test_server", "test_transports", "test_policy_suites"]

FIRST_NICENESS = os.nice(0)

# Most of the suite's CPU goes to programs written in Go, which collect garbage and hand work between threads.
os.environ.setdefault("GOGC", "400")
os.environ.setdefault("GOMAXPROCS", "1")


def groups_of(items):
    """A file is a group. Tests that need the controller manager make two, so that only two workers start one."""
    with_controllers = {}  # the number of each file that has such tests
    for item in items:
        file = item.path.stem
        if item.get_closest_marker("controllers"):
            yield f"controllers-{with_controllers.setdefault(file, len(with_controllers)) % 2}"
        elif file in URGENT:
            yield "urgent"
        else:
            yield file


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in a hook of the same name
def pytest_collection_modifyitems(items):
    """A worker takes one group at a time, in the order of their first tests."""
    groups = dict(zip(items, groups_of(items)))
    for item, group in groups.items():
        item.add_marker(pytest.mark.xdist_group(group))

    ranks = {group: rank for rank, group in enumerate(["urgent", *LONGEST_FIRST])}
    items.sort(key=lambda item: ranks.get(groups[item], len(ranks)))


def lower_priority(niceness):
    """Of this worker and all that it starts from now on. There is no way back, which is why URGENT comes first."""
    os.nice(max(FIRST_NICENESS + niceness - os.nice(0), 0))


def pytest_runtest_setup(item):
    if item.path.stem in POLLING:
        lower_priority(2)
    elif item.path.stem not in URGENT:
        lower_priority(8)


@pytest.fixture(scope="session")
def cluster_for(tmp_path_factory):
    """An API server for each version of Cluster API, started on first use. Each is the other's workload cluster."""
    with contextlib.ExitStack() as stack:
        @functools.cache
        def start(version):
            started = Cluster(tmp_path_factory.mktemp(version))
            stack.callback(started.stop)
            started.crds = crds.management(version)
            started.wait().install_crds(started.crds)
            return started
        yield start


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
    for crd in cluster.having_objects(cluster.crds):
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
        chosen = request.getfixturevalue("cluster_for")(capi_version)
    cleanup.callback(purge, chosen)
    return chosen


@pytest.fixture
def workload(cluster_for, capi_version, cleanup):
    other = cluster_for(next(version for version in VERSIONS if version != capi_version))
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
