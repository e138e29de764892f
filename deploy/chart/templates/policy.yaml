# The launcher acts with its own rights, so only those who could do the same themselves may instruct it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-authors
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [podmuster.io]
        apiVersions: ["*"]
        resources: [musterclusters]
        operations: [CREATE, UPDATE, DELETE]
  variables:
    - name: pods
      expression: authorizer.group('').resource('pods').namespace(request.namespace)
    # Nothing launches any more then, and the garbage collector, which cannot create pods, must remove its finalizers.
    - name: ending
      expression: request.operation == 'DELETE' || oldObject != null && has(oldObject.metadata.deletionTimestamp)
  validations:
    - expression: variables.ending || variables.pods.check('create').allowed()
      messageExpression: "'writing a MusterCluster needs the right to create pods in namespace ' + request.namespace"
      reason: Forbidden
    - expression: variables.pods.check('delete').allowed()
      messageExpression: "'writing or deleting a MusterCluster needs the right to delete pods in namespace ' + request.namespace"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-authors
spec:
  policyName: muster-authors
  validationActions: [Deny]
