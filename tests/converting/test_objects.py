"""What groups, pods and Jobs become."""

import pytest
import yaml

from gangline.errors import InputError

OWN = "gangline.dev/v1"
V35, V36, V37, ALPHA37 = (
    f"scheduling.k8s.io/{name}" for name in ("v1alpha1", "v1alpha2", "v1beta1", "v1alpha3")
)
VOLCANO, COSCHEDULING = "scheduling.volcano.sh/v1beta1", "scheduling.x-k8s.io/v1alpha1"
GANG = "schedulingPolicy: {gang: {minCount: 2}}"
TREE = "schedulingPolicy: {gang: {minGroupCount: 2}}"
REF = "podGroupTemplateRef: {workload: {workloadName: w, podGroupTemplateName: t}}"
RACK = "schedulingConstraints: {topology: [{key: rack}]}"
LINK = "schedulingGroup: {podGroupName: g}"
LABEL = "labels: {gangline.dev/pod-group: g}"
SHARED = "resourceClaims: [{name: e, resourceClaimTemplateName: nic}]"
BY_NAME = "resourceClaims: [{name: e, resourceClaimName: g-e}]"
INDEXED = "completionMode: Indexed, completions: 4"
LONG = "g" * 64


def flow(*parts):
    return f"{{{', '.join(filter(None, parts))}}}"


def data(*parts):
    return yaml.safe_load(flow(*parts))


def make(version, kind, spec, name="g", metadata=""):
    metadata = flow(f"name: {name}", metadata)
    return f"apiVersion: {version}\nkind: {kind}\nmetadata: {metadata}\nspec: {flow(spec)}"


def group(version, *spec, **options):
    return make(version, "PodGroup", ", ".join(filter(None, spec)), **options)


def pod(spec="", metadata="", name="p"):
    return make("v1", "Pod", f"schedulerName: gangline, containers: [], {spec}", name, metadata)


def template(spec="", metadata=""):
    spec = flow("schedulerName: gangline, containers: []", spec)
    return flow(metadata and f"metadata: {flow(metadata)}", f"spec: {spec}")


def job(spec="", pod_spec="", **annotations):
    marks = {f"gangline.dev/{key.replace('_', '-')}": text for key, text in annotations.items()}
    spec = f"parallelism: 4, template: {template(pod_spec)}, {spec}"
    return make("batch/v1", "Job", spec, "j", f"annotations: {marks}" if marks else "")


def old_workload(*entries, name="w"):
    entries = [f"{{name: {entry}, policy: {{gang: {{minCount: 2}}}}}}" for entry in entries]
    return make(V35, "Workload", f"podGroups: [{', '.join(entries)}]", name)


def old_pod(entry, key="", workload="w", name="p"):
    reference = flow(f"name: {workload}, podGroup: {entry}", key and f"podGroupReplicaKey: {key}")
    return pod(f"workloadRef: {reference}", name=name)


def levels(*entries):
    return f"schedulingConstraints: {{topology: [{', '.join(map(flow, entries))}]}}"


def assert_warned(result, warning):
    assert warning in result.warnings if warning else not result.warnings


@pytest.mark.parametrize(
    ("version", "rules", "target", "expected", "warning"),
    [
        (V36, "disruptionMode: PodGroup", "1.37", "disruptionMode: {all: {}}", ""),
        (V37, "disruptionMode: {single: {}}", "1.36", "disruptionMode: Pod", ""),
        (ALPHA37, "disruptionMode: {all: {}}", "gangline", "disruptionMode: PodGroup", ""),
        (V36, REF, "1.37", "workloadRef: {workloadName: w, templateName: t}", ""),
        (V37, "workloadRef: {workloadName: w, templateName: t}", "gangline", REF, ""),
        (OWN, REF, "1.36", REF, "refuses the group until"),
        (V36, "podGroupTemplateRef: null", "1.37", "", ""),
        (V37, "preemptionPolicy: Never", "1.36", "", "may evict"),
        (V37, "preemptionPolicy: PreemptLowerPriority", "1.36", "", ""),
        (OWN, levels("key: rack, mode: Required"), "1.37", RACK, ""),
        (OWN, levels("key: zone", "key: rack"), "1.36", RACK, "required level zone is dropped"),
        (OWN, levels("key: rack", "key: host, mode: Preferred"), "1.37", RACK, "one host"),
        (OWN, levels("key: rack, mode: Preferred"), "1.37", "", "one rack"),
        (OWN, "priority: 5", "1.37", "priority: 5", "from priorityClassName"),
        (OWN, "parentCompositePodGroupName: c", "1.36", "", "without its siblings"),
        (V36, "minCont: 1", "gangline", "minCont: 1", "not a known field"),
    ],
)
def test_the_rules_of_a_group(convert, version, rules, target, expected, warning):
    result = convert(target, group(version, GANG, rules))
    [converted] = result.objects
    assert converted["apiVersion"] == {"1.36": V36, "1.37": V37, "gangline": OWN}[target]
    assert converted["spec"] == data(GANG, expected)
    assert_warned(result, warning)


@pytest.mark.parametrize(
    ("version", "spec", "expected", "warning"),
    [
        (COSCHEDULING, "minMember: 2", GANG, ""),
        (COSCHEDULING, "minMember: 2, minResources: {cpu: 1}", GANG, "minResources: is dropped"),
        (VOLCANO, "", "schedulingPolicy: {basic: {}}", ""),
        (VOLCANO, "minMember: 2, priorityClassName: a", f"{GANG}, priorityClassName: a", ""),
        (VOLCANO, "minMember: 2, minTaskMember: {ps: 1}", GANG, "minTaskMember: is dropped"),
        (VOLCANO, "minMember: 2, networkTopology: {mode: hard}", GANG, "networkTopology: is"),
        (VOLCANO, "minMember: 2, novel: 1", GANG, "novel: is dropped"),
    ],
)
def test_another_schedulers_group(convert, version, spec, expected, warning):
    result = convert("gangline", group(version, spec))
    assert result.objects[0]["spec"] == data(expected)
    assert_warned(result, warning)


def test_a_dumped_group_loses_what_its_server_wrote(convert):
    owner = f"ownerReferences: [{{apiVersion: {V36}, kind: Workload}}]"
    metadata = f"uid: u, finalizers: [scheduling.k8s.io/podgroup-protection], {owner}"
    result = convert("gangline", group(V36, GANG, metadata=metadata) + "\nstatus: {a: b}")
    assert result.objects == [yaml.safe_load(group(OWN, GANG))]


def test_a_native_group_gets_a_copy_of_its_template(convert):
    workload = make(OWN, "Workload", f"podGroupTemplates: [{{name: t, {GANG}, {RACK}}}]", "w")
    result = convert("1.36", group(OWN, REF), workload)
    assert result.objects[0]["spec"] == data(REF, GANG, RACK)


@pytest.mark.parametrize(
    ("documents", "groups", "links"),
    [
        ([old_workload("a", "b")], "w-a w-b", ""),
        ([old_workload("a", "b"), old_pod("a"), old_pod("a", name="q")], "w-a", "w-a w-a"),
        ([old_pod("a", "x"), old_pod("a", "z", name="q"), old_workload("a")], "w-a-x w-a-z", None),
        ([old_pod("a", "x")], "", "w-a-x"),
    ],
)
def test_a_group_per_entry_and_replica_key(convert, documents, groups, links):
    result = convert("1.36", *documents)
    assert list(result.named("PodGroup")) == groups.split()
    found = [each["spec"]["schedulingGroup"] for each in result.named("Pod").values()]
    assert [link["podGroupName"] for link in found] == (groups if links is None else links).split()
    assert_warned(result, "" if groups else "no PodGroup 'w-a-x' is made")


def test_replicas_whose_names_would_clash_stay_apart(convert):
    pods = old_pod("a", "b"), old_pod("a-b", name="q")
    assert len(convert("1.37", old_workload("a", "a-b"), *pods).named("PodGroup")) == 2


def test_a_tree_gets_the_workload_that_1_37_requires(convert):
    children = [group(OWN, GANG, "parentCompositePodGroupName: c", name=name) for name in "ab"]
    documents = make(OWN, "CompositePodGroup", TREE, "c"), *children
    result = convert("1.37", *documents)
    root = data("name: c", TREE, f"podGroupTemplates: [{{name: a, {GANG}}}]")
    assert result.named("Workload")["c"]["spec"] == {"compositePodGroupTemplates": [root]}
    assert result.named("CompositePodGroup")["c"]["apiVersion"] == ALPHA37
    reference = result.named("PodGroup")["b"]["spec"]["workloadRef"]
    assert reference == {"workloadName": "c", "templateName": "a"}
    flat = convert("1.36", *documents)
    assert [each["kind"] for each in flat.objects] == ["PodGroup", "PodGroup"]
    assert_warned(flat, "CompositePodGroup c: kind: is dropped")


@pytest.mark.parametrize(
    ("given", "target", "expected"),
    [
        (pod(LINK), "gangline", pod("", LABEL)),
        (pod("", LABEL), "1.36", pod(LINK)),
        (pod("", "annotations: {gangline.dev/pod-group: g}"), "1.37", pod(LINK)),
        (pod("", "labels: {scheduling.x-k8s.io/pod-group: g}"), "gangline", pod("", LABEL)),
        (pod("", "annotations: {scheduling.k8s.io/group-name: g}"), "1.37", pod(LINK)),
        (
            pod(f"schedulingGroup: {{podGroupName: {LONG}}}"),
            "gangline",
            pod("", f"annotations: {{gangline.dev/pod-group: {LONG}}}"),
        ),
    ],
)
def test_a_pods_link(convert, given, target, expected):
    result = convert(target, given)
    assert (result.objects, result.warnings) == ([yaml.safe_load(expected)], "")


@pytest.mark.parametrize(
    ("kind", "nesting"),
    [
        ("StatefulSet", "template: POD"),
        ("CronJob", "jobTemplate: {spec: {template: POD}}"),
        ("JobSet", "replicatedJobs: [{template: {spec: {template: POD}}}]"),
        ("PyTorchJob", "pytorchReplicaSpecs: {Master: {template: POD}, Worker: {template: POD}}"),
        ("RayCluster", "workerGroupSpecs: [{template: POD}, {template: POD}]"),
    ],
)
def test_templates_are_found_at_any_depth(convert, kind, nesting):
    given, expected = (
        make("example.com/v1", kind, nesting.replace("POD", each))
        for each in (template(LINK), template("", LABEL))
    )
    assert convert("gangline", given).objects == [yaml.safe_load(expected)]
    assert convert("1.37", expected).objects == [yaml.safe_load(given)]


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        (make("v1", "Pod", f"containers: [], {LINK}"), "'default-scheduler' may ignore"),
        (pod(LINK, "labels: {scheduling.x-k8s.io/pod-group: h}"), "both group 'g' and group 'h'"),
        (pod(f"{LINK}, {SHARED}"), "convert the two together"),
        (make("x/v1", "App", f"podSpec: {{containers: [], {LINK}}}"), "no metadata beside it"),
        (make("x/v1", "App", "a: {labels: {scheduling.x-k8s.io/pod-group: g}}"), "left for you"),
        (make("argoproj.io/v1alpha1", "Rollout", "workloadRef: {kind: Deployment, name: d}"), ""),
    ],
)
def test_a_link_that_may_not_work_gets_a_warning(convert, given, warning):
    assert_warned(convert("gangline", given), warning)


def test_a_label_that_a_selector_needs_is_kept(convert):
    service = make("v1", "Service", "selector: {gangline.dev/pod-group: g}")
    assert convert("1.37", pod("", LABEL), service).objects[0] == yaml.safe_load(pod(LINK, LABEL))


def test_only_matching_claims_are_shared(convert):
    own = SHARED.replace("nic", "gpu")
    native = [group(V37, GANG, SHARED), pod(f"{LINK}, {SHARED}"), pod(f"{LINK}, {own}", name="q")]
    ours = [group(OWN, GANG, SHARED), pod(BY_NAME, LABEL), pod(own, LABEL, "q")]
    assert convert("gangline", *native).objects == list(map(yaml.safe_load, ours))
    assert convert("1.37", *ours).objects == list(map(yaml.safe_load, native))
    renamed = pod(BY_NAME.replace("name: e", "name: f"), LABEL)
    assert_warned(convert("1.37", ours[0], renamed), "makes no claim of this name")


@pytest.mark.parametrize(
    ("scheduling", "annotations"),
    [
        ("schedulingPolicy: {gang: {}}", {"gang": "true"}),
        ("schedulingPolicy: {basic: {}}", {"gang": "false"}),
        (
            f"{GANG}, {RACK}, disruptionMode: {{all: {{}}}}",
            {"gang": "true", "min_count": "2", "topology": "rack", "disruption_mode": "PodGroup"},
        ),
    ],
)
def test_a_jobs_scheduling_and_its_annotations(convert, scheduling, annotations):
    native, ours = job(f"scheduling: {flow(scheduling)}"), job(**annotations)
    assert convert("gangline", native).objects == [yaml.safe_load(ours)]
    assert convert("1.37", ours).objects == [yaml.safe_load(native)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (job(topology="rack:required"), f"schedulingPolicy: {{gang: {{}}}}, {RACK}"),
        (job(gang="False", topology="rack"), "schedulingPolicy: {basic: {}}"),
        (job(min_count="9"), "schedulingPolicy: {gang: {minCount: 4}}"),
        (job(f"scheduling: {flow(RACK)}", min_count="2"), f"{GANG}, {RACK}"),
    ],
)
def test_annotations_mean_what_they_do_to_the_scheduler(convert, given, expected):
    assert convert("1.37", given).objects[0]["spec"]["scheduling"] == data(expected)


def test_a_job_that_was_a_gang_by_its_shape_says_so_in_1_37(convert):
    result = convert("1.37", job(INDEXED, topology="rack, host:preferred"))
    assert result.objects[0]["spec"]["scheduling"] == data("schedulingPolicy: {gang: {}}", RACK)
    assert_warned(result, "one host")
    assert_warned(convert("1.37", job(INDEXED).replace("gangline", "")), "1.37 does not")


def test_a_preferred_level_stays_preferred_when_annotations_and_scheduling_merge(convert):
    result = convert("gangline", job(f"scheduling: {flow(GANG)}", topology="rack:preferred"))
    annotations = result.named("Job")["j"]["metadata"]["annotations"]
    assert annotations["gangline.dev/topology"] == "rack:preferred"


@pytest.mark.parametrize("annotations", [{"gang": "true"}, {"min_count": "3"}])
def test_a_jobs_group_asks_for_no_more_pods_than_the_job_makes(convert, annotations):
    result = convert("1.36", job("completions: 2", **annotations))
    assert result.named("PodGroup")["j"]["spec"] == data(GANG)


def test_a_job_gets_a_group_where_nothing_else_can_hold_its_rules(convert):
    result = convert("1.36", job(gang="true"))
    expected = job("", "schedulingGroup: {podGroupName: j}"), group(V36, GANG, name="j")
    assert result.objects == [yaml.safe_load(each.replace(": 2}", ": 4}")) for each in expected]
    result = convert("gangline", job(f"scheduling: {flow(GANG, SHARED)}", SHARED))
    assert result.named("PodGroup")["j"]["spec"] == data(GANG, SHARED)
    [claim] = result.named("Job")["j"]["spec"]["template"]["spec"]["resourceClaims"]
    assert claim == {"name": "e", "resourceClaimName": "j-e"}
    result = convert("gangline", job(f"scheduling: {flow(RACK)}"))
    assert result.named("PodGroup")["j"]["spec"] == data("schedulingPolicy: {basic: {}}", RACK)


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([group("scheduling.k8s.io/v9", GANG)], "apiVersion: expected one of"),
        ([make(V36, "podgroup", GANG)], "Did you mean PodGroup"),
        ([group(V36)], "exactly one of basic and gang"),
        ([group(V36, GANG, "disruptionMode: All")], "disruptionMode: expected"),
        ([group(VOLCANO, "minMember: '2'")], "minMember: expected a whole number"),
        ([group(VOLCANO), group(COSCHEDULING)], "the same object as"),
        ([group(OWN, REF)], "not in the input"),
        ([old_workload("a"), old_pod("b")], "has no group 'b'"),
        ([job(gang="yes")], "gangline.dev/gang: expected"),
        ([job(min_count="0")], "at least 1"),
        ([job(topology="rack:soft")], "expected KEY or KEY:preferred"),
    ],
)
def test_bad_input_is_named(convert, documents, message):
    with pytest.raises(InputError, match=f"in.yaml:.*{message}"):
        convert("1.37", *documents)
