// Package systemd holds the files that the package installs for systemd, and the unit that the agent supplies.
package systemd

import _ "embed" // for the unit

// KubeletUnit is for images that have the kubelet program but no unit.
//
//go:embed supplied/kubelet.service
var KubeletUnit string
