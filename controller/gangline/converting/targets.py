"""The forms that manifests can be converted to."""

from enum import StrEnum

NATIVE_GROUP = "scheduling.k8s.io"
OWN_VERSION = "gangline.dev/v1"
V1ALPHA1, V1ALPHA2, V1ALPHA3, V1BETA1 = (
    f"{NATIVE_GROUP}/{version}" for version in ("v1alpha1", "v1alpha2", "v1alpha3", "v1beta1")
)


class Target(StrEnum):
    V1_36 = "1.36"
    V1_37 = "1.37"
    GANGLINE = "gangline"

    def api_version(self, kind: str) -> str:
        if self is Target.V1_37:
            return V1ALPHA3 if kind == "CompositePodGroup" else V1BETA1
        return V1ALPHA2 if self is Target.V1_36 else OWN_VERSION

    def serves(self, api_version: str, kind: str) -> bool:
        also_served = V1ALPHA3 if self is Target.V1_37 else None
        return api_version in (self.api_version(kind), also_served)
