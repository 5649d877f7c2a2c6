apiVersion: v2
name: gangline
description: A Kubernetes scheduler that starts a group of pods together or not at all
type: application
version: 0.1.0
appVersion: 0.1.0
