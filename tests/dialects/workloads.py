"""Jobs and other projects' groups as manifests. Each pod takes a whole node."""

from gangline.testing import node, pod

COSCHEDULING = "scheduling.x-k8s.io/v1alpha1"
VOLCANO = "scheduling.volcano.sh/v1beta1"


def manifest(api_version, kind, name, annotations=None, **spec):
    metadata = {"name": name, "namespace": "default", "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def notes(**settings):
    return {f"gangline.dev/{key.replace('_', '-')}": value for key, value in settings.items()}


def nodes(count, rack="a"):
    return [node(f"{rack}{index}", labels={"rack": rack}) for index in range(count)]


def template(**options):
    member = pod("", gpus=8, **options)
    return {"metadata": {"labels": member["metadata"]["labels"]}, "spec": member["spec"]}


def job(name, size, annotations=None, pods=None, **spec):
    """Indexed, unless `spec` says otherwise. `pods` has options for the template."""
    shape = {"completionMode": "Indexed", "parallelism": size, "completions": size}
    shape["template"] = template(restartPolicy="Never", **(pods or {}))
    return manifest("batch/v1", "Job", name, annotations, **shape | spec)


def owned_by(owner, name, **options):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    member = pod(name, gpus=8, **options)
    member["metadata"]["ownerReferences"] = [reference]
    return member


def foreign_group(dialect, name, minimum, **spec):
    return manifest(dialect, "PodGroup", name, minMember=minimum, **spec)


def foreign_pods(dialect, group, count, task="", **options):
    members = [pod(f"{task or group}-{index}", gpus=8, **options) for index in range(count)]
    for metadata in (each["metadata"] for each in members):
        if dialect == COSCHEDULING:
            metadata["labels"]["scheduling.x-k8s.io/pod-group"] = group
        else:
            metadata["annotations"] = {
                "scheduling.k8s.io/group-name": group,
                "volcano.sh/task-spec": task,
            }
    return members


def group_reports(driver):
    """What the status of each group would be written from."""
    groups = driver.scheduler.view.groups
    roots = sorted({groups.lineage(each.key).root for each in groups.all()})
    return [each for root in roots for each in driver.scheduler.view.status(root).groups]
