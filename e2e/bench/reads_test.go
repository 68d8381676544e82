//go:build bench

package bench

import (
	"testing"

	"github.com/nodeagent/nodeagent/e2e/vm"
)

// sectorsAtHealth uses only bash's builtins, so that watching reads nothing more from the disk.
// Its first probe must fail, or the count may have come late.
const sectorsAtHealth = `
	healthy() { { printf 'GET /healthz HTTP/1.0\r\n\r\n' >&0; read -r _ status _; } <> /dev/tcp/127.0.0.1/10248 && [[ $status = 200 ]]; }
	if healthy 2> /dev/null; then echo 'kubelet was healthy before the guest could be asked'; exit 1; fi
	exec {never}<> <(:)
	until healthy 2> /dev/null; do read -rt 0.05 -u $never || :; done
	while read -r _ _ device _ at _; do [[ $at != / ]] || break; done < /proc/self/mountinfo
	read -r _ _ sectors _ < /sys/dev/block/$device/stat; echo $sectors`

// reads counts what a boot takes from the root volume until kubelet is healthy. Watching for that slows a boot,
// so these are not the timed ones.
func reads(t *testing.T, results *table) {
	megabytes := func(t *testing.T, m *vm.Machine) float64 { return number(t, m.Run(sectorsAtHealth)) * 512 / 1e6 }
	read := alternate(boots(t), stacks(t, megabytes)...)
	results.compare("VM, a script and RAID0, read from the root volume until kubelet is healthy; cloud-init on both sides", "MB", read[0], read[1], noGoal)
	results.compare("The same, with no cloud-init on our side", "MB", read[0], read[2], noGoal)
	read = alternate(boots(t), floors(t, megabytes)...)
	results.compare("The same with no disks, beside a baked static config", "MB", read[0], read[1], noGoal)
}
