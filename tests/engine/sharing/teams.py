"""Short names for the objects of a shared cluster. A pod's namespace is its name's first letter."""

from gangline.dialects.wire import timestamp
from gangline.testing import GPU, gang, node, pod
from tests.evicting_driver import EvictingDriver

RACK = "example.com/rack"
MODEL = "model"


def nodes(count, gpus=8, prefix="n", **labels):
    return [node(f"{prefix}{number}", gpus=gpus, labels=labels) for number in range(count)]


def wants(name, gpus=1, **options):
    return pod(name, gpus=gpus, **{"namespace": name[0]} | options)


def runs(name, host, gpus=1, since=0, **options):
    status = {"phase": "Running", "startTime": timestamp(since)}
    return wants(name, gpus, node=host, **options) | {"status": status}


def many(make, name, count, *arguments, **options):
    return [make(f"{name}{number}", *arguments, **options) for number in range(count)]


def waiting_gang(name, size, gpus=1, **options):
    return gang(name, size, gpus=gpus, namespace=name[0], **options)


def running_gang(name, hosts, gpus=1, min_count=None, since=0, **spec):
    group = waiting_gang(name, len(hosts), gpus, min_count=min_count, group_spec=spec)[0]
    members = (runs(f"{name}-{rank}", x, gpus, since, group=name) for rank, x in enumerate(hosts))
    return [group, *members]


def of_model(model, **amounts):
    return {"resource": GPU, "nodeSelector": {MODEL: model}, **amounts}


def cluster(*parts, now=1000, **options):
    """Each part is a manifest, or a list of them."""
    manifests = [each for part in parts for each in (part if isinstance(part, list) else [part])]
    driver = EvictingDriver(*manifests, **options)
    driver.now = now
    return driver


def settled(driver, rounds=20):
    """Lets the victims leave until nothing more happens. Returns all that has started."""
    started = {}
    for _ in range(rounds):
        started |= driver.run(1)
        if not driver.terminating:
            return started
        for name in driver.terminating:
            driver.delete("Pod", name)
    raise AssertionError("evictions do not end")


def told(driver, name):
    """The reason and the message on a waiting pod."""
    view = driver.scheduler.view
    waiting = next(each for each in view.pods.values() if each.name == name)
    conditions = view.status(view.groups.root_of(waiting)).pods
    return next((x.reason, x.message) for each, x in conditions if each is waiting)


def report(driver, name):
    return next(x for x in driver.scheduler.view.queue_reports(driver.now) if x.queue.name == name)
