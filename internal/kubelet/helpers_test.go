package kubelet

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/tree"
)

func m5large(minor int) node.Facts {
	return node.Facts{
		Instance: node.Instance{ID: "i-0123456789abcdef0", Type: "m5.large", Region: "us-east-1", Zone: "us-east-1a"},
		Capacity: node.Capacity{VCPUs: 2, MemoryMiB: 8192, ENIs: 3, IPv4PerENI: 10},
		Image:    node.Image{Kubelet: node.Version{Major: 1, Minor: minor}},
	}
}

func shop() node.Identity {
	return node.Identity{
		ClusterName: "shop", Endpoint: "https://127.0.0.1:1", CA: "PEM\n", NodeIP: "10.0.0.10",
		DNS:      tree.Of("10.100.0.10", finding.Rule("the tenth address")),
		NodeName: tree.Of("ip-10-0-0-10.ec2.internal", finding.Rule("the private DNS name")),
	}
}

// read returns the normalized merge of sources, each the spec of a native document, named 1, 2 and so on.
func read(t testing.TB, f *finding.List, sources ...string) node.Spec {
	t.Helper()
	var merged node.Spec
	for i, text := range sources {
		documents, ok := tree.ParseYAML(text, finding.Start(strconv.Itoa(i+1), text), f)
		if !ok {
			t.Fatalf("%s: %v", text, *f)
		}
		spec := tree.Decode[node.Spec](documents[0], "", f)
		Normalize(&spec, f)
		merged.Merge(spec)
	}
	return merged
}

// clean plans sources that must give no error or warning.
func clean(t *testing.T, facts node.Facts, sources ...string) Result {
	t.Helper()
	var f finding.List
	r := Plan(read(t, &f, sources...), facts, shop(), Options{}, &f)
	if len(f) > f.Count(finding.Note) {
		t.Fatalf("findings: %v", f)
	}
	return r
}

func fileAt(t *testing.T, r Result, path string) node.File {
	t.Helper()
	for _, file := range r.Files {
		if file.Path == path {
			return file
		}
	}
	t.Fatalf("no file %s", path)
	return node.File{}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// A sample is a line of testdata/settings.txt.
type sample struct {
	verdict       string
	minor         int
	config, flags string
	says          string
	whyStricter   string
}

func samples(t testing.TB) []sample {
	t.Helper()
	text, err := os.ReadFile("testdata/settings.txt")
	if err != nil {
		t.Fatal(err)
	}
	var all []sample
	for _, line := range entries(string(text), "\n") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := append(strings.Split(line, " | "), "", "")
		verdict, release, _ := strings.Cut(columns[0], "@")
		minor, _ := strconv.Atoi(release)
		s := sample{verdict: verdict, minor: cmp.Or(minor, 34), flags: columns[1], says: columns[2], whyStricter: columns[3]}
		if end := strings.LastIndex(s.flags, "}") + 1; strings.HasPrefix(s.flags, "{") {
			s.config, s.flags = s.flags[:end], s.flags[end:]
		}
		all = append(all, s)
	}
	return all
}

func (s sample) plan(t testing.TB, facts node.Facts, id node.Identity) (Result, finding.List) {
	t.Helper()
	var f finding.List
	spec := read(t, &f, "kubelet: {config: "+cmp.Or(s.config, "{}")+", flags: ["+strconv.Quote(s.flags)+"]}")
	return Plan(spec, facts, id, Options{}, &f), f
}
