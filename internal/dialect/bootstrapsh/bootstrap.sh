#!/bin/bash
# Joins this instance to an EKS cluster by way of nodeagent; --help lists the options.
# User-data edits this file with sed, so the set lines and the assignments
# in capitals must keep their spelling and their order.

set -o pipefail
set -o nounset
set -o errexit

words=("$@")
count=$#
slot=
while [[ $# -gt 1 ]]; do
  if [[ $1 == --kubelet-extra-args ]]; then
    KUBELET_EXTRA_ARGS=$2
    slot=$((count - $# + 1))
  fi
  shift
done

KUBELET_EXTRA_ARGS="${KUBELET_EXTRA_ARGS:-}"
USE_MAX_PODS="${USE_MAX_PODS:-true}"

# The default is not passed on, so that it overrides no config.
if [[ $USE_MAX_PODS == true ]]; then
  USE_MAX_PODS=
fi
if [[ -n $slot ]]; then
  words[slot]=$KUBELET_EXTRA_ARGS
fi

# A file that was sourced above may have set these without exporting them.
export APISERVER_ENDPOINT API_RETRY_ATTEMPTS B64_CLUSTER_CA CLUSTER_ID CONTAINERD_CONFIG_FILE \
  CONTAINER_RUNTIME DNS_CLUSTER_IP DOCKER_CONFIG_JSON ENABLE_DOCKER_BRIDGE ENABLE_LOCAL_OUTPOST \
  IP_FAMILY KUBELET_EXTRA_ARGS LOCAL_DISKS MOUNT_BPF_FS PAUSE_CONTAINER_ACCOUNT PAUSE_CONTAINER_IMAGE \
  PAUSE_CONTAINER_VERSION SERVICE_IPV4_CIDR SERVICE_IPV6_CIDR USE_MAX_PODS

exec /usr/bin/nodeagent bootstrap ${words[@]+"${words[@]}"}
