package bootstrapsh

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

// show spells the settings of specs on one line, with ? for what is unknown.
func show(specs ...node.Spec) string {
	var settings []string
	var walk func(path string, v *tree.Value)
	walk = func(path string, v *tree.Value) {
		if !v.Is(tree.Map) {
			settings = append(settings, path+"="+strings.ReplaceAll(v.String(), `"`, ""))
		}
		for _, key := range v.Keys() {
			walk(key, v.Get(key))
		}
	}
	for _, spec := range specs {
		walk("", tree.Encode(spec, finding.Pos{}))
	}
	return strings.ReplaceAll(strings.Join(settings, " "), node.Unknown, "?")
}

// expect checks each finding against "LINE severity: part of its message".
func expect(t *testing.T, f finding.List, want ...string) {
	t.Helper()
	matches := func(got finding.Finding, want string) bool {
		head, phrase, _ := strings.Cut(want, ": ")
		return head == fmt.Sprint(got.At.Line, " ", got.Severity) && strings.Contains(got.Message, phrase)
	}
	if !slices.EqualFunc(f, want, matches) {
		t.Errorf("findings:\n%v\nwant:\n%q", f, want)
	}
}

func TestRead(t *testing.T) {
	for _, c := range []struct {
		args, want string // args are separated by |
		findings   []string
	}{
		{"shop", "name=shop", nil},
		{"--apiserver-endpoint|https://e|--b64-cluster-ca|Q0E=|shop|--cluster-id|id|--enable-local-outpost|true",
			"certificateAuthority=Q0E= endpoint=https://e id=id name=shop outpost=true", nil},
		{"shop|--kubelet-extra-args|--max-pods=5|--use-max-pods|False|--local-disks|RAID0|--mount-bpf-fs|true|--container-runtime|containerd",
			"name=shop strategy=raid0 mountBPF=true flags=[--max-pods=5] useENILimit=false", nil},
		{"shop|--dns-cluster-ip|10.0.0.10, 10.0.0.11|--service-ipv4-cidr|10.0.0.0/16", "name=shop serviceCIDR=10.0.0.0/16 clusterDNS=[10.0.0.10,10.0.0.11]", nil},
		{"shop|--dns-cluster-ip||--kubelet-extra-args||--service-ipv4-cidr|None|", "name=shop", nil},
		{"shop|--service-ipv6-cidr|fd00::/108", "ipFamily=ipv6 name=shop serviceCIDR=fd00::/108", nil},
		{"shop|--pause-container-image|r/pause|--pause-container-version|3.9", "name=shop pauseImage=r/pause:3.9", nil},
		{"shop|--ip-family|ipv4|--ip-family|IPv6", "ipFamily=ipv6 name=shop", []string{"0 note: given again"}},
		{"shop|--enable-docker-bridge|true|--docker-config-json|{}|--pause-container-account|1|--aws-api-retry-attempts|5", "name=shop",
			[]string{"0 note: not docker", "0 note: not docker", "0 note: PAUSE_CONTAINER_IMAGE", "0 note: deadline"}},
		{"shop|--container-runtime|dockerd", "name=shop", []string{"0 warning: runs containerd"}},

		{"?|--dns-cluster-ip|?", "name=? clusterDNS=[?]", nil},
		{"?|shop|--use-max-pods|?", "name=shop", []string{"0 note: any options in it", "0 note: known only at boot"}},

		{"shop|--node-labels|a=b", "name=shop", []string{"0 warning: a kubelet flag; move it"}},
		{"--max-pods|20|shop", "name=shop", []string{"0 warning: a kubelet flag"}},
		{"shop|--kubelet-extra-args|--v=2|--max-pods=3", "name=shop flags=[--v=2]", []string{"0 warning: one pair of quotes"}},
		{"shop|--kubelet-extra-args|--v=2|--kubelet-extra-args|--v=3", "name=shop flags=[--v=3]", []string{"0 warning: only the last"}},
		{"shop|--use-max-pods=false", "name=shop", []string{"0 warning: space in place of the ="}},
		{"shop|--use-max-pods false", "name=shop", []string{"0 warning: quote only the value"}},
		{"shop|--kubelet-extra-arg|--v=2", "name=shop", []string{"0 warning: did you mean --kubelet-extra-args?", "0 warning: no such option"}},
		{" |shop", "name=shop", []string{"0 warning: continuation"}},
		{"shop| --use-max-pods|false", "name=shop", []string{"0 warning: continuation"}},
		{"shop|–use-max-pods|false", "name=shop", []string{"0 warning: typographic dash"}},
		{"shop|--use-max-pods\u00a0false", "name=shop", []string{"0 warning: no-break space"}},
		{"shop|other", "name=shop", []string{"0 warning: only one word"}},
		{"", "", []string{"0 warning: no cluster name"}},

		{"shop|--kubelet-extra-args|‘--v=2’", "name=shop", []string{"0 error: typographic quotes"}},
		{"“shop”", "name=shop", []string{"0 error: typographic quotes"}},
		{"shop|--dns-cluster-ip|--use-max-pods|false", "name=shop useENILimit=false", []string{"0 error: no value before --use-max-pods"}},
		{"shop|--dns-cluster-ip", "name=shop", []string{"0 error: no value"}},
		{"shop|--local-disks|riad0", "name=shop", []string{"0 error: did you mean raid0?"}},
		{"shop|--use-max-pods|110", "name=shop", []string{"0 error: want true or false"}},
		{"shop|--ip-family|ipv4|--service-ipv6-cidr|fd00::/108", "ipFamily=ipv4 name=shop", []string{"0 error: contradicts"}},
	} {
		t.Run(c.args, func(t *testing.T) {
			var f finding.List
			if got := show(Read(strings.Split(strings.ReplaceAll(c.args, "?", node.Unknown), "|"), finding.Pos{}, &f)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			expect(t, f, c.findings...)
		})
	}
}

func TestReadDisks(t *testing.T) {
	for _, c := range []struct {
		args, want string
		findings   []string
	}{
		{"Mount -d /data", "mountPath=/data strategy=mount", nil},
		{"--no-bind-soci raid10 --no-bind-pods-logs", "strategy=raid10 unbound=[/var/lib/soci-snapshotter-grpc,/var/log/pods]", nil},
		{"raid0 --no-bind-kubelet --no-bind-mounts", "strategy=raid0 unbound=[/var/lib/kubelet,/var/lib/containerd,/var/log/pods,/var/lib/soci-snapshotter-grpc]", nil},
		{"raid0 --no-bind-pod-logs", "strategy=raid0", []string{"0 warning: did you mean --no-bind-pods-logs?"}},
		{"raid0 --dir=/data", "strategy=raid0", []string{"0 warning: in place of the ="}},
		{"raid0 --dir", "strategy=raid0", []string{"0 error: no value"}},
		{"raid5", "", []string{"0 error: want raid0"}},
		{"", "", []string{"0 error: no strategy"}},
	} {
		t.Run(c.args, func(t *testing.T) {
			var f finding.List
			if got := show(ReadDisks(strings.Fields(c.args), finding.Pos{}, &f)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			expect(t, f, c.findings...)
		})
	}
}

func TestAnOptionBeatsItsVariable(t *testing.T) {
	env := map[string]string{"DNS_CLUSTER_IP": "10.0.0.10", "CONTAINERD_CONFIG_FILE": "/c.toml"}
	args := WithDefaults([]string{"shop", "--dns-cluster-ip", ""}, func(name string) string { return env[name] })
	if want := []string{"--containerd-config-file", "/c.toml", "shop", "--dns-cluster-ip", ""}; !slices.Equal(args, want) {
		t.Errorf("got %q, want %q", args, want)
	}
	if spec := Read(args, finding.Pos{}, new(finding.List)); spec.Containerd.ConfigFile.Value != "/c.toml" || spec.Kubelet.Config != nil {
		t.Errorf("got %+v", spec)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("shop|--kubelet-extra-args|--v=2|--token=hunter2| –x|--dir")
	f.Fuzz(func(t *testing.T, line string) {
		var findings finding.List
		args := append(strings.Split(line, "|"), "x", "--password=correct-horse")
		Read(args, finding.Pos{}, &findings)
		ReadDisks(args, finding.Pos{}, &findings)
		if text := fmt.Sprint(findings); strings.Contains(text, "correct-horse") && !strings.Contains(line, "correct-horse") {
			t.Errorf("a value is quoted: %s", text)
		}
	})
}
