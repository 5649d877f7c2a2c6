"""Amounts of a resource, written as in a manifest."""


def quantity(resource: str, amount: int) -> str:
    if resource == "cpu":
        return str(amount // 1000) if amount % 1000 == 0 else f"{amount}m"
    in_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
    for suffix, unit in (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20)) if in_bytes else ():
        if amount >= unit:
            return f"{amount / unit:.4g}{suffix}"
    return str(amount)
