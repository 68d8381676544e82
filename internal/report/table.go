package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// Table compares one input on several instance types. A finding that holds for only some of them says which.
func Table(views []View) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "INSTANCE TYPE\tPODS\tCPU\tMEMORY\tLOCAL DISKS\tERRORS")
	typesOf := map[string][]string{}
	var findings finding.List
	for _, v := range views {
		p := v.Plan
		pods, cpu, memory := allocatable(p)
		disks := "none"
		if n := len(p.Disks.Devices); n > 0 {
			disks = fmt.Sprintf("%s of %d x %d GB", p.Disks.Strategy, n, p.Facts.Capacity.NVMeDiskGB)
		} else if p.Facts.Capacity.NVMeDisks > 0 {
			disks = "unused"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\n", p.Facts.Instance.Type, pods, cpu, memory, disks, p.Findings.Count(finding.Error))
		for _, f := range p.Findings {
			if typesOf[f.String()] = append(typesOf[f.String()], p.Facts.Instance.Type); len(typesOf[f.String()]) == 1 {
				findings = append(findings, f)
			}
		}
	}
	_ = table.Flush()

	for i, f := range findings {
		if types := typesOf[f.String()]; len(types) < len(views) {
			findings[i].Message = "on " + strings.Join(types, ", ") + ": " + f.Message
		}
	}
	all := views[0]
	all.Plan.Findings = findings.Sorted()
	if len(findings) > 0 {
		out.WriteString("\n" + all.FindingsText())
	}
	return out.String() + "\n" + all.Verdict()
}
