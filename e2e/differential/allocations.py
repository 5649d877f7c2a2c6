"""What is wrong with a cluster's device allocations, judged without any scheduler's code."""

from collections import defaultdict

from e2e.differential.device_rules import API, SELECTORS, of_driver, traits_of
from gangline.model.kinds import NODE, POD
from gangline.plugin import parse_quantity
from tests.plugins.device_oracle import excess, published, takes_of

_FINALIZER = "resource.kubernetes.io/delete-protection"


class Allocations:
    """The cluster as it is now."""

    def __init__(self, api):
        self._pods = api.list(POD)
        self._nodes = _by_name(api.list(NODE))
        self._classes = _by_name(api.list(api.kind(API, "DeviceClass")))
        self.claims = {
            (claim["metadata"]["namespace"], claim["metadata"]["name"]): claim
            for claim in api.list(api.kind(API, "ResourceClaim"))
        }
        pools = defaultdict(list)
        for each in api.list(api.kind(API, "ResourceSlice")):
            pools[each["spec"]["driver"], each["spec"]["pool"]["name"]].append(each["spec"])
        self._devices = {
            (*pool, device["name"]): (spec, traits_of(device))
            for pool, specs in pools.items()
            for spec in _current(specs)
            for device in spec["devices"]
        }
        current = (spec for specs in pools.values() for spec in _current(specs))
        self._published = published({"kind": "ResourceSlice", "spec": each} for each in current)

    def faults(self):
        # The claims that a case begins with are random, and may overdraw a counter by themselves.
        given = [claim for (_, name), claim in self.claims.items() if name.startswith("taken-")]
        before = set(excess(takes_of(given), *self._published))
        after = set(excess(takes_of(self.claims.values()), *self._published))
        yield from (f"too much of {each} is allocated" for each in after - before)
        for pod in self._pods:
            namespace = pod["metadata"]["namespace"]
            extended = pod["status"].get("extendedResourceClaimStatus")
            for entry in pod["spec"].get("resourceClaims", []) + [extended] * bool(extended):
                claim = self.claims[namespace, entry["resourceClaimName"]]
                for fault in self._faults_of(claim, pod):
                    yield f"{namespace}/{claim['metadata']['name']}: {fault}"

    def _faults_of(self, claim, pod):
        status, node = claim["status"], self._nodes.get(pod["spec"].get("nodeName"))
        reserved = pod["metadata"]["uid"] in [each["uid"] for each in status.get("reservedFor", ())]
        if reserved != bool(node):
            yield "reserved for a pod that waits" if reserved else "not reserved for its bound pod"
        elif node and not _selects(status["allocation"].get("nodeSelector"), node):
            yield "its pod is outside its node selector"
        if claim["metadata"]["name"] == "ready":
            return
        if not node:
            yield from ["allocated for a pod that waits"] if results_of(claim) else []
        elif any(_device_id(result) not in self._devices for result in results_of(claim)):
            yield "it has a device that no current, complete pool lists"
        elif reserved:
            if _FINALIZER not in claim["metadata"].get("finalizers", ()):
                yield "it has no finalizer"
            yield from self._request_faults(claim, node)
            yield from self._constraint_faults(claim)
            yield from self._config_faults(claim)
            yield from self._reach_faults(claim)

    def _request_faults(self, claim, node):
        asks = _chosen_asks(claim)
        wanted = [request["name"] for request in claim["spec"]["devices"]["requests"]]
        if sorted(name.partition("/")[0] for name in asks) != sorted(wanted):
            yield f"it answers {list(asks)} for {wanted}"
        for name, ask in asks.items():
            results = [result for result in results_of(claim) if result["request"] == name]
            given = [_device_id(result) for result in results]
            suitable = {device for device in self._devices if self._suits(device, ask, node)}
            count = len(suitable) if ask["allocationMode"] == "All" else ask["count"]
            if not len(given) == len(suitable.intersection(given)) == count:
                yield f"{name} has {given}, and needs {count} of {sorted(suitable)}"
            if any(bool(r.get("adminAccess")) != bool(ask.get("adminAccess")) for r in results):
                yield f"{name} has the wrong kind of access"

    def _suits(self, device, ask, node):
        spec, traits = self._devices[device]
        driver, *selectors = self._classes[ask["deviceClassName"]]["spec"]["selectors"]
        selectors += ask.get("selectors", ())
        asked = ask.get("capacity", {}).get("requests", {})
        return (
            driver["cel"]["expression"] == of_driver(spec["driver"])
            and _reaches(spec, node)
            and all(parse_quantity(x) <= parse_quantity(traits["memory"]) for x in asked.values())
            and all(SELECTORS[each["cel"]["expression"]](traits) for each in selectors)
        )

    def _constraint_faults(self, claim):
        for constraint in claim["spec"]["devices"].get("constraints", ()):
            attribute = constraint["matchAttribute"].partition("/")[2]
            values = {
                self._devices[_device_id(result)][1].get(attribute)
                for result in results_of(claim)
                if _applies(constraint, result["request"])
            }
            if None in values or len(values) > 1:
                yield f"its devices have {values} for {attribute}"

    def _config_faults(self, claim):
        copied = claim["status"]["allocation"]["devices"].get("config", ())
        for name, ask in _chosen_asks(claim).items():
            sources = {
                "FromClass": self._classes[ask["deviceClassName"]]["spec"],
                "FromClaim": claim["spec"]["devices"],
            }
            expected = [
                (source, config["opaque"])
                for source, spec in sources.items()
                for config in spec.get("config", ())
                if _applies(config, name)
            ]
            found = [(each["source"], each["opaque"]) for each in copied if _applies(each, name)]
            if found != expected:
                yield f"{name} is configured with {found}, and not {expected}"

    def _reach_faults(self, claim):
        selector = claim["status"]["allocation"].get("nodeSelector")
        specs = [self._devices[_device_id(result)][0] for result in results_of(claim)]
        for name, node in self._nodes.items():
            if _selects(selector, node) != all(_reaches(spec, node) for spec in specs):
                yield f"its node selector is wrong about {name}"
                return


def results_of(claim):
    return claim["status"].get("allocation", {}).get("devices", {}).get("results", [])


def _current(slice_specs):
    """A pool's newest generation, if that is complete."""
    newest = max(spec["pool"]["generation"] for spec in slice_specs)
    current = [spec for spec in slice_specs if spec["pool"]["generation"] == newest]
    return current if len(current) == current[0]["pool"]["resourceSliceCount"] else []


def _chosen_asks(claim):
    """The requests and subrequests that have devices, by the name that results give them."""
    asks = {}
    for request in claim["spec"]["devices"]["requests"]:
        if "exactly" in request:
            asks[request["name"]] = request["exactly"]
        for option in request.get("firstAvailable", ()):
            asks[f"{request['name']}/{option['name']}"] = option
    return {result["request"]: asks[result["request"]] for result in results_of(claim)}


def _applies(rule, request):
    names = rule.get("requests")
    return not names or request in names or request.partition("/")[0] in names


def _reaches(slice_spec, node):
    if "nodeName" in slice_spec:
        return slice_spec["nodeName"] == node["metadata"]["name"]
    return _selects(slice_spec.get("nodeSelector"), node)


def _selects(selector, node):
    """The generated selectors use no operator but In."""
    values = node["metadata"]["labels"] | {"metadata.name": node["metadata"]["name"]}
    return selector is None or any(
        all(
            rule["operator"] == "In" and values.get(rule["key"]) in rule["values"]
            for rule in term.get("matchExpressions", []) + term.get("matchFields", [])
        )
        for term in selector["nodeSelectorTerms"]
    )


def _device_id(result):
    return result["driver"], result["pool"], result["device"]


def _by_name(objects):
    return {each["metadata"]["name"]: each for each in objects}
