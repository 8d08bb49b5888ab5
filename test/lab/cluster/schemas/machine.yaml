# A stand-in for OpenShift's schema. It is exact only about status, which Rollcall writes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.machine.openshift.io
spec:
  group: machine.openshift.io
  names: { kind: Machine, plural: machines }
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status:
              type: object
              properties:
                phase: { type: string }
                lastUpdated: { type: string, format: date-time }
                providerStatus: { type: object, x-kubernetes-preserve-unknown-fields: true }
                nodeRef: { type: object, x-kubernetes-map-type: atomic, additionalProperties: { type: string } }
                addresses:
                  type: array
                  items:
                    type: object
                    required: [type, address]
                    properties: { type: { type: string }, address: { type: string } }
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, lastTransitionTime]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      severity: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      lastTransitionTime: { type: string, format: date-time }
