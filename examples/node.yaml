apiVersion: nodeagent/v1
kind: Node
spec:
  cluster:
    name: shop
  labels:
    example.com/zone-id: ${zoneId}
    example.com/team: ${tag:Team}
  taints:
  - key: example.com/life-cycle
    value: ${lifeCycle}
    effect: PreferNoSchedule
  kubelet:
    prefixDelegation: true
    reserveMemoryFor: maxPods
  disks:
    volumes:
    - device: /dev/xvdb
      path: /mnt/containers
      containerDirs: true
  scripts:
    timeout: 10m
    run:
    - name: announce
      stage: afterKubelet
      content: logger "kubelet is healthy"
