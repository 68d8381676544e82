apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: search
spec:
  disruption:
    consolidationPolicy: WhenUnderutilized
    expireAfter: 720h
  template:
    metadata:
      labels:
        team: search
    spec:
      nodeClassRef:
        name: default
      requirements: []
      kubelet:
        maxPods: 58
