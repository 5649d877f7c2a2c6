# A launcher and two workers start together. Run the MPI operator with --gang-scheduling=gangline,
# and install the CRD podgroups.scheduling.x-k8s.io. The operator then makes the group.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpijob
spec:
  slotsPerWorker: 1
  launcherCreationPolicy: AtStartup
  sshAuthMountPath: /home/mpiuser/.ssh
  runPolicy: {cleanPodPolicy: Running}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          schedulerName: gangline
          containers:
            - name: launcher
              image: mpioperator/mpi-pi:openmpi
              command: [mpirun, -n, "2", /home/mpiuser/pi]
              securityContext: {runAsUser: 1000}
    Worker:
      replicas: 2
      template:
        spec:
          schedulerName: gangline
          containers:
            - name: worker
              image: mpioperator/mpi-pi:openmpi
              command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
              securityContext: {runAsUser: 1000}
              resources:
                limits: {nvidia.com/gpu: 8}
