"""Random cases for volumes. Each has a CSI driver and a storage class of its own name."""

from e2e.differential.case import PROBE

_STORAGE = "storage.k8s.io/v1"
_ZONE = "topology.kubernetes.io/zone"
_OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
_REGION = "topology.kubernetes.io/region"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_ONCE, _MANY, _ONE_POD = "ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"


def bound_volumes(case):
    zone_key = case.pick(_ZONE, _ZONE, _OLD_ZONE)
    case.add_node(labels=case.maybe(0.8, **{zone_key: "a", _REGION: "r", "disk": "a"}))
    claims = [f"data-{number}" for number in case.repeat(1, 2)]
    for claim in claims:
        zones = {case.pick(_ZONE, _OLD_ZONE): case.pick("a", "a", "b", "a__b", "b__c")}
        labels = case.maybe(0.4, **zones, **{_REGION: case.pick("r", "r", "s")})
        _add_bound(case, claim, labels=labels, **case.maybe(0.5, nodeAffinity=_reach(case)))
    case.add_probe(volumes=_mounts(claims))


def claim_states(case):
    case.add_node()
    state = case.pick(
        *("bound", "bound", "bound", "missing", "immediate", "classless", "unknown class"),
        *("deleted", "lost", "volume gone", "half bound", "waiting", "waiting, deleted"),
    )
    _add_class(case, "WaitForFirstConsumer" if state.startswith("waiting") else "Immediate")
    volume = f"{case.name}-data"
    if state in ("bound", "deleted", "lost"):
        _add_volume(case, "data", claim="data")
        phase = "Lost" if state == "lost" else "Bound"
        _add_claim(case, "data", phase=phase, volumeName=volume, deleted=state == "deleted")
    elif state == "volume gone":
        _add_claim(case, "data", phase="Bound", volumeName=volume)
    elif state == "half bound":
        _add_volume(case, "data")
        _add_claim(case, "data", volumeName=volume)
    elif state != "missing":
        named = {"classless": "", "unknown class": "unknown"}.get(state, case.name)
        _add_claim(case, "data", storageClassName=named, deleted=state.endswith("deleted"))
    case.add_probe(volumes=_mounts(["data"]))


def static_volumes(case):
    case.add_node(labels={"disk": "a"})
    _add_class(case, provisioner=_NO_PROVISIONER)
    claims = [f"data-{number}" for number in range(case.pick(1, 1, 2))]
    for number in case.repeat(1, 4):
        _add_volume(
            case,
            f"spare-{number}",
            size=case.pick(1, 2, 3, 3),
            labels=case.maybe(0.6, speed="fast"),
            accessModes=case.pick([_ONCE], [_ONCE, _MANY], [_ONCE, _MANY], [_MANY]),
            **case.maybe(0.6, nodeAffinity=_reach(case)),
            **case.maybe(0.08, volumeMode="Block", storageClassName="other", deleted=True),
            **case.maybe(0.08, phase="Released", volumeAttributesClassName="gold"),
            **case.maybe(0.15, claim=case.pick("data-0", "another")),
        )
    for claim in claims:
        _add_claim(
            case,
            claim,
            size=case.pick(1, 2, 3),
            **case.maybe(0.2, accessModes=[_MANY], selector={"matchLabels": {"speed": "fast"}}),
            **case.maybe(0.05, volumeMode="Block"),
        )
    case.add_probe(volumes=_mounts(claims))


def provisioning(case):
    target, other = case.add_node(labels=case.maybe(0.9, disk="a")), case.add_node()
    topologies = [
        {"matchLabelExpressions": [{"key": "disk", "values": values}]}
        for values in case.some([["a"], ["b"], ["b", "c"], ["a", "c"]], 1, 2)
    ]
    _add_class(
        case,
        **case.maybe(0.15, provisioner=_NO_PROVISIONER),
        **case.maybe(0.7, allowedTopologies=topologies),
    )
    if case.chance(0.3):
        _add_volume(case, "spare", nodeAffinity=_reach(case))
    claims = [f"data-{number}" for number in case.repeat(1, 2)]
    for claim in claims:
        selected = {"volume.kubernetes.io/selected-node": case.pick(target, other)}
        _add_claim(case, claim, **case.maybe(0.2, annotations=selected))
    case.add_probe(volumes=_mounts(claims))


def storage_capacity(case):
    case.add_node(labels={"disk": "a"})
    _add_class(case)
    if case.chance(0.9):
        _add(case, _STORAGE, "CSIDriver", case.name, spec={"storageCapacity": case.chance(0.9)})
    for number in case.repeat(0, 3):
        where = case.pick({}, *({"matchLabels": {"disk": disk}} for disk in "aab"))
        _add(
            case,
            _STORAGE,
            "CSIStorageCapacity",
            f"pool-{number}",
            metadata={"namespace": case.name},
            storageClassName=case.pick(*[case.name] * 5, "other"),
            **case.maybe(0.9, nodeTopology=where, capacity=f"{case.pick(0, 2, 3, 4)}Gi"),
            **case.maybe(0.3, maximumVolumeSize=f"{case.pick(1, 2, 4)}Gi"),
        )
    _add_claim(case, "data", size=case.pick(1, 2, 3))
    case.add_probe(volumes=_mounts(["data"]))


def ephemeral_volumes(case):
    case.add_node(labels={"disk": "a"})
    _add_class(case)
    template = {"volumeClaimTemplate": {"spec": _claim_spec(case, 1)}}
    case.add_probe(volumes=[{"name": "scratch", "ephemeral": template}])
    # Without a uid, the owner gets that of the probe.
    owner = {"apiVersion": "v1", "kind": "Pod", "name": PROBE, "controller": True}
    owners = case.pick(*[[owner]] * 5, [], [owner | {"uid": "an-earlier-pod"}])
    if case.chance(0.5):
        _add_bound(case, f"{PROBE}-scratch", owners=owners, nodeAffinity=_reach(case))
    elif case.chance(0.8):
        _add_claim(case, f"{PROBE}-scratch", owners=owners)


def single_pod_volumes(case):
    case.add_node()
    case.add_node()
    for claim in ("ours", "theirs"):
        _add_bound(case, claim, accessModes=[case.pick(_ONE_POD, _ONE_POD, _ONE_POD, _ONCE)])
    namespace = case.add_namespace(f"{case.name}-other") if case.chance(0.15) else None
    used = _mounts([case.pick("ours", "ours", "ours", "theirs")])
    case.add_running(case.pick(*case.nodes), namespace, volumes=used)
    case.add_probe(volumes=_mounts(["ours"]))


def attach_limits(case):
    target = case.add_node()
    _add_class(case)
    driver = {"name": case.name, "nodeID": target}
    driver |= case.maybe(0.9, allocatable={"count": case.pick(0, 1, 2, 2, 3)})
    if case.chance(0.9):
        _add(case, _STORAGE, "CSINode", target, spec={"drivers": [driver]})
    claims = [f"data-{number}" for number in range(4)]
    for claim in claims:
        if case.chance(0.25):
            _add_claim(case, claim)
            continue
        attacher = "other.example.com" if case.chance(0.15) else case.name
        _add_bound(case, claim, csi={"driver": attacher, "volumeHandle": f"{case.name}-{claim}"})
        if case.chance(0.25):
            source = {"persistentVolumeName": f"{case.name}-{claim}"}
            spec = {"attacher": attacher, "nodeName": target, "source": source}
            _add(case, _STORAGE, "VolumeAttachment", f"{case.name}-{claim}", spec=spec)
    for _ in case.repeat(0, 2):
        case.add_running(target, volumes=_mounts(case.some(claims, 1, 2)))
    case.add_probe(volumes=_mounts(case.some(claims, 1, 2)))


def _mounts(claims):
    return [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]


def _reach(case):
    disk = {"key": "disk", "operator": case.pick("In", "In", "NotIn")}
    terms = [{"matchExpressions": [disk | {"values": [case.pick(*"aab")]}]}]
    return {"required": {"nodeSelectorTerms": terms}}


def _add(case, version, kind, name, metadata=None, phase=None, deleted=False, **body):
    manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})}}
    case.add(manifest | body, status=phase and {"phase": phase}, deleted=deleted)


def _add_class(case, mode="WaitForFirstConsumer", **fields):
    fields = {"provisioner": case.name, "volumeBindingMode": mode, **fields}
    _add(case, _STORAGE, "StorageClass", case.name, **fields)


def _add_volume(case, stem, size=1, claim=None, labels=None, phase=None, deleted=False, **spec):
    name = f"{case.name}-{stem}"
    defaults = {
        "capacity": {"storage": f"{size}Gi"},
        "accessModes": [_ONCE],
        "storageClassName": case.name,
        "csi": {"driver": case.name, "volumeHandle": name},
        "claimRef": claim and {"namespace": case.name, "name": claim},
    }
    phase = phase or "Available"
    metadata = {"labels": labels}
    _add(case, "v1", "PersistentVolume", name, metadata, phase, deleted, spec=defaults | spec)


def _claim_spec(case, size):
    resources = {"requests": {"storage": f"{size}Gi"}}
    return {"accessModes": [_ONCE], "storageClassName": case.name, "resources": resources}


def _add_claim(case, name, size=1, phase=None, deleted=False, annotations=None, owners=(), **spec):
    if phase:
        annotations = {"pv.kubernetes.io/bind-completed": "yes"}
    metadata = {"namespace": case.name, "annotations": annotations, "ownerReferences": list(owners)}
    spec = _claim_spec(case, size) | spec
    _add(case, "v1", "PersistentVolumeClaim", name, metadata, phase, deleted, spec=spec)


def _add_bound(case, claim, owners=(), **volume):
    _add_volume(case, claim, claim=claim, phase="Bound", **volume)
    spec = {"volumeName": f"{case.name}-{claim}", "accessModes": volume.get("accessModes", [_ONCE])}
    _add_claim(case, claim, phase="Bound", owners=owners, **spec)
