# Fails with IMAGE_NOT_FOUND at the second pull. Left to itself, Kubernetes would retry the pull for ever.
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata:
  name: missing-image
spec:
  groups:
    - name: worker
      replicas: 2
      template:
        spec:
          containers:
            - name: main
              image: busybox:no-such-tag
