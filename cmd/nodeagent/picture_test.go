package main

import (
	"fmt"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeagent/nodeagent/internal/containerd"
	"github.com/nodeagent/nodeagent/internal/input"
	"github.com/nodeagent/nodeagent/internal/kubelet"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/report"
	"github.com/nodeagent/nodeagent/internal/term"
)

// TestPicture holds the README's picture to what a terminal shows. UPDATE=1 draws it again.
func TestPicture(t *testing.T) {
	const name, picture = "examples/typo.sh", "../../docs/dry-run.svg"
	data, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	preview := new(inputFlags).preview([]input.File{{Name: name, Data: data}})
	p := planOn(preview, defaultInstanceType, node.Image{Kubelet: kubelet.Newest, Containerd: containerd.Newest})
	got := draw("$ nodeagent dry-run " + name + "\n" + report.View{Plan: p, Style: term.Colour}.Text())
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(picture, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, _ := os.ReadFile(picture)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s is out of date:\n%s", picture, diff)
	}
}

func draw(terminal string) string {
	const lineHeight = 17
	colours := map[string]string{"1": "#ffffff", "2": "#8b949e", "1;31": "#ff7b72", "32": "#7ee787", "1;33": "#e3b341", "36": "#79c0ff"}
	painted := regexp.MustCompile("\x1b\\[([0-9;]+)m(.*?)\x1b\\[0m")
	lines := strings.Split(strings.TrimRight(terminal, "\n"), "\n")
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="900" height="%d" font-family="monospace" font-size="13" fill="#c9d1d9">`+"\n", lineHeight*len(lines)+24)
	svg.WriteString(`<rect width="100%" height="100%" rx="6" fill="#0d1117"/>` + "\n")
	for i, line := range lines {
		line = painted.ReplaceAllStringFunc(html.EscapeString(line), func(span string) string {
			match := painted.FindStringSubmatch(span)
			return fmt.Sprintf(`<tspan fill="%s">%s</tspan>`, colours[match[1]], match[2])
		})
		fmt.Fprintf(&svg, `<text x="14" y="%d" xml:space="preserve">%s</text>`+"\n", lineHeight*i+24, line)
	}
	return svg.String() + "</svg>\n"
}
