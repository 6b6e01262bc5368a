"""What Velero and `clusterctl move` do to objects."""
import copy

MOVING = "clusterctl.cluster.x-k8s.io/delete-for-move"


def lose(cluster, *objects):
    """Backs objects up, and removes them with no clean-up, as the loss of a cluster does."""
    saved = [cluster.get(obj) for obj in objects]
    for obj in saved:
        cluster.set_metadata(obj, finalizers=None)
        cluster.delete(obj)
        assert not cluster.get(obj)
    return saved


def restore(cluster, saved, *keep, **metadata):
    """Creates a saved object with a new uid and no status. Its owners go too, unless `keep` names them."""
    kept = "name", "namespace", "labels", "annotations", "finalizers", *keep
    obj = copy.deepcopy({key: value for key, value in saved.items() if key != "status"})
    obj["metadata"] = {**{key: value for key, value in obj["metadata"].items() if key in kept}, **metadata}
    return cluster.create(obj)


def delete_for_move(cluster, obj):
    cluster.set_metadata(obj, annotations={MOVING: ""})
    cluster.set_metadata(obj, finalizers=[])
    cluster.delete(obj)
