apiVersion: v2
name: gangline
description: A Kubernetes scheduler that starts a group of pods together or not at all
icon: data:image/svg+xml;base64,PHN2ZyB4bWxucz0naHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmcnIHZpZXdCb3g9JzAgMCA5IDknPjxwYXRoIGZpbGw9JyMzMjZjZTUnIGQ9J00xIDFoM3YzSDF6TTUgMWgzdjNINXpNMSA1aDN2M0gxek01IDVoM3YzSDV6Jy8+PC9zdmc+
type: application
version: 0.2.0
appVersion: 0.2.0
