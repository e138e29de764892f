# Fails with INIT_FAILED. Only one pod of three breaks; Muster names it and releases them all.
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata:
  name: failing-init
spec:
  groups:
    - name: worker
      replicas: 3
      template:
        spec:
          terminationGracePeriodSeconds: 1
          initContainers:
            - name: download
              image: busybox:1.37
              command:
                - sh
                - -c
                - |
                  if [ "$MUSTER_RANK" = 2 ]; then
                    echo "shard-2.tar: checksum mismatch" >&2
                    exit 10
                  fi
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "3600"]
