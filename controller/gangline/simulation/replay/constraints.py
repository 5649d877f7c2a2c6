"""Matches the GPU models and topology levels that a history names to the nodes' labels."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from gangline.documents.parsing import abbreviated
from gangline.errors import InputError
from gangline.model.groups import TopologyLevel
from gangline.model.nodes import Node
from gangline.model.selectors import NodeSelector, NodeTerm, Requirement
from gangline.simulation.replay.job import Job, Remarks
from gangline.simulation.replay.sheet import column_key
from gangline.text import counted, printable, some_of, suggestion

_HOSTNAME = "kubernetes.io/hostname"
# What follows the slash in the labels of NVIDIA's operator, of the clouds, and of administrators.
_MODEL_LABELS = frozenset(
    {"gpuproduct", "gkeaccelerator", "instancegpuname", "gpucardmodel", "accelerator"}
    | {"gpumodel", "gputype", "model"}
)
_ANY = ("", "any")
_MAX_NOTES = 10


class Constraints:
    def __init__(
        self, nodes: Sequence[Node], jobs: Sequence[Job], model_label: str | None, remarks: Remarks
    ) -> None:
        """`nodes` are those with GPUs. With no `model_label`, the usual ones are looked for."""
        self.models: dict[str, NodeSelector] = {}
        self._keys: dict[str, str] = {}
        self._missing_models: set[str] = set()
        self._missing_levels: set[str] = set()
        label_keys = sorted({key for node in nodes for key in node.labels})
        for notes in (
            self._match_models(nodes, _model_keys(label_keys, model_label), jobs)
            if model_label != "none"
            else [],
            self._match_levels(label_keys, jobs),
        ):
            remarks.notes += map(printable, notes[:_MAX_NOTES])
            if len(notes) > _MAX_NOTES:
                remarks.notes.append(f"The same goes for {len(notes) - _MAX_NOTES} more.")

    def rule_out(self, job: Job) -> bool:
        return job.topology in self._missing_levels or any(
            part.gpus_per_pod and part.gpu_model in self._missing_models for part in job.parts
        )

    def levels(self, job: Job) -> tuple[TopologyLevel, ...]:
        required, preferred = map(self._keys.get, (job.topology, job.preferred_topology))
        levels = (TopologyLevel(required),) if required else ()
        if preferred and preferred != required:
            return *levels, TopologyLevel(preferred, required=False)
        return levels

    def _match_models(
        self, nodes: Sequence[Node], keys: Sequence[str], jobs: Sequence[Job]
    ) -> list[str]:
        named = [
            {x.gpu_model for x in job.parts if x.gpus_per_pod and x.gpu_model.lower() not in _ANY}
            for job in jobs
        ]
        if any(named) and not keys:
            return [
                f"Ignored the GPU model of {counted(sum(map(bool, named)), 'job')}, since no node "
                "has a label such as nvidia.com/gpu.product. --gpu-model-label names another."
            ]
        present = {key: sorted({x.labels[key] for x in nodes if key in x.labels}) for key in keys}
        known = sorted({value for values in present.values() for value in values})
        notes = []
        for model, count in Counter(x for models in named for x in sorted(models)).most_common():
            meant = {x for each in re.split("[|,;]", model) for x in _models_meant(each, known)}
            terms = tuple(
                NodeTerm((Requirement(key, "In", chosen),))
                for key, values in present.items()
                if (chosen := tuple(value for value in values if value in meant))
            )
            if terms:
                self.models[model] = NodeSelector(terms)
            else:
                self._missing_models.add(model)
                notes.append(
                    f"No node has the GPU model {abbreviated(model)!r}, so "
                    f"{counted(count, 'job')} cannot start. The nodes have {some_of(known, 12)}. "
                    "--gpu-model-label none ignores models."
                )
        return notes

    def _match_levels(self, keys: Sequence[str], jobs: Sequence[Job]) -> list[str]:
        asked = Counter(
            (level, required)
            for job in jobs
            for level, required in ((job.topology, True), (job.preferred_topology, False))
            if level.lower() not in _ANY
        )
        # The nodes of --nodes say nothing of where they are.
        described = any(key != _HOSTNAME for key in keys)
        notes = []
        for (level, required), count in asked.most_common():
            if key := _level_key(level, keys):
                self._keys[level] = key
                continue
            missing = f"No node has a label for the topology level {abbreviated(level)!r}"
            if required and described:
                self._missing_levels.add(level)
                hint = suggestion(level, {key.rpartition("/")[2] for key in keys})
                notes.append(f"{missing}, so {counted(count, 'job')} cannot start. {hint}")
            else:
                notes.append(f"{missing}, so it is ignored for {counted(count, 'job')}.")
        return notes


def _model_keys(keys: Sequence[str], stated: str | None) -> list[str]:
    if stated is None:
        return [key for key in keys if column_key(key.rpartition("/")[2]) in _MODEL_LABELS]
    if stated not in keys:
        hint = printable(suggestion(stated, keys))
        raise InputError(f"--gpu-model-label: no node with GPUs has the label {stated!r}. {hint}")
    return [stated]


def _models_meant(written: str, known: Collection[str]) -> list[str]:
    """Those of that name, or else those that it abbreviates."""
    if not (wanted := column_key(written)):
        return []
    if same := [model for model in known if column_key(model) == wanted]:
        return same
    wanted = re.sub("^(?:nvidia|tesla|geforce)+(?=.)", "", wanted)
    return [model for model in known if _abbreviates(wanted, model)]


def _abbreviates(wanted: str, model: str) -> bool:
    """By whole words, in order: `a10080gb` is an NVIDIA-A100-SXM4-80GB, and `a10` is not."""
    rests = {wanted}
    for word in re.findall("[a-z0-9]+", model.lower()):
        sizes = (word[:-1], word[:-2]) if re.fullmatch(r"\d+gb", word) else ()
        rests |= {rest.removeprefix(each) for rest in rests for each in (word, *sizes)}
    return "" in rests


def _level_key(level: str, keys: Sequence[str]) -> str | None:
    """The label of this name, or the one whose name ends in it, as `example.com/rack` does."""
    wanted = _HOSTNAME if level.lower() in ("node", "host") else level.lower()
    if level in keys:
        return level
    for separators in ((), ("/",), ("-", ".", "_")):
        ends = tuple(separator + wanted for separator in separators)
        found = [key for key in keys if key.lower() == wanted or key.lower().endswith(ends)]
        if len(found) > 1:
            choices = printable(" or ".join(found))
            raise InputError(f"topology: {level!r} could be {choices}. Write the whole label.")
        if found:
            return found[0]
    return None
