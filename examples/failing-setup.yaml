# Fails with SETUP_FAILED. The containers start, which is not the same as the cluster being up.
apiVersion: podmuster.io/v1alpha1
kind: MusterCluster
metadata:
  name: failing-setup
spec:
  groups:
    - name: worker
      replicas: 2
      setup: cp /data/requirements.txt /tmp/
      run: echo "this never runs"
      template:
        spec:
          containers:
            - name: main
              image: busybox:1.37
