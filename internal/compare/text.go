package compare

import (
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/secrets"
	"github.com/nodeagent/nodeagent/internal/term"
)

// A Report shows differences to a person.
type Report struct {
	Differences []Difference
	// InstanceType goes without saying; a difference that shows only on another says so.
	InstanceType string
	Masks        []secrets.Mask
	ShowSecrets  bool
	Style        term.Style
}

// Text returns each setting with its two values, and then a count.
func (r Report) Text() string {
	var out strings.Builder
	for _, d := range r.Differences {
		out.WriteString(r.Style.Bold(printable(d.Path)))
		if d.InstanceType != r.InstanceType {
			out.WriteString(" (on " + d.InstanceType + ")")
		}
		out.WriteString("\n" + r.side(d.Path, d.A, "-", r.Style.Red) + r.side(d.Path, d.B, "+", r.Style.Green) + r.bodies(d))
	}
	switch count := len(r.Differences); count {
	case 0:
		return "The nodes are the same.\n"
	case 1:
		return out.String() + "\n1 setting differs.\n"
	default:
		return out.String() + fmt.Sprintf("\n%d settings differ.\n", count)
	}
}

func printable(text string) string { return term.Printable(node.Display(text)) }

func (r Report) side(path string, s Setting, sign string, paint func(string) string) string {
	text := s.Text
	// Labels and taints are public in the cluster, whatever they are called.
	switch public := strings.HasPrefix(path, "node.") || s.Body != ""; {
	case !s.IsSet():
		return ""
	case text == "":
		text = `""`
	case r.ShowSecrets || public:
	case secrets.IsName(path[strings.LastIndexByte(path, '.')+1:]):
		text = secrets.Masked
	default:
		for _, mask := range r.Masks {
			text = mask.Hide(text)
		}
	}
	return paint("  "+sign+" "+printable(text)) + "\n"
}

// bodies returns the lines that differ. The user's own scripts and files may hold anything, so they are withheld.
func (r Report) bodies(d Difference) string {
	a, b := d.A.Body, d.B.Body
	if !r.ShowSecrets {
		if d.A.UserText || d.B.UserText {
			return ""
		}
		for _, mask := range r.Masks {
			a, b = mask.HideInFile(a), mask.HideInFile(b)
		}
	}
	_, hunks, _ := strings.Cut(string(diff.Diff("a", []byte(a), "b", []byte(b))), "+++ b\n")
	var out strings.Builder
	for line := range strings.Lines(hunks) {
		out.WriteString(r.Style.Faint("    "+printable(strings.TrimSuffix(line, "\n"))) + "\n")
	}
	return out.String()
}
