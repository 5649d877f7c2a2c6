apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
  # Deleting a CRD deletes every object of its kind, so no tool may do that in passing.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: gangline.dev
  scope: Cluster
  names:
    kind: Queue
    listKind: QueueList
    plural: queues
    singular: queue
    # Volcano and KAI also serve `queues`.
    shortNames: [gangqueues, gangqueue, gq]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Parent
      type: string
      jsonPath: .spec.parent
    - name: Resource
      type: string
      description: That of the first quota. `gangline queues` shows them all.
      jsonPath: .status.quotas[0].name
    - name: Guarantee
      type: string
      jsonPath: .status.quotas[0].guarantee
    - name: Used
      type: string
      jsonPath: .status.quotas[0].used
    - name: Borrowed
      type: string
      jsonPath: .status.quotas[0].borrowed
    - name: Limit
      type: string
      jsonPath: .status.quotas[0].limit
    - name: Waiting
      type: string
      jsonPath: .status.quotas[0].waiting
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="Valid")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: >-
          A Queue gives the work of some namespaces a guarantee, a limit and a share of what is spare.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Every field is optional, and can be changed at any time.
            type: object
            properties:
              parent:
                description: The Queue above it. Only a Queue without children takes work.
                type: string
                maxLength: 253
              namespaces:
                description: The namespaces whose work may be in it.
                type: array
                maxItems: 4096
                items:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
              namespaceSelector:
                description: >-
                  Further namespaces, by their labels. An empty selector catches the work that is in
                  no other Queue.
                type: object
                properties:
                  matchLabels:
                    description: Labels that a namespace must have.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Tests that its labels must pass.
                    type: array
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How it is tested.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          description: For In and NotIn.
                          type: array
                          items:
                            type: string
              weight:
                description: Its share of spare room, against its siblings'. The default is 1.
                type: number
                minimum: 0
                maximum: 1000000
              minRuntimeSeconds:
                description: Its work is not reclaimed sooner. The default is 0.
                type: integer
                minimum: 0
                maximum: 1000000000
              quotas:
                description: A resource that no Queue lists is unlimited.
                type: array
                maxItems: 64
                items:
                  type: object
                  x-kubernetes-validations:
                  - rule: has(self.resource) != has(self.deviceClassName)
                    message: exactly one of resource and deviceClassName must be set
                  properties:
                    resource:
                      description: A resource that pods request, such as nvidia.com/gpu.
                      type: string
                      minLength: 1
                      maxLength: 317
                    deviceClassName:
                      description: A DeviceClass. A partition or a share of a device counts as a fraction.
                      type: string
                      minLength: 1
                      maxLength: 253
                    nodeSelector:
                      description: Only what is on nodes with these labels counts.
                      type: object
                      maxProperties: 16
                      additionalProperties:
                        type: string
                    guarantee:
                      description: What it can take back from borrowers. The default is 0.
                      x-kubernetes-int-or-string: true
                      anyOf: [{type: integer}, {type: string}]
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                    limit:
                      description: The most that it and the Queues below it may use. By default none.
                      x-kubernetes-int-or-string: true
                      anyOf: [{type: integer}, {type: string}]
                      minimum: 0
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
          status:
            description: The scheduler writes it. It counts the Queues below this one too.
            type: object
            properties:
              conditions:
                description: Valid is false while its spec has a fault.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {type: string, description: It is Valid.}
                    status: {type: string, description: True or False.}
                    reason: {type: string, description: The first fault.}
                    message: {type: string, description: Every fault.}
                    observedGeneration: {type: integer, description: The generation that was judged.}
                    lastTransitionTime: {type: string, format: date-time, description: Since when.}
              quotas:
                description: Its own quotas, and then those of other Queues that it draws on.
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string, description: What is counted.}
                    resource: {type: string, description: As in the spec.}
                    deviceClassName: {type: string, description: As in the spec.}
                    nodeSelector:
                      description: As in the spec.
                      type: object
                      additionalProperties:
                        type: string
                    guarantee: {type: string, description: As in the spec.}
                    limit: {type: string, description: As in the spec.}
                    used: {type: string, description: What its pods on nodes have.}
                    borrowed: {type: string, description: What of that is beyond the guarantee.}
                    waiting: {type: string, description: What its waiting pods ask for.}
              waitingGroups:
                description: How many groups and lone pods wait in it.
                type: integer
              history:
                description: Past use. A scheduler that starts goes on from it.
                type: object
                properties:
                  time: {type: string, format: date-time, description: Until when it counts.}
                  recentlyBorrowed:
                    description: A moving average, in which the past fades by a half-life.
                    type: array
                    items:
                      type: object
                      properties:
                        resource: {type: string, description: As in the spec.}
                        deviceClassName: {type: string, description: As in the spec.}
                        nodeSelector:
                          description: As in the spec.
                          type: object
                          additionalProperties:
                            type: string
                        amount: {type: number, description: In whole units.}
                  usedSeconds:
                    description: Accelerator seconds used, by resource.
                    type: object
                    additionalProperties:
                      type: number
                  lostSeconds:
                    description: Those of them that pods had run when they were evicted.
                    type: object
                    additionalProperties:
                      type: number
