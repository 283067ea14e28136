---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: slurmcontrollerhealths.health.slurm.io
spec:
  group: health.slurm.io
  names:
    kind: SlurmControllerHealth
    plural: slurmcontrollerhealths
    shortNames:
    - sch
    singular: slurmcontrollerhealth
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .status.conditions[?(@.type=="FailoverReady")].reason
      name: Failover
      type: string
    - jsonPath: .status.conditions[?(@.type=="Remediating")].reason
      name: State
      type: string
    - jsonPath: .status.consecutiveFailures
      name: Failures
      type: integer
    - jsonPath: .status.podName
      name: Pod
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.remediation
      name: Mode
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Remediating")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Watches one slurmctld, and restarts or moves it when it fails.
        properties:
          spec:
            description: How one slurmctld is watched, and what may be done when it fails.
            properties:
              checkInterval:
                default: 15s
                description: Time between checks while all is well.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 15s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              failureThreshold:
                default: 3
                description: Failures in a row before anything is done.
                format: uint32
                maximum: 1000.0
                minimum: 1.0
                type: integer
              fencing:
                default:
                  exclusiveDrivers: []
                description: What makes it safe to force-delete the pod from a node that does not answer.
                properties:
                  exclusiveDrivers:
                    default: []
                    description: CSI drivers whose detach cuts the old node off from a ReadWriteOnce volume.
                    items:
                      type: string
                    maxItems: 16
                    type: array
                  powerOffCronJob:
                    description: >-
                      A suspended CronJob in this namespace whose Job powers off the node
                      $FLURM_NODE_NAME.
                    maxLength: 52
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
              lateAnswerTimeout:
                default: 30s
                description: An answer that comes within this long still ends the run of failures.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 15s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              nodes:
                default:
                  cooldown: 30m
                  cutOffTimeout: 10s
                  handOver:
                    conditions:
                    - reason: NodeDraining
                      type: SoperatorChecksNodeMaintenance
                    silentNodeConditions:
                    - reason: NodeDrained
                      type: SlurmNodeDrain
                    unfenced: false
                    unfencedAfter: 5m
                  maxRemovals: 2
                  removal: HandOver
                  silenceTimeout: 15s
                  window: 24h
                description: Declaring a node failed, and removing it.
                properties:
                  cooldown:
                    default: 30m
                    description: Time between two removals.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  cutOffTimeout:
                    default: 10s
                    description: How long the Service may drop a slurmctld that still runs on a silent node.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  handOver:
                    default:
                      conditions:
                      - reason: NodeDraining
                        type: SoperatorChecksNodeMaintenance
                      silentNodeConditions:
                      - reason: NodeDrained
                        type: SlurmNodeDrain
                      unfenced: false
                      unfencedAfter: 5m
                    description: >-
                      The conditions that ask another operator to remove a node. By default,
                      soperatorchecks'.
                    properties:
                      conditions:
                        default:
                        - reason: NodeDraining
                          type: SoperatorChecksNodeMaintenance
                        description: Set to True on every failed node.
                        items:
                          description: A Node condition to set to True.
                          properties:
                            reason:
                              description: Its reason.
                              maxLength: 128
                              minLength: 1
                              type: string
                            type:
                              description: Its type.
                              maxLength: 316
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: the Ready condition belongs to the kubelet
                                rule: self != 'Ready'
                          required:
                          - reason
                          - type
                          type: object
                        maxItems: 8
                        minItems: 1
                        type: array
                      silentNodeConditions:
                        default:
                        - reason: NodeDrained
                          type: SlurmNodeDrain
                        description: Also set on a silent node, in place of the agent that can no longer run there.
                        items:
                          description: A Node condition to set to True.
                          properties:
                            reason:
                              description: Its reason.
                              maxLength: 128
                              minLength: 1
                              type: string
                            type:
                              description: Its type.
                              maxLength: 316
                              minLength: 1
                              type: string
                              x-kubernetes-validations:
                              - message: the Ready condition belongs to the kubelet
                                rule: self != 'Ready'
                          required:
                          - reason
                          - type
                          type: object
                        maxItems: 8
                        type: array
                      unfenced:
                        default: false
                        description: |-
                          Also hand over a node that slurmctld is still on, for want of a fence. Kubernetes starts a
                          second slurmctld once that Node is deleted, so whoever deletes it must stop the machine first.
                        type: boolean
                      unfencedAfter:
                        default: 5m
                        description: How long such a node must be silent.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                    type: object
                  maxRemovals:
                    default: 2
                    description: >-
                      Removals allowed in one window. One more blocks all removals until a manual
                      reset.
                    format: uint32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  removal:
                    default: HandOver
                    description: "What becomes of a failed node: HandOver, Delete or Keep."
                    enum:
                    - HandOver
                    - Delete
                    - Keep
                    type: string
                  silenceTimeout:
                    default: 15s
                    description: How long the node must be NotReady, or its Lease not renewed.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  window:
                    default: 24h
                    description: The sliding window of maxRemovals.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                type: object
                x-kubernetes-validations:
                - message: silenceTimeout must be at least 12s, as a healthy kubelet renews only every 10s
                  rule: duration(self.silenceTimeout) >= duration('12s')
                - message: cooldown must not be longer than window
                  rule: duration(self.cooldown) <= duration(self.window)
              paused:
                default: false
                description: Keep probing, but change nothing.
                type: boolean
              probeTimeout:
                default: 3s
                description: A probe with no answer after this long counts as a failure.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 15s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              pulseInterval:
                default: 2s
                description: >-
                  Time between bare connections, whose failure brings the next check forward. 0s
                  for none.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 15s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              remediation:
                default: Node
                description: "How far remediation may go: Observe, Pod or Node."
                enum:
                - Observe
                - Pod
                - Node
                type: string
              restarts:
                default:
                  gracePeriod: 5s
                  hungGracePeriod: 2s
                  inPlace: false
                  limit: 5
                  perNode: 2
                  terminatingTimeout: 30s
                  window: 1h
                description: Restarting slurmctld.
                properties:
                  gracePeriod:
                    default: 5s
                    description: >-
                      Time for a live slurmctld to save its state. 0s acts as 1s, the least that
                      waits for its end.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  hungGracePeriod:
                    default: 2s
                    description: The most that is given to one that does not even close a connection.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  inPlace:
                    default: false
                    description: >-
                      First end an unresponsive slurmctld inside its container, which spares the pod
                      and its mounts.
                    type: boolean
                  limit:
                    default: 5
                    description: Restarts and failovers allowed in one window.
                    format: uint32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  perNode:
                    default: 2
                    description: Restarts that did not help before the next one moves to another node.
                    format: uint32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  terminatingTimeout:
                    default: 30s
                    description: A pod that is still there this long after its grace period has a failed node.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  window:
                    default: 1h
                    description: The sliding window of the limit.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                type: object
                x-kubernetes-validations:
                - message: window must be at least 1s
                  rule: duration(self.window) >= duration('1s')
              retryInterval:
                default: 3s
                description: Time between checks after a failure.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 15s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              stallTimeout:
                default: 2m
                description: >-
                  How long sinfo may fail while slurmctld answers ping, computes, or waits for a
                  disk or a lock.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 15s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              startupTimeout:
                default: 5m
                description: >-
                  How long a container may take to start, and slurmctld to answer after a start
                  or a reconfigure.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 500ms, 15s or 1h30m
                  rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
              target:
                description: The slurmctld pod. By default it is found by the labels of Soperator or Slinky.
                nullable: true
                properties:
                  container:
                    description: By default the container named slurmctld, or else the only one.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                  selector:
                    description: Must match exactly one pod in the resource's namespace.
                    nullable: true
                    properties:
                      matchLabels:
                        additionalProperties:
                          pattern: ^[A-Za-z0-9._-]{0,63}$
                          type: string
                        description: Labels that the pod must all have.
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: must name a label, or it would match every pod
                          rule: size(self) > 0
                        - message: every key must be the name of a label
                          rule: self.all(key, key.matches('^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$'))
                    required:
                    - matchLabels
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - message: checkInterval must be at least 1s
              rule: duration(self.checkInterval) >= duration('1s')
            - message: retryInterval must be at least 1s
              rule: duration(self.retryInterval) >= duration('1s')
            - message: pulseInterval must be 0s, or at least 1s
              rule: >-
                duration(self.pulseInterval) == duration('0s') || duration(self.pulseInterval)
                >= duration('1s')
            - message: probeTimeout must be at least 1s
              rule: duration(self.probeTimeout) >= duration('1s')
            - message: lateAnswerTimeout must not be shorter than probeTimeout
              rule: duration(self.lateAnswerTimeout) >= duration(self.probeTimeout)
            - message: stallTimeout must not be shorter than probeTimeout
              rule: duration(self.stallTimeout) >= duration(self.probeTimeout)
          status:
            description: The health of one slurmctld. A result that is not known is left out.
            nullable: true
            properties:
              conditions:
                default: []
                description: Healthy, Monitoring, FailoverReady, Remediating and NodeRemovalBlocked.
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              consecutiveFailures:
                default: 0
                description: Checks that have failed in a row.
                format: uint32
                minimum: 0.0
                type: integer
              failover:
                description: The move off a failed node that is under way.
                nullable: true
                properties:
                  attachment:
                    description: The VolumeAttachment that ties the state to the node.
                    nullable: true
                    type: string
                  fault:
                    description: What was wrong.
                    enum:
                    - Unresponsive
                    - Stalled
                    - Crashing
                    - NeverStarted
                    - RestartsFailing
                    - StuckTerminating
                    - NodeSilent
                    - CutOff
                    - Requested
                    type: string
                  fence:
                    description: What stops the old slurmctld from writing.
                    enum:
                    - ExclusiveVolume
                    - Guard
                    - PowerOffJob
                    nullable: true
                    type: string
                  node:
                    description: The failed node.
                    properties:
                      name:
                        description: The node's name.
                        type: string
                      uid:
                        description: The node's UID.
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                  pod:
                    description: The pod that has to go.
                    properties:
                      name:
                        description: The pod's name.
                        type: string
                      uid:
                        description: The pod's UID.
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                  time:
                    description: When it was decided.
                    format: date-time
                    type: string
                required:
                - fault
                - node
                - pod
                - time
                type: object
              kubeletHealthy:
                description: Whether the node is Ready and renews its Lease.
                nullable: true
                type: boolean
              lastPingCheck:
                description: When scontrol ping last gave a result.
                format: date-time
                nullable: true
                type: string
              lastSinfoCheck:
                description: When sinfo last gave a result.
                format: date-time
                nullable: true
                type: string
              lostJobs:
                description: >-
                  Jobs that a crash lost. Without slurmctld-guard, only those whose script was
                  emptied.
                nullable: true
                properties:
                  recent:
                    description: The latest crashes that the guard has on record, oldest first.
                    items:
                      description: What one crash lost.
                      properties:
                        count:
                          description: How many there are.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        ids:
                          description: Their ids, such as 2-5,9.
                          type: string
                        term:
                          description: >-
                            The start of the guard that found the jobs. It names the directory of their
                            scripts.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        time:
                          description: When the controller learned of them.
                          format: date-time
                          type: string
                      required:
                      - count
                      - ids
                      - term
                      - time
                      type: object
                    type: array
                  unchecked:
                    description: Why the guard cannot look for lost jobs.
                    nullable: true
                    type: string
                type: object
              nodeName:
                description: The node of the slurmctld pod.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              overallHealthy:
                description: True when ping and sinfo both answer, false when slurmctld is known to fail.
                nullable: true
                type: boolean
              pingHealthy:
                description: Whether scontrol ping answers in the pod.
                nullable: true
                type: boolean
              podName:
                description: The slurmctld pod.
                nullable: true
                type: string
              probes:
                description: What the probes have learned, kept for the next leader.
                nullable: true
                properties:
                  answeredRun:
                    description: Tells the slurmctld that last answered from one that has been executed since.
                    format: uint64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  armed:
                    description: >-
                      The probes that have passed. Until one has, its failure may be a wrong config
                      or a firewall.
                    items:
                      description: A way of asking whether slurmctld answers.
                      enum:
                      - Ping
                      - Sinfo
                      - Tcp
                      - Service
                      type: string
                    type: array
                  config:
                    description: What the probes took from slurm.conf.
                    nullable: true
                    properties:
                      port:
                        description: SlurmctldPort.
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        type: integer
                      settings:
                        description: The lines that a client needs in order to be believed.
                        items:
                          type: string
                        type: array
                      stateDirectory:
                        description: StateSaveLocation, with its symbolic links resolved.
                        type: string
                    required:
                    - port
                    - settings
                    - stateDirectory
                    type: object
                  guard:
                    description: The last slurmctld-guard that was seen running.
                    nullable: true
                    properties:
                      pod:
                        description: The UID of its pod.
                        type: string
                      term:
                        description: The ticket under which it ran.
                        format: uint64
                        minimum: 0.0
                        type: integer
                    required:
                    - pod
                    - term
                    type: object
                  revision:
                    description: The StatefulSet revision of the pod in which the probes last looked for a guard.
                    nullable: true
                    type: string
                  startedContainer:
                    description: The last container that has answered, and so is past its start.
                    nullable: true
                    type: string
                  workload:
                    description: The UID of the StatefulSet.
                    type: string
                required:
                - armed
                - workload
                type: object
              restarts:
                description: Recent restarts and failovers, oldest first.
                items:
                  description: A decision to replace the slurmctld of one pod.
                  properties:
                    fault:
                      description: What was wrong.
                      enum:
                      - Unresponsive
                      - Stalled
                      - Crashing
                      - NeverStarted
                      - RestartsFailing
                      - StuckTerminating
                      - NodeSilent
                      - CutOff
                      - Requested
                      type: string
                    node:
                      description: The pod's node.
                      type: string
                    pod:
                      description: The pod.
                      properties:
                        name:
                          description: The pod's name.
                          type: string
                        uid:
                          description: The pod's UID.
                          type: string
                      required:
                      - name
                      - uid
                      type: object
                    process:
                      description: The process that is ended in place. If that does not help, the pod is deleted.
                      nullable: true
                      type: string
                    recovered:
                      description: Whether slurmctld has been healthy since.
                      type: boolean
                    time:
                      description: When it was decided.
                      format: date-time
                      type: string
                  required:
                  - fault
                  - node
                  - pod
                  - recovered
                  - time
                  type: object
                type: array
              serviceHealthy:
                description: >-
                  Whether slurmctld answers through its Service. A failure here never causes a
                  restart.
                nullable: true
                type: boolean
              sinfoHealthy:
                description: Whether sinfo answers in the pod.
                nullable: true
                type: boolean
              tcpHealthy:
                description: Whether slurmctld answers on the pod's address.
                nullable: true
                type: boolean
            type: object
        required:
        - spec
        title: SlurmControllerHealth
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: slurmcontrollers.health.slurm.io
spec:
  group: health.slurm.io
  names:
    kind: SlurmController
    plural: slurmcontrollers
    shortNames:
    - slurmctld
    singular: slurmcontroller
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.readyPlaceholders
      name: Placeholders
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Reconciled")].reason
      name: Changes
      type: string
    - jsonPath: .status.conditions[?(@.type=="Reconciled")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: One slurmctld that survives the loss of its node.
        properties:
          spec:
            description: One slurmctld that survives the loss of its node.
            properties:
              auth:
                description: The key for the AuthType that slurm.conf names.
                properties:
                  jwtSecretName:
                    description: >-
                      A Secret with jwt_hs256.key, which appears in /etc/slurm. A change restarts
                      slurmctld.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  mungeImage:
                    description: An image with munged, munge and coreutils, if the main one has none.
                    maxLength: 512
                    nullable: true
                    pattern: ^\S+$
                    type: string
                  secretName:
                    description: >-
                      A Secret with munge.key, or for auth/slurm with slurm.key. A change restarts
                      slurmctld.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - secretName
                type: object
              clusterIP:
                description: A fixed address for the Service, so that Slurm needs no DNS.
                maxLength: 45
                nullable: true
                type: string
              config:
                description: slurm.conf and the files beside it.
                properties:
                  configMapName:
                    description: |-
                      A ConfigMap whose keys become the files of /etc/slurm. A change is checked, and then
                      reconfigures or restarts slurmctld.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - configMapName
                type: object
              env:
                description: Environment variables for slurmctld, as in a container.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              guard:
                default: {}
                description: The settings of slurmctld-guard.
                properties:
                  durability:
                    description: |-
                      Whether sbatch is answered only once its job is on the disk. By default Preferred: where
                      this Slurm allows it. With Required, slurmctld does not start otherwise.
                    enum:
                    - Preferred
                    - Required
                    - Disabled
                    - null
                    nullable: true
                    type: string
                  leaseTimeoutSeconds:
                    description: How long a successor waits for a silent slurmctld's lease. By default 10.
                    format: uint16
                    maximum: 3600.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  restore:
                    description: >-
                      The name of a snapshot to go back to. It is restored once, so the field may
                      stay.
                    maxLength: 253
                    nullable: true
                    pattern: ^[-_.:A-Za-z0-9]+$
                    type: string
                  snapshotIntervalSeconds:
                    description: The time between snapshots of the state, or 0 for no schedule. By default 3600.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  snapshotSharePercent:
                    description: How much of the volume the snapshots may take. By default 10.
                    format: uint8
                    maximum: 50.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
              guardImage:
                description: |-
                  The image that slurmctld-guard is copied from. By default the controller's own, as it was
                  when the pod last changed for another reason.
                maxLength: 512
                nullable: true
                pattern: ^\S+$
                type: string
              health:
                description: >-
                  The spec of the SlurmControllerHealth. Without it, that resource may be edited
                  directly.
                nullable: true
                properties:
                  checkInterval:
                    default: 15s
                    description: Time between checks while all is well.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  failureThreshold:
                    default: 3
                    description: Failures in a row before anything is done.
                    format: uint32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  fencing:
                    default:
                      exclusiveDrivers: []
                    description: What makes it safe to force-delete the pod from a node that does not answer.
                    properties:
                      exclusiveDrivers:
                        default: []
                        description: CSI drivers whose detach cuts the old node off from a ReadWriteOnce volume.
                        items:
                          type: string
                        maxItems: 16
                        type: array
                      powerOffCronJob:
                        description: >-
                          A suspended CronJob in this namespace whose Job powers off the node
                          $FLURM_NODE_NAME.
                        maxLength: 52
                        nullable: true
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    type: object
                  lateAnswerTimeout:
                    default: 30s
                    description: An answer that comes within this long still ends the run of failures.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  nodes:
                    default:
                      cooldown: 30m
                      cutOffTimeout: 10s
                      handOver:
                        conditions:
                        - reason: NodeDraining
                          type: SoperatorChecksNodeMaintenance
                        silentNodeConditions:
                        - reason: NodeDrained
                          type: SlurmNodeDrain
                        unfenced: false
                        unfencedAfter: 5m
                      maxRemovals: 2
                      removal: HandOver
                      silenceTimeout: 15s
                      window: 24h
                    description: Declaring a node failed, and removing it.
                    properties:
                      cooldown:
                        default: 30m
                        description: Time between two removals.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                      cutOffTimeout:
                        default: 10s
                        description: How long the Service may drop a slurmctld that still runs on a silent node.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                      handOver:
                        default:
                          conditions:
                          - reason: NodeDraining
                            type: SoperatorChecksNodeMaintenance
                          silentNodeConditions:
                          - reason: NodeDrained
                            type: SlurmNodeDrain
                          unfenced: false
                          unfencedAfter: 5m
                        description: >-
                          The conditions that ask another operator to remove a node. By default,
                          soperatorchecks'.
                        properties:
                          conditions:
                            default:
                            - reason: NodeDraining
                              type: SoperatorChecksNodeMaintenance
                            description: Set to True on every failed node.
                            items:
                              description: A Node condition to set to True.
                              properties:
                                reason:
                                  description: Its reason.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                type:
                                  description: Its type.
                                  maxLength: 316
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the Ready condition belongs to the kubelet
                                    rule: self != 'Ready'
                              required:
                              - reason
                              - type
                              type: object
                            maxItems: 8
                            minItems: 1
                            type: array
                          silentNodeConditions:
                            default:
                            - reason: NodeDrained
                              type: SlurmNodeDrain
                            description: Also set on a silent node, in place of the agent that can no longer run there.
                            items:
                              description: A Node condition to set to True.
                              properties:
                                reason:
                                  description: Its reason.
                                  maxLength: 128
                                  minLength: 1
                                  type: string
                                type:
                                  description: Its type.
                                  maxLength: 316
                                  minLength: 1
                                  type: string
                                  x-kubernetes-validations:
                                  - message: the Ready condition belongs to the kubelet
                                    rule: self != 'Ready'
                              required:
                              - reason
                              - type
                              type: object
                            maxItems: 8
                            type: array
                          unfenced:
                            default: false
                            description: |-
                              Also hand over a node that slurmctld is still on, for want of a fence. Kubernetes starts a
                              second slurmctld once that Node is deleted, so whoever deletes it must stop the machine first.
                            type: boolean
                          unfencedAfter:
                            default: 5m
                            description: How long such a node must be silent.
                            maxLength: 24
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration such as 500ms, 15s or 1h30m
                              rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                        type: object
                      maxRemovals:
                        default: 2
                        description: >-
                          Removals allowed in one window. One more blocks all removals until a manual
                          reset.
                        format: uint32
                        maximum: 100.0
                        minimum: 1.0
                        type: integer
                      removal:
                        default: HandOver
                        description: "What becomes of a failed node: HandOver, Delete or Keep."
                        enum:
                        - HandOver
                        - Delete
                        - Keep
                        type: string
                      silenceTimeout:
                        default: 15s
                        description: How long the node must be NotReady, or its Lease not renewed.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                      window:
                        default: 24h
                        description: The sliding window of maxRemovals.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                    type: object
                    x-kubernetes-validations:
                    - message: silenceTimeout must be at least 12s, as a healthy kubelet renews only every 10s
                      rule: duration(self.silenceTimeout) >= duration('12s')
                    - message: cooldown must not be longer than window
                      rule: duration(self.cooldown) <= duration(self.window)
                  paused:
                    default: false
                    description: Keep probing, but change nothing.
                    type: boolean
                  probeTimeout:
                    default: 3s
                    description: A probe with no answer after this long counts as a failure.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  pulseInterval:
                    default: 2s
                    description: >-
                      Time between bare connections, whose failure brings the next check forward. 0s
                      for none.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  remediation:
                    default: Node
                    description: "How far remediation may go: Observe, Pod or Node."
                    enum:
                    - Observe
                    - Pod
                    - Node
                    type: string
                  restarts:
                    default:
                      gracePeriod: 5s
                      hungGracePeriod: 2s
                      inPlace: false
                      limit: 5
                      perNode: 2
                      terminatingTimeout: 30s
                      window: 1h
                    description: Restarting slurmctld.
                    properties:
                      gracePeriod:
                        default: 5s
                        description: >-
                          Time for a live slurmctld to save its state. 0s acts as 1s, the least that
                          waits for its end.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                      hungGracePeriod:
                        default: 2s
                        description: The most that is given to one that does not even close a connection.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                      inPlace:
                        default: false
                        description: >-
                          First end an unresponsive slurmctld inside its container, which spares the pod
                          and its mounts.
                        type: boolean
                      limit:
                        default: 5
                        description: Restarts and failovers allowed in one window.
                        format: uint32
                        maximum: 100.0
                        minimum: 1.0
                        type: integer
                      perNode:
                        default: 2
                        description: Restarts that did not help before the next one moves to another node.
                        format: uint32
                        maximum: 100.0
                        minimum: 1.0
                        type: integer
                      terminatingTimeout:
                        default: 30s
                        description: A pod that is still there this long after its grace period has a failed node.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                      window:
                        default: 1h
                        description: The sliding window of the limit.
                        maxLength: 24
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 500ms, 15s or 1h30m
                          rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                    type: object
                    x-kubernetes-validations:
                    - message: window must be at least 1s
                      rule: duration(self.window) >= duration('1s')
                  retryInterval:
                    default: 3s
                    description: Time between checks after a failure.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  stallTimeout:
                    default: 2m
                    description: >-
                      How long sinfo may fail while slurmctld answers ping, computes, or waits for a
                      disk or a lock.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  startupTimeout:
                    default: 5m
                    description: >-
                      How long a container may take to start, and slurmctld to answer after a start
                      or a reconfigure.
                    maxLength: 24
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 500ms, 15s or 1h30m
                      rule: self.matches('^([0-9]{1,5}(ms|s|m|h))+$')
                  target:
                    description: The slurmctld pod. By default it is found by the labels of Soperator or Slinky.
                    nullable: true
                    properties:
                      container:
                        description: By default the container named slurmctld, or else the only one.
                        maxLength: 63
                        minLength: 1
                        nullable: true
                        type: string
                      selector:
                        description: Must match exactly one pod in the resource's namespace.
                        nullable: true
                        properties:
                          matchLabels:
                            additionalProperties:
                              pattern: ^[A-Za-z0-9._-]{0,63}$
                              type: string
                            description: Labels that the pod must all have.
                            maxProperties: 32
                            type: object
                            x-kubernetes-validations:
                            - message: must name a label, or it would match every pod
                              rule: size(self) > 0
                            - message: every key must be the name of a label
                              rule: self.all(key, key.matches('^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$'))
                        required:
                        - matchLabels
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: checkInterval must be at least 1s
                  rule: duration(self.checkInterval) >= duration('1s')
                - message: retryInterval must be at least 1s
                  rule: duration(self.retryInterval) >= duration('1s')
                - message: pulseInterval must be 0s, or at least 1s
                  rule: >-
                    duration(self.pulseInterval) == duration('0s') || duration(self.pulseInterval)
                    >= duration('1s')
                - message: probeTimeout must be at least 1s
                  rule: duration(self.probeTimeout) >= duration('1s')
                - message: lateAnswerTimeout must not be shorter than probeTimeout
                  rule: duration(self.lateAnswerTimeout) >= duration(self.probeTimeout)
                - message: stallTimeout must not be shorter than probeTimeout
                  rule: duration(self.stallTimeout) >= duration(self.probeTimeout)
              image:
                description: An image with slurmctld, scontrol, sinfo, sh and coreutils.
                maxLength: 512
                pattern: ^\S+$
                type: string
              imagePullSecrets:
                description: Names of Secrets for pulling the images.
                items:
                  type: string
                type: array
              placement:
                default: {}
                description: Where slurmctld and the placeholders may run.
                properties:
                  nodeAffinity:
                    description: As in a pod's affinity.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: As in a pod.
                    type: object
                  tolerations:
                    description: As in a pod.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
              podAnnotations:
                additionalProperties:
                  type: string
                description: Annotations for the pods.
                type: object
              podLabels:
                additionalProperties:
                  type: string
                description: More labels for the pods.
                type: object
              resources:
                description: The requests and limits of slurmctld, and of each placeholder.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              runAsGroup:
                description: The gid of SlurmUser in the image. By default the same as the uid.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              runAsUser:
                description: |-
                  The uid of SlurmUser in the image. Leave it out only where the cluster assigns one, as
                  OpenShift does.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              size:
                default: 1
                description: One slurmctld, and size - 1 placeholders on other nodes. 0 stops slurmctld.
                format: uint8
                maximum: 100.0
                minimum: 0.0
                type: integer
              storage:
                description: The volume for the state. It is never deleted.
                properties:
                  accessMode:
                    default: ReadWriteOnce
                    description: The access mode of that claim.
                    enum:
                    - ReadWriteOnce
                    - ReadWriteMany
                    type: string
                  className:
                    description: A StorageClass of SSDs, for the claim NAME-state.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  existingClaim:
                    description: >-
                      A claim of your own to use instead. A state at its top is taken over by the
                      guard.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  size:
                    default: 10Gi
                    description: The size of that claim. It can grow if the class allows.
                    pattern: ^[1-9][0-9]{0,8}(\.[0-9]{1,3})?[MGT]i?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set either className or existingClaim
                  rule: has(self.className) != has(self.existingClaim)
              volumeMounts:
                description: Where slurmctld sees them, as in a container.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              volumes:
                description: More volumes, as in a pod.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required:
            - auth
            - config
            - image
            - storage
            type: object
            x-kubernetes-validations:
            - message: "health.target is set for you: leave it out"
              rule: "!has(self.health) || !has(self.health.target)"
          status:
            description: >-
              How far the workload has come. Health and lost jobs are in the
              SlurmControllerHealth.
            nullable: true
            properties:
              conditions:
                default: []
                description: Reconciled and Ready.
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeName:
                description: The node of the slurmctld pod.
                nullable: true
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                nullable: true
                type: integer
              readyPlaceholders:
                default: 0
                description: Placeholders that are running.
                format: uint64
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: SlurmController
        type: object
        x-kubernetes-validations:
        - message: the name must start with a letter, and be at most 40 of a-z, 0-9 and '-'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
