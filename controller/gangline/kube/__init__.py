"""Talks to the API server. No other package imports kubernetes_asyncio."""

from gangline.kube.generated import defer_generated_code

defer_generated_code()
