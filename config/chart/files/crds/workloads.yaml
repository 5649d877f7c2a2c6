apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
  # Deleting a CRD deletes every object of its kind, so no tool may do that in passing.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: gangline.dev
  scope: Namespaced
  names:
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    singular: workload
    shortNames: [gangworkloads, gangworkload]
    categories: [gangline]
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Owner-Kind
      type: string
      jsonPath: .spec.controllerRef.kind
    - name: Owner
      type: string
      jsonPath: .spec.controllerRef.name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: >-
          A Workload holds the templates that an application's PodGroups are made from. It schedules
          nothing by itself, and a PodGroup does not need one.
        type: object
        required: [spec]
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: >-
              The templates and their owner. Only a template's schedulingPolicy.gang.minCount can be
              changed later.
            type: object
            required: [podGroupTemplates]
            x-kubernetes-validations:
            - rule: >-
                has(oldSelf.controllerRef) ? has(self.controllerRef) && self.controllerRef ==
                oldSelf.controllerRef : !has(self.controllerRef)
              message: field is immutable
              fieldPath: .controllerRef
            properties:
              controllerRef:
                description: >-
                  The object in this namespace that the Workload describes, such as a Job.
                  Immutable.
                type: object
                required: [kind, name]
                properties:
                  apiGroup:
                    description: Its API group. Unset or empty for the core group.
                    type: string
                    maxLength: 253
                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                  kind:
                    description: Its kind.
                    type: string
                    minLength: 1
                    maxLength: 253
                    pattern: ^[^/%]+$
                  name:
                    description: Its name.
                    type: string
                    minLength: 1
                    maxLength: 253
                    pattern: ^[^/%]+$
              podGroupTemplates:
                description: Templates for PodGroups, 1 to 8. None can be added or removed later.
                type: array
                minItems: 1
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-validations:
                - rule: >-
                    size(self) == size(oldSelf) && self.all(a, oldSelf.exists(b, a.name == b.name))
                  message: templates cannot be added, removed or renamed
                items:
                  type: object
                  required: [name, schedulingPolicy]
                  x-kubernetes-validations:
                  - rule: >-
                      !(has(self.disruptionMode) && self.disruptionMode == 'PodGroup' &&
                      has(self.schedulingPolicy) && has(self.schedulingPolicy.basic))
                    message: PodGroup needs the gang policy
                    fieldPath: .disruptionMode
                  - rule: >-
                      has(oldSelf.disruptionMode) ? has(self.disruptionMode) && self.disruptionMode
                      == oldSelf.disruptionMode : !has(self.disruptionMode)
                    message: field is immutable
                    fieldPath: .disruptionMode
                  - rule: >-
                      has(oldSelf.schedulingConstraints) ? has(self.schedulingConstraints) &&
                      self.schedulingConstraints == oldSelf.schedulingConstraints :
                      !has(self.schedulingConstraints)
                    message: field is immutable
                    fieldPath: .schedulingConstraints
                  - rule: >-
                      has(oldSelf.resourceClaims) ? has(self.resourceClaims) && self.resourceClaims
                      == oldSelf.resourceClaims : !has(self.resourceClaims)
                    message: field is immutable
                    fieldPath: .resourceClaims
                  - rule: >-
                      has(oldSelf.priorityClassName) ? has(self.priorityClassName) &&
                      self.priorityClassName == oldSelf.priorityClassName :
                      !has(self.priorityClassName)
                    message: field is immutable
                    fieldPath: .priorityClassName
                  - rule: >-
                      has(oldSelf.priority) ? has(self.priority) && self.priority ==
                      oldSelf.priority : !has(self.priority)
                    message: field is immutable
                    fieldPath: .priority
                  - rule: >-
                      has(oldSelf.preemptionPolicy) ? has(self.preemptionPolicy) &&
                      self.preemptionPolicy == oldSelf.preemptionPolicy :
                      !has(self.preemptionPolicy)
                    message: field is immutable
                    fieldPath: .preemptionPolicy
                  properties:
                    name:
                      description: >-
                        The name that a PodGroup's podGroupTemplateRef gives, unique in the list.
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    schedulingPolicy:
                      description: >-
                        Whether the pods start together (gang) or each as it fits (basic). Set
                        exactly one. Only gang.minCount can be changed later.
                      type: object
                      x-kubernetes-validations:
                      - rule: has(self.basic) != has(self.gang)
                        message: set exactly one of basic and gang
                      - rule: has(self.gang) == has(oldSelf.gang)
                        message: cannot change between basic and gang
                      properties:
                        basic:
                          description: >-
                            Start whichever pods fit, with no minimum. Written as `basic: {}`.
                          type: object
                        gang:
                          description: Start nothing until at least minCount pods can all be placed.
                          type: object
                          required: [minCount]
                          properties:
                            minCount:
                              description: >-
                                How many pods must start together. Those already started count, and
                                further ones join as they fit. Raising it never evicts running pods.
                              type: integer
                              format: int32
                              minimum: 1
                              maximum: 2147483647
                    schedulingConstraints:
                      description: Where the pods may be placed, relative to each other. Immutable.
                      type: object
                      nullable: true  # Upstream writes null when this is unset.
                      properties:
                        topology:
                          description: >-
                            Levels of the network to keep the pods within, widest first, such as
                            block and then rack. At most 8.
                          type: array
                          maxItems: 8
                          x-kubernetes-list-type: atomic
                          x-kubernetes-validations:
                          - rule: self.all(a, self.exists_one(b, a.key == b.key))
                            message: each key may be listed only once
                          items:
                            type: object
                            required: [key]
                            properties:
                              key:
                                description: >-
                                  The node label whose values are the domains of this level, such as
                                  topology.kubernetes.io/zone.
                                type: string
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              mode:
                                description: >-
                                  Required (the default) puts all pods on nodes that share one value
                                  of the label. Preferred spans as few values as it can.
                                type: string
                                enum: [Required, Preferred]
                                default: Required
                    resourceClaims:
                      description: >-
                        Device claims that the pods share. A template yields one claim, named
                        GROUP-ENTRY, which pods give as their resourceClaimName. At most 4.
                        Immutable.
                      type: array
                      maxItems: 4
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name]
                        x-kubernetes-validations:
                        - rule: has(self.resourceClaimName) != has(self.resourceClaimTemplateName)
                          message: set exactly one of resourceClaimName and resourceClaimTemplateName
                        properties:
                          name:
                            description: The name of this entry, unique in the list.
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          resourceClaimName:
                            description: An existing ResourceClaim in this namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          resourceClaimTemplateName:
                            description: >-
                              A ResourceClaimTemplate in this namespace, from which one claim is
                              made for the whole group.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    disruptionMode:
                      description: >-
                        What preemption evicts. Pod (the default) evicts pods singly. PodGroup
                        evicts all of them or none, and needs the gang policy. Immutable.
                      type: string
                      enum: [Pod, PodGroup]
                    priorityClassName:
                      description: The PriorityClass that gives the group its priority. Immutable.
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    priority:
                      description: >-
                        The group's priority; higher goes first. With neither this nor
                        priorityClassName, the group has the lowest priority of its pods. It queues
                        and preempts at no more than its pods' priority, unless the operator trusts
                        the namespace. Immutable.
                      type: integer
                      format: int32
                      minimum: -2147483648
                      maximum: 1000000000
                    preemptionPolicy:
                      description: >-
                        Whether the group may evict pods of lower priority. When unset it may,
                        unless one of its pods says Never. Immutable.
                      type: string
                      enum: [PreemptLowerPriority, Never]
