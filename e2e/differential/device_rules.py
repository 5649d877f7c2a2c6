"""Random devices and claims. A case has its own drivers, and its classes select only those."""

from uuid import UUID

from e2e.differential.verdicts import KUBE_SCHEDULER
from gangline.testing.devices import counters

API = "resource.k8s.io/v1"
SHARED_DOMAIN = "bus.example.com"

_POLICIES = (
    {},
    {"requestPolicy": {"default": "10Gi", "validValues": ["10Gi", "20Gi", "32Gi"]}},
    {"requestPolicy": {"default": "8Gi", "validRange": {"min": "8Gi"}}},
    {"requestPolicy": {"default": "16Gi", "validRange": {"min": "4Gi", "step": "12Gi"}}},
    {"requestPolicy": {"default": "4Gi", "validRange": {"min": "4Gi", "max": "24Gi"}}},
)
_OWN = "device.attributes[device.driver]"
_MEMORY = "device.capacity[device.driver].memory"
_BUS = f"device.attributes['{SHARED_DOMAIN}']"

# Each selector, with what it means for the traits that a device was made from.
SELECTORS = {
    f"{_OWN}.model == 'a'": lambda traits: traits["model"] == "a",
    f"{_OWN}.model.upperAscii().matches('^[AB]$')": lambda traits: traits["model"] != "c",
    f"{_OWN}.healthy": lambda traits: traits["healthy"],
    f"cel.bind(own, {_OWN}, own.healthy || own.model in ['b'])": (
        lambda traits: traits["healthy"] or traits["model"] == "b"
    ),
    f"{_OWN}.?numa.orValue(0) < 1": lambda traits: traits.get("numa", 0) < 1,
    f"{_OWN}.firmware.isGreaterThan(semver('1.9.0'))": lambda traits: traits["firmware"] != "1.9.0",
    f"{_OWN}.firmware.compareTo(semver('1.10.0')) < 0": (
        lambda traits: traits["firmware"] != "1.10.0"
    ),
    f"{_MEMORY}.compareTo(quantity('40960Mi')) >= 0": lambda traits: traits["memory"] != "40G",
    f"{_MEMORY}.sub(quantity('40Gi')).isLessThan(quantity('1'))": (
        lambda traits: traits["memory"] != "80Gi"
    ),
    f"has({_BUS}.root)": lambda traits: "root" in traits,
    f"!('{SHARED_DOMAIN}' in device.attributes) || {_BUS}.root == 'r0'": (
        lambda traits: traits.get("root", "r0") == "r0"
    ),
    f"sets.contains(['a', 'c'], [{_OWN}.model])": lambda traits: traits["model"] != "b",
    f"{_OWN}.exists(name, name.startsWith('nu'))": lambda traits: "numa" in traits,
}


def of_driver(driver):
    return f"device.driver == '{driver}'"


def traits_of(device):
    attributes = device["attributes"].items()
    traits = {name.rpartition("/")[2]: next(iter(value.values())) for name, value in attributes}
    return traits | {"memory": device["capacity"]["memory"]["value"]}


def manifest(kind, name, spec, namespace=None):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec}


def node_selector(key, *values):
    requirement = {"key": key, "operator": "In", "values": list(values)}
    return {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}


class Devices:
    """Fills a case. Each keyword is the probability of a feature, wherever it could appear."""

    def __init__(self, case, **odds):
        self.case = case
        self.driver = f"{case.name}.example.com"
        self.resource = case.key("gpu")
        self._odds = odds
        self._rack = case.key("rack")
        self._published = []
        self._shareable = []
        self._classes = []
        self._pools = 0

    def sometimes(self, feature):
        return self.case.chance(self._odds.get(feature, 0))

    def add_cluster(self, nodes=2):
        """The target comes first, in rack 0."""
        case = self.case
        case.steps[0].manifest["metadata"]["labels"]["resource.kubernetes.io/admin-access"] = "true"
        for number in range(nodes):
            plugin = {self.resource: str(case.pick(1, 2))} if self.sometimes("plugin") else None
            name = case.add_node(plugin, labels={self._rack: str(number % 2)})
            self._add_pool({"nodeName": name})
        for _ in range(2):
            if self.sometimes("networked"):
                in_rack = {"nodeSelector": node_selector(self._rack, case.pick("0", "1"))}
                self._add_pool(case.pick(in_rack, in_rack, {"allNodes": True}))
        for number in range(2):
            expressions = [of_driver(self.driver), *(self._expressions() if number else [])]
            spec = {"selectors": _selectors(expressions)} | case.maybe(0.5, config=[self._config()])
            if number and "extended" in self._odds:
                spec["extendedResourceName"] = self.resource
            self._classes.append(f"{case.name}-{number}")
            case.add(manifest("DeviceClass", self._classes[-1], spec))
        for number, device in enumerate(self._published):
            if not self.sometimes("taken"):
                continue
            if device in self._shareable:
                share = {"shareID": str(UUID(int=number))}
                share["consumedCapacity"] = {"memory": case.pick("8Gi", "20Gi", "32Gi")}
                self._add_allocated(f"taken-{number}", device | share)
            else:
                self._add_allocated(f"taken-{number}", device, admin=case.chance(0.25))

    def add_claims(self, prefix, most=1):
        """What goes into a pod's `resourceClaims`."""
        names = [f"{prefix}-{number}" for number in self.case.repeat(1, most)]
        for name in names:
            self._add_claim(name)
        return [{"name": name, "resourceClaimName": name} for name in names]

    def add_claim_allocated_in(self, rack):
        device = {"driver": self.driver, "pool": "elsewhere", "device": "d0"}
        self._add_allocated("ready", device, nodeSelector=node_selector(self._rack, rack))
        # If nobody used it, kube-scheduler would free it and allocate it anew.
        user = {"resource": "pods", "name": "other", "uid": "other"}
        self.case.steps[-1].status["reservedFor"] = [user]
        return [{"name": "ready", "resourceClaimName": "ready"}]

    def _add_pool(self, reach):
        case = self.case
        self._pools += 1
        name = f"pool-{self._pools}"
        generations = [1, 2] if self.sometimes("outdated") else [2]
        for generation in case.rng.sample(generations, len(generations)):
            slices = case.pick(1, 2)
            # An incomplete pool that every node reaches would touch the other cases.
            missing = "allNodes" not in reach and self.sometimes("incomplete")
            pool = {"name": name, "generation": generation, "resourceSliceCount": slices + missing}
            for part in range(slices):
                # With consumable capacity, kube-scheduler 1.34 looks at the wrong device of a
                # slice, or crashes: kubernetes/kubernetes#133705.
                most = 1 if "shareable" in self._odds else 4 // slices
                devices = [self._device(f"d{part}-{n}") for n in case.repeat(1, most)]
                spec = {"driver": self.driver, "pool": pool, "devices": devices, **reach}
                if self.sometimes("partitions"):
                    spec["sharedCounters"] = [self._partition(f"set-{part}", devices)]
                if missing and case.scheduler == KUBE_SCHEDULER:
                    # Gangline takes nothing from an incomplete pool. kube-scheduler 1.34 would.
                    spec["devices"] = []
                case.add(manifest("ResourceSlice", f"{case.name}-{name}-{generation}-{part}", spec))
                for device in devices:
                    key = {"driver": self.driver, "pool": name, "device": device["name"]}
                    self._published += [key] * (key not in self._published)
                    self._shareable += [key] * ("allowMultipleAllocations" in device)

    def _partition(self, name, devices):
        """Lets the devices draw on one set of counters, which it returns."""
        for device in devices:
            cells = dict.fromkeys(self.case.some(["c0", "c1", "c2", "c3"], 0, 2), 1)
            drawn = counters(memory=self.case.pick("10Gi", "10240Mi", "20Gi", "30G"), **cells)
            device["consumesCounters"] = [{"counterSet": name, "counters": drawn}]
        return {"name": name, "counters": counters(memory="40Gi", c0=1, c1=1, c2=1, c3=2)}

    def _device(self, name):
        case = self.case
        attributes = {
            case.pick("model", f"{self.driver}/model"): {"string": case.pick(*"aabc")},
            "healthy": {"bool": case.chance(0.7)},
            "firmware": {"version": case.pick("1.9.0", "1.10.0-rc.1", "1.10.0")},
            **case.maybe(0.85, numa={"int": case.pick(0, 1)}),
            **case.maybe(0.7, **{f"{SHARED_DOMAIN}/root": {"string": case.pick("r0", "r1")}}),
        }
        capacity = {"memory": {"value": case.pick("40G", "40Gi", "80Gi")}}
        device = {"name": name, "attributes": attributes, "capacity": capacity}
        if self.sometimes("shareable"):
            device["allowMultipleAllocations"] = True
            capacity["memory"] |= case.pick(*_POLICIES)
        if self.sometimes("conditions"):
            device |= {"bindingConditions": ["Ready"], "bindingFailureConditions": ["Broken"]}
        return device

    def _add_allocated(self, name, device, admin=False, **allocation):
        access = {"adminAccess": True} if admin else {}
        request = {"name": "r0", "exactly": {"deviceClassName": self._classes[0], **access}}
        allocation["devices"] = {"results": [{"request": "r0", **device, **access}]}
        claim = manifest(
            "ResourceClaim", name, {"devices": {"requests": [request]}}, self.case.name
        )
        self.case.add(claim, status={"allocation": allocation})

    def _add_claim(self, name):
        case = self.case
        count = 2 if self.sometimes("two_requests") else 1
        requests = [self._request(f"r{number}") for number in range(count)]
        names = [request["name"] for request in requests]
        names += [f"{r['name']}/{s['name']}" for r in requests for s in r.get("firstAvailable", ())]
        attributes = [f"{self.driver}/numa", f"{self.driver}/model", f"{SHARED_DOMAIN}/root"]
        constraints = [
            {"matchAttribute": attribute} | case.maybe(0.4, requests=case.some(names, 1, count))
            for attribute in case.some(attributes, 1, 2)
            if self.sometimes("constraint")
        ]
        config = self._config() | case.maybe(0.5, requests=case.some(names, 1, 1))
        devices = {"requests": requests, "constraints": constraints}
        devices |= case.maybe(0.4, config=[config])
        case.add(manifest("ResourceClaim", name, {"devices": devices}, case.name))

    def _request(self, name):
        if self.sometimes("alternatives"):
            # kube-scheduler 1.34 gives the wrong devices for All in a later alternative.
            options = [
                {"name": f"s{n}", **self._ask(may_take_all=not n)} for n in self.case.repeat(2, 3)
            ]
            return {"name": name, "firstAvailable": options}
        access = {"adminAccess": True} if self.sometimes("admin") else {}
        return {"name": name, "exactly": self._ask() | access}

    def _ask(self, may_take_all=True):
        ask = {"deviceClassName": self.case.pick(*self._classes)}
        ask["selectors"] = _selectors(self._expressions())
        if may_take_all and self.sometimes("all"):
            return ask | {"allocationMode": "All"}
        if self.sometimes("capacity"):
            memory = self.case.pick("1Gi", "10Gi", "17Gi", "25Gi", "40Gi", "60Gi")
            ask["capacity"] = {"requests": {"memory": memory}}
        # kube-scheduler 1.34 gives one request the same shareable device twice.
        count = 1 if "shareable" in self._odds else self.case.pick(1, 1, 2, 2, 3)
        return ask | {"allocationMode": "ExactCount", "count": count}

    def _expressions(self):
        return [self.case.pick(*SELECTORS)] if self.sometimes("selector") else []

    def _config(self):
        parameters = {"mode": self.case.rng.randrange(10**6)}
        return {"opaque": {"driver": self.driver, "parameters": parameters}}


def _selectors(expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def _family(claims=1, **odds):
    def fill(case):
        devices = Devices(case, **odds)
        devices.add_cluster()
        entries = devices.add_claims("claim", claims) if claims else []
        if devices.sometimes("ready"):
            entries += devices.add_claim_allocated_in(rack=case.pick("0", "0", "1"))
        probe = case.add_probe(resourceClaims=entries)
        for container in probe["spec"]["containers"]:
            if devices.sometimes("extended"):
                limits = container["resources"].setdefault("limits", {})
                limits[devices.resource] = str(case.pick(1, 1, 2))

    return fill


FAMILIES = {
    "counts": _family(taken=0.55, networked=0.4, two_requests=0.4),
    "selectors": _family(selector=0.8, networked=0.4),
    "pools": _family(outdated=0.6, incomplete=0.3, networked=0.4, taken=0.15, all=0.3),
    "all": _family(all=0.7, selector=0.5, taken=0.15, networked=0.4, two_requests=0.3),
    "alternatives": _family(alternatives=0.9, selector=0.5, taken=0.3, two_requests=0.6, all=0.15),
    "constraints": _family(constraint=0.9, networked=0.8, two_requests=0.7, alternatives=0.3),
    "admin": _family(claims=2, admin=0.6, taken=0.4, networked=0.5, two_requests=0.3, all=0.2),
    "claims": _family(claims=3, networked=0.9, selector=0.3, constraint=0.2, ready=0.4),
    "mixed": _family(
        claims=2,
        networked=0.9,
        **dict.fromkeys(
            ("selector", "alternatives", "constraint", "two_requests", "outdated"), 0.3
        ),
        **dict.fromkeys(("taken", "all", "admin", "ready"), 0.1),
    ),
}

# These need feature gates, and only the shares need that of consumable capacity.
# Two mixes are left out, since kube-scheduler 1.34 refuses pods for which `Allocations` accepts
# Gangline's choice: counters with constraints, and a claim beside a device plugin's resource.
GATED_FAMILIES = {
    "partitions": _family(partitions=0.9, networked=0.6, taken=0.2, two_requests=0.4, selector=0.2),
    "conditions": _family(conditions=0.6, networked=0.5, taken=0.3, constraint=0.5, extended=0.3),
    "extended": _family(
        claims=0, extended=0.8, plugin=0.25, partitions=0.4, taken=0.3, selector=0.3
    ),
    "gated-mixed": _family(
        claims=2,
        networked=0.8,
        **dict.fromkeys(("partitions", "extended", "two_requests"), 0.4),
        **dict.fromkeys(("alternatives", "conditions", "taken"), 0.15),
    ),
}
SHARING_FAMILIES = {
    "shares": _family(claims=2, shareable=0.9, capacity=0.8, taken=0.5, two_requests=0.5),
    "shares-mixed": _family(
        claims=2,
        networked=0.9,
        shareable=0.7,
        capacity=0.7,
        **dict.fromkeys(("selector", "alternatives", "constraint", "two_requests", "taken"), 0.3),
    ),
}
