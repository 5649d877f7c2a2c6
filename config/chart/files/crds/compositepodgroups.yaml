apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositepodgroups.gangline.dev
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
    kind: CompositePodGroup
    listKind: CompositePodGroupList
    plural: compositepodgroups
    singular: compositepodgroup
    shortNames: [compositegangs, compositegang]
    categories: [gangline]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Min
      type: integer
      description: How many members must start together.
      jsonPath: .spec.schedulingPolicy.gang.minGroupCount
    - name: Bound
      type: integer
      description: How many members are bound.
      jsonPath: .status.bound
    - name: Members
      type: integer
      priority: 1
      description: How many members exist.
      jsonPath: .status.members
    - name: Status
      type: string
      description: Scheduled, or why the group waits.
      jsonPath: .status.conditions[?(@.type=="PodGroupScheduled")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      priority: 1
      description: The status in full.
      jsonPath: .status.conditions[?(@.type=="PodGroupScheduled")].message
    schema:
      openAPIV3Schema:
        description: >-
          A CompositePodGroup schedules several groups as one, each with its own policy and
          topology. A PodGroup or another CompositePodGroup joins through
          spec.parentCompositePodGroupName. A tree is at most 4 deep.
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
              How the child groups are scheduled. Only schedulingPolicy.gang.minGroupCount can be
              changed later.
            type: object
            required: [schedulingPolicy]
            x-kubernetes-validations:
            - rule: >-
                !(has(self.disruptionMode) && self.disruptionMode == 'PodGroup' &&
                has(self.schedulingPolicy) && has(self.schedulingPolicy.basic))
              message: PodGroup needs the gang policy
              fieldPath: .disruptionMode
            - rule: >-
                has(oldSelf.podGroupTemplateRef) ? has(self.podGroupTemplateRef) &&
                self.podGroupTemplateRef == oldSelf.podGroupTemplateRef :
                !has(self.podGroupTemplateRef)
              message: field is immutable
              fieldPath: .podGroupTemplateRef
            - rule: >-
                has(oldSelf.parentCompositePodGroupName) ? has(self.parentCompositePodGroupName) &&
                self.parentCompositePodGroupName == oldSelf.parentCompositePodGroupName :
                !has(self.parentCompositePodGroupName)
              message: field is immutable
              fieldPath: .parentCompositePodGroupName
            - rule: >-
                has(oldSelf.disruptionMode) ? has(self.disruptionMode) && self.disruptionMode ==
                oldSelf.disruptionMode : !has(self.disruptionMode)
              message: field is immutable
              fieldPath: .disruptionMode
            - rule: >-
                has(oldSelf.schedulingConstraints) ? has(self.schedulingConstraints) &&
                self.schedulingConstraints == oldSelf.schedulingConstraints :
                !has(self.schedulingConstraints)
              message: field is immutable
              fieldPath: .schedulingConstraints
            - rule: >-
                has(oldSelf.priorityClassName) ? has(self.priorityClassName) &&
                self.priorityClassName == oldSelf.priorityClassName : !has(self.priorityClassName)
              message: field is immutable
              fieldPath: .priorityClassName
            - rule: >-
                has(oldSelf.priority) ? has(self.priority) && self.priority == oldSelf.priority :
                !has(self.priority)
              message: field is immutable
              fieldPath: .priority
            - rule: >-
                has(oldSelf.preemptionPolicy) ? has(self.preemptionPolicy) && self.preemptionPolicy
                == oldSelf.preemptionPolicy : !has(self.preemptionPolicy)
              message: field is immutable
              fieldPath: .preemptionPolicy
            properties:
              schedulingPolicy:
                description: >-
                  Whether the child groups start together (gang) or each as it fits (basic). Set
                  exactly one. Only gang.minGroupCount can be changed later.
                type: object
                x-kubernetes-validations:
                - rule: has(self.basic) != has(self.gang)
                  message: set exactly one of basic and gang
                - rule: has(self.gang) == has(oldSelf.gang)
                  message: cannot change between basic and gang
                properties:
                  basic:
                    description: >-
                      Start whichever child groups fit, with no minimum. Written as `basic: {}`.
                    type: object
                  gang:
                    description: >-
                      Start nothing until at least minGroupCount child groups can all be placed.
                    type: object
                    required: [minGroupCount]
                    properties:
                      minGroupCount:
                        description: >-
                          How many child groups must start together. Those already started count,
                          and further ones join as they fit. Raising it never evicts running pods.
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
                      Levels of the network to keep the pods within, widest first, such as block and
                      then rack. At most 8.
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
                            Required (the default) puts all pods on nodes that share one value of
                            the label. Preferred spans as few values as it can.
                          type: string
                          enum: [Required, Preferred]
                          default: Required
              disruptionMode:
                description: >-
                  What preemption evicts. Pod (the default) leaves that to each child group.
                  PodGroup evicts the pods of all child groups or none, and needs the gang policy.
                  Immutable.
                type: string
                enum: [Pod, PodGroup]
                default: Pod
              priorityClassName:
                description: The PriorityClass that gives the group its priority. Immutable.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
              priority:
                description: >-
                  The group's priority; higher goes first. With neither this nor priorityClassName,
                  the group has the lowest priority of its pods. It queues and preempts at no more
                  than its pods' priority, unless the operator trusts the namespace. Immutable.
                type: integer
                format: int32
                minimum: -2147483648
                maximum: 1000000000
              preemptionPolicy:
                description: >-
                  Whether the group may evict pods of lower priority. When unset it may, unless one
                  of its pods says Never. Immutable.
                type: string
                enum: [PreemptLowerPriority, Never]
              podGroupTemplateRef:
                description: >-
                  The template that this group was made from, for the record. Nothing is read from
                  it. Immutable.
                type: object
                nullable: true  # Upstream writes null when this is unset.
                required: [workload]
                properties:
                  workload:
                    description: A template in a Workload of this namespace.
                    type: object
                    required: [workloadName, podGroupTemplateName]
                    properties:
                      workloadName:
                        description: The name of the Workload.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      podGroupTemplateName:
                        description: The name of an entry in the Workload's spec.podGroupTemplates.
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
              parentCompositePodGroupName:
                description: >-
                  The CompositePodGroup in this namespace that this one is a child of. Unset on the
                  root. Immutable.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
          status:
            description: What the scheduler last observed. Written by Gangline.
            type: object
            properties:
              conditions:
                description: >-
                  PodGroupScheduled says whether the group has started and, if not, why it waits.
                  Degraded says that it holds nodes while below its minimum.
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, message, lastTransitionTime]
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                      minLength: 1
                      maxLength: 316
                    status:
                      description: Whether the condition holds.
                      type: string
                      enum: ['True', 'False', Unknown]
                    reason:
                      description: The cause, as one CamelCase word.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    message:
                      description: The cause, for people.
                      type: string
                      maxLength: 32768
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The metadata.generation that the condition was based on.
                      type: integer
                      format: int64
                      minimum: 0
              held:
                description: The room that is kept for the group while it waits.
                type: object
                properties:
                  reason:
                    description: Preemption, LongWait, or Replacement for a member that it lost.
                    type: string
                  nodes:
                    description: On how many nodes room is kept.
                    type: integer
                    format: int32
                  nodeNames:
                    description: The first 32 of them.
                    type: array
                    x-kubernetes-list-type: atomic
                    items: {type: string}
              members:
                description: How many members the scheduler knows of, bound or not.
                type: integer
                format: int32
                minimum: 0
              bound:
                description: How many members are bound to nodes.
                type: integer
                format: int32
                minimum: 0
