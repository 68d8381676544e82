package systemd

import "testing"

func TestLastWordsAreTheLastProcess(t *testing.T) {
	const log = `[    9.500000] node kubelet[20]: E0101 run.go:72] "command failed" err="unknown flag: --x"
[   15.000000] node kubelet[30]: E0101 status.go:9] "Unable to register" err="no route"
[   16.000000] node kubelet[30]: I0101 server.go:1] "Started kubelet"
[100016.000000] node containerd[40]: serving: on a socket
`
	for since, want := range map[float64]string{
		0:      `E0101 run.go:72] "command failed" err="unknown flag: --x"`,
		14:     `E0101 status.go:9] "Unable to register" err="no route"`,
		15.5:   "serving: on a socket",
		200000: "",
	} {
		if got := fatalLine(messagesSince(log, since)); got != want {
			t.Errorf("since %v: got %q, want %q", since, got, want)
		}
	}
}
