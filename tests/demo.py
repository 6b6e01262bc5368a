"""Shows grapnel at work against real API servers on loopback."""
import argparse
import contextlib
import json
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from harness import crds
from harness.base import ROOT, eventually, load_yaml
from harness.capi import ClusterAPI
from harness.cluster import Cluster
from harness.etcd import Etcd
from harness.grapnel import Install, handler, on, rule


def examples(*names):
    return [load_yaml((ROOT / f"deploy/examples/{name}.yaml").read_text())[0] for name in names]


CONFIG = [
    rule("team", on("pods", operations=["CREATE"]), {"labels": {"example.com/team": "platform"}}),
    *examples("no-latest-tag", "namespace-network-policy"),
    handler("npn"),
    handler("etcd", reconcile=True),
]


def heading(text):
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}")


def show(cluster, *words, obj=None, note="", denied=False):
    done = cluster.kubectl(*words, stdin=obj and json.dumps(obj), check=False)
    print(f"  $ kubectl {' '.join(words)}" + (f"   # {note}" if note else ""))
    for line in (done.stdout + done.stderr).splitlines():
        print(f"  {line}")
    assert (done.returncode != 0) == denied
    return done.stdout


def pod_scene(cluster):
    heading("A Pod gains a label")
    show(cluster, "run", "web", "--image=web:1")
    assert "example.com/team=platform" in show(cluster, "get", "pod", "web", "--show-labels")


def rule_scene(cluster):
    heading("A rule denies an unpinned image")
    show(cluster, "run", "risky", "--image=web:latest", denied=True)
    heading("A new Namespace gets a NetworkPolicy")
    show(cluster, "create", "namespace", "shop")
    eventually(lambda: cluster.list("networking.k8s.io/v1", "NetworkPolicy", "shop"))
    show(cluster, "get", "networkpolicies", "-n", "shop")


def npn_scene(capi, workload):
    capi.add_oci_cluster("reef")
    capi.set_kubeconfig("reef", workload.kubeconfig(workload.token))
    machine = capi.oci_machine("reef-w1", "reef", instanceId="ocid1.instance.oc1.iad.anuwcsample01")

    heading("An OCIMachine with a malformed value is denied")
    machine["metadata"]["annotations"] = {"grapnel/npn-max-pod-count": "lots"}
    show(capi.cluster, "create", "-f", "-", obj=machine, note="grapnel/npn-max-pod-count: lots", denied=True)

    heading("A good one becomes ready, and its NativePodNetwork appears in the workload cluster")
    machine["metadata"]["annotations"] = {"grapnel/npn-max-pod-count": "62"}
    show(capi.cluster, "create", "-f", "-", obj=machine, note="grapnel/npn-max-pod-count: 62")
    show(capi.cluster, "patch", "ocimachine", "reef-w1", "--subresource=status", "--type=merge",
         '--patch={"status":{"ready":true}}')
    eventually(lambda: workload.list("oci.oraclecloud.com/v1beta1", "NativePodNetwork"))
    show(workload, "get", "nativepodnetworks", "-o", "custom-columns=NAME:.metadata.name,PODS:.spec.maxPodCount",
         note="in the workload cluster")


def etcd_scene(capi):
    heading("An EtcdadmCluster is applied, and its first Machine appears")
    etcd = Etcd(capi, "atoll")
    show(capi.cluster, "apply", "-f", "-", obj=etcd.manifest(3), note="replicas: 3")
    eventually(lambda: any(name.startswith("atoll-etcd") for name in etcd.machines()))
    show(capi.cluster, "get", "machines,etcdadmconfigs,dockermachines", "-l", "cluster.x-k8s.io/etcd-cluster",
         "-o", "name")


def play(stack, folder):
    print("Starting a management and a workload cluster (etcd and kube-apiserver) on 127.0.0.1 ...")
    management = Cluster(folder / "management")
    stack.callback(management.stop)
    workload = Cluster(folder / "workload")
    stack.callback(workload.stop)
    management.wait().install_crds(crds.management("v1beta1"))
    workload.wait().install_crds([crds.native_pod_network()])

    setup = Install(management, folder, CONFIG)
    server = setup.start()
    stack.callback(server.stop)
    management.kubectl("apply", "-f", "-", stdin=setup.manifests)
    management.wait_for_registrations()
    print(f"grapnel serves {server.url}, registered from its own `manifests` output.")

    pod_scene(management)
    rule_scene(management)
    capi = ClusterAPI(management, "v1beta1", "default")
    npn_scene(capi, workload)
    etcd_scene(capi)
    return (f"\nexport KUBECONFIG={management.admin_kubeconfig}\n"
            f"export PATH=$PATH:{Path(shutil.which('kubectl')).parent}\n"
            f"# workload cluster: {workload.admin_kubeconfig}\n"
            f"# configuration (reloads when saved): {setup.config}\n# log: {server.log_path}")


def main():
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave it running until Ctrl-C, and print its KUBECONFIG")
    keep = parser.parse_args().keep
    sys.stdout.reconfigure(line_buffering=True)
    for stopping in signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(stopping, lambda number, _: sys.exit(128 + number))
    with contextlib.ExitStack() as stack:
        how_to_use = play(stack, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="grapnel-demo-"))))
        if keep:
            print(f"{how_to_use}\n\nUse it from another terminal. Ctrl-C here stops it and cleans up.")
            signal.pause()


if __name__ == "__main__":
    main()
