// Package instancetype holds EC2's figures for each instance type, so that a boot need not ask for them.
package instancetype

import (
	_ "embed" // the table
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/node"
)

// table is refreshed by tools/instancetypes.
//
//go:embed instance-types.tsv
var table string

const header = "type\tvcpus\tmemory_mib\tenis\tipv4_per_eni\tnvme_disks\tnvme_disk_gb\n"

// Lookup finds a type such as m5.large. It parses that one row.
func Lookup(name string) (node.Capacity, bool) {
	_, rest, found := strings.Cut(table, "\n"+name+"\t")
	if !found || strings.ContainsAny(name, "\t\n") {
		return node.Capacity{}, false
	}
	var c node.Capacity
	_, err := fmt.Sscan(rest, &c.VCPUs, &c.MemoryMiB, &c.ENIs, &c.IPv4PerENI, &c.NVMeDisks, &c.NVMeDiskGB)
	return c, err == nil
}

// Names lists the known types, sorted.
func Names() []string {
	var names []string
	for row := range strings.Lines(strings.TrimPrefix(table, header)) {
		name, _, _ := strings.Cut(row, "\t")
		names = append(names, name)
	}
	return names
}

// Format writes a table in the form that this package embeds.
func Format(types map[string]node.Capacity) []byte {
	text := []byte(header)
	for _, name := range slices.Sorted(maps.Keys(types)) {
		c := types[name]
		text = fmt.Appendf(text, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n",
			name, c.VCPUs, c.MemoryMiB, c.ENIs, c.IPv4PerENI, c.NVMeDisks, c.NVMeDiskGB)
	}
	return text
}
