package instancetype

import (
	"testing"

	"github.com/nodeagent/nodeagent/internal/node"
)

func TestLookup(t *testing.T) {
	for name, want := range map[string]node.Capacity{
		"a1.2xlarge":  {VCPUs: 8, MemoryMiB: 16384, ENIs: 4, IPv4PerENI: 15},
		"m5d.4xlarge": {VCPUs: 16, MemoryMiB: 65536, ENIs: 8, IPv4PerENI: 30, NVMeDisks: 2, NVMeDiskGB: 300},
		"p5.48xlarge": {VCPUs: 192, MemoryMiB: 2097152, ENIs: 2, IPv4PerENI: 50, NVMeDisks: 8, NVMeDiskGB: 3800},
		"m5":          {}, "5.large": {}, "type": {}, "": {}, "m5.large\t2": {},
	} {
		if got, found := Lookup(name); got != want || found != (want != node.Capacity{}) {
			t.Errorf("Lookup(%q) = %+v, %v; want %+v", name, got, found, want)
		}
	}
}

func TestEveryRowIsWholeAndAsTheGeneratorWritesIt(t *testing.T) {
	types := map[string]node.Capacity{}
	for _, name := range Names() {
		c, _ := Lookup(name)
		if min(c.VCPUs, c.MemoryMiB, c.ENIs, c.IPv4PerENI) < 1 {
			t.Errorf("%s: %+v", name, c)
		}
		types[name] = c
	}
	if string(Format(types)) != table {
		t.Error("the table differs from its own rows, formatted")
	}
}
