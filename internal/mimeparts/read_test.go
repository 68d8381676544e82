package mimeparts

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"

	"github.com/nodeagent/nodeagent/internal/finding"
)

const (
	top        = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n"
	scriptPart = "--B\nContent-Type: text/x-shellscript\n\n#!/bin/sh\na\n"
	nodeConfig = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig"
)

func gz(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	lo.Must(w.Write([]byte(text)))
	lo.Must0(w.Close())
	return out.String()
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	return lo.Must(unicode.UTF16(order, bom).NewEncoder().String(text))
}

func one(contentType, body string) string {
	return top + "--B\nContent-Type: " + contentType + "\n\n" + body + "\n--B--\n"
}

// describe gives a part as: number, subtype, position, + if cloud-init sees it, body.
func describe(p Part, _ int) string {
	_, subtype, _ := strings.Cut(p.ContentType, "/")
	return fmt.Sprintf("%d %s %s %s %s", p.Number, subtype, p.At, lo.Ternary(p.SeenByCloudInit, "+", "-"), p.Body)
}

type readCase struct {
	name, input string
	parts       []string
	findings    []string // the start of each
}

var validCases = []readCase{
	{name: "empty"},
	{name: "blank", input: " \r\n\n"},
	{name: "no parts", input: top + "--B--\n"},
	{"bare script", "\n\n#!/bin/sh\na\n", []string{"1 x-shellscript in:3 + #!/bin/sh\na\n"}, nil},
	{"bare NodeConfig", "# c\n---\n" + nodeConfig, []string{"1 node.eks.aws in:1 - # c\n---\n" + nodeConfig}, nil},
	{"YAML with a syntax error", "kind: Node\n\tspec: [", []string{"1 yaml in:1 - kind: Node\n\tspec: ["}, nil},
	{"AWS CLI output", "{\n \"UserData\": {}}", []string{"1 yaml in:1 - {\n \"UserData\": {}}"}, nil},
	{"TOML with a syntax error", "# c\n[settings.kubernetes\na/b = 1", []string{"1 toml in:1 - # c\n[settings.kubernetes\na/b = 1"}, nil},
	{"TOML with dotted keys", "settings.motd='a'", []string{"1 toml in:1 - settings.motd='a'"}, nil},
	{"indented cloud-config", "  #cloud-config\n  a:\n   - b", []string{"1 cloud-config in:1 + #cloud-config\na:\n - b"}, nil},
	{"indented #! alone", "  #!/bin/sh\ncat <<X\n  a\nX", []string{"1 x-shellscript in:1 - #!/bin/sh\ncat <<X\n  a\nX"}, nil},
	{"include", "#include-once\nhttp://a", []string{"1 x-include-once-url in:1 + #include-once\nhttp://a"}, nil},
	{"template", "## template: jinja\n#!/bin/sh", []string{"1 jinja2 in:1 + ## template: jinja\n#!/bin/sh"}, nil},
	{"payload and inner CRs", "#!/bin/sh\na\r\n\x00\xff\r", []string{"1 x-shellscript in:1 - #!/bin/sh\na\r\n\x00\xff\r"}, nil},
	{"here-document of YAML", one(TypeScript, "cat <<X\n"+nodeConfig+"\nX"), []string{"1 x-shellscript in:7 + cat <<X\n" + nodeConfig + "\nX"}, nil},
	{"here-document of MIME", one(TypeScript, "#!/bin/sh\n--other\nContent-Type: a/b"), []string{"1 x-shellscript in:7 + #!/bin/sh\n--other\nContent-Type: a/b"}, nil},
	{"here-document of a part", one(TypeScript, "cat >>a <<-'X'\n--//\nContent-Type: text/cloud-config\nX"), []string{"1 x-shellscript in:7 + cat >>a <<-'X'\n--//\nContent-Type: text/cloud-config\nX"}, nil},
	{"a letter that cloud-init cannot save", one(TypeScript, "echo é"), []string{"1 x-shellscript in:7 - echo é"}, nil},
	{"the same with no MIME", "#!/bin/sh\necho é", []string{"1 x-shellscript in:1 + #!/bin/sh\necho é"}, nil},
	{"EKS: no blank line before #!", top + "--B\nContent-Type: text/x-shellscript\n#!/bin/sh\n--B--", []string{"1 x-shellscript in:6 + #!/bin/sh"}, nil},
	{
		"eksctl: two types, bare boundary, CRLF framing",
		"Content-Type: multipart/mixed; boundary=//\r\nMIME-Version: 1.0\r\n\r\n--//\r\nContent-Type: text/x-shellscript\r\nContent-Type: charset=\"us-ascii\"\r\n\r\na\nb\r\n\r\n--//--\r\n",
		[]string{"1 x-shellscript in:8 + a\nb\r\n"}, nil,
	},
	{"a doubled delimiter has no number", top + "--B\n" + scriptPart + "--B--", []string{"1 x-shellscript in:8 + #!/bin/sh\na"}, nil},
	{"an empty part has one", top + "--B\n\n" + scriptPart + "--B--", []string{"2 x-shellscript in:9 + #!/bin/sh\na"}, nil},
	{"the usual preamble", top + "This is a multi-part message in MIME format.\n" + scriptPart + "--B-- \n\n", []string{"1 x-shellscript in:8 + #!/bin/sh\na"}, nil},
	{"folded header", "mime-version: 1.0\ncontent-type: Multipart/Mixed;\n\tBOUNDARY=B\n\n" + scriptPart + "--B--", []string{"1 x-shellscript in:8 + #!/bin/sh\na"}, nil},
	{"no MIME-Version", "Content-Type: multipart/mixed; boundary=B\n\n" + scriptPart + "--B--", []string{"1 x-shellscript in:6 - #!/bin/sh\na"}, nil},
	{"cloud-config labelled as a script", one(TypeScript, "#cloud-config\na: b"), []string{"1 cloud-config in:7 + #cloud-config\na: b"}, nil},
	{"per-boot keeps its type", one(TypePerBoot, "#!/bin/sh"), []string{"1 x-shellscript-per-boot in:7 + #!/bin/sh"}, nil},
	{"per-boot that cloud-init cannot execute", one(TypePerBoot, "\n#!/bin/sh"), []string{"1 x-shellscript-per-boot in:8 - #!/bin/sh"}, nil},
	{"boothook", "#cloud-boothook\n#!/bin/sh", []string{"1 cloud-boothook in:1 + #cloud-boothook\n#!/bin/sh"}, nil},
	{"boothook that cloud-init cannot execute", "#cloud-boothook\na", []string{"1 cloud-boothook in:1 - #cloud-boothook\na"}, nil},
	{"cloud-config by type alone", one(TypeCloudConfig, "runcmd: [a]"), []string{"1 cloud-config in:7 + runcmd: [a]"}, nil},
	{"base64 part", one(TypeScript+"\nContent-Transfer-Encoding: BASE64", b64("\n#!/bin/sh")), []string{"1 x-shellscript in (part 1, decoded):2 + #!/bin/sh"}, nil},
	{"quoted-printable part", one(TypeScript+"\nContent-Transfer-Encoding: quoted-printable", "a=3Db"), []string{"1 x-shellscript in (part 1, decoded):1 + a=b"}, nil},
	{"gzip part", one("application/x-gzip\nContent-Transfer-Encoding: base64", b64(gz("#!/bin/sh"))), []string{"1 x-shellscript in (part 1, decoded):1 + #!/bin/sh"}, nil},
	{"undeclared gzip and base64", one(TypeScript, b64(gz("#!/bin/sh"))), []string{"1 x-shellscript in (part 1, decoded):1 - #!/bin/sh"}, nil},
	{"BOM in a part", one(TypeScript, utf8BOM+"#!/bin/sh"), []string{"1 x-shellscript in:7 - #!/bin/sh"}, nil},
	{"a word that is also base64", one(TypeScript, "/sbin/reboot"), []string{"1 x-shellscript in:7 + /sbin/reboot"}, nil},
	{
		"nested", top + "--B\nContent-Type: multipart/mixed; boundary=B2\n\n--B2\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--B2--\n" + scriptPart + "--B--",
		[]string{"1 x-shellscript in:10 + #!/bin/sh", "2 x-shellscript in:15 + #!/bin/sh\na"}, nil,
	},
	{
		"archive", "#cloud-config-archive\n- type: text/cloud-boothook\n  content: |\n    #!/bin/sh\n- 'runcmd: [a]'\n- '#!/bin/sh'",
		[]string{"1 cloud-boothook in:4 + #!/bin/sh\n", "2 cloud-config in:5 + runcmd: [a]", "3 x-shellscript in:6 + #!/bin/sh"}, nil,
	},
}

var repairedCases = []readCase{
	{"no blank line after the top", strings.TrimSuffix(top, "\n") + scriptPart + "--B--", []string{"1 x-shellscript in:6 + #!/bin/sh\na"}, []string{"in:3: warning: the blank line"}},
	{"no blank line before YAML", top + "--B\nContent-Type: application/node.eks.aws\n" + nodeConfig + "\n--B--", []string{"1 node.eks.aws in:6 - " + nodeConfig}, []string{"in:6: warning: the blank line"}},
	{"no closing delimiter", top + scriptPart, []string{"1 x-shellscript in:7 + #!/bin/sh\na"}, []string{"in:8: warning: the closing delimiter is missing"}},
	{"closed without dashes", top + scriptPart + "--B\n", []string{"1 x-shellscript in:7 + #!/bin/sh\na"}, []string{"in:9: warning: the last delimiter does not close"}},
	{"closed with another boundary", top + scriptPart + "--//--\n", []string{"1 x-shellscript in:7 + #!/bin/sh\na"}, []string{"in:9: warning: this line is read as the closing"}},
	{"closed with an indented line", top + scriptPart + "  --B--\n", []string{"1 x-shellscript in:7 + #!/bin/sh\na"}, []string{"in:9: warning: this line is read as the closing"}},
	{"a cloud-config that cloud-init overruns", top + "--B\n\n#cloud-config\na: b\n--//--", []string{"1 cloud-config in:6 - #cloud-config\na: b"}, []string{"in:8: warning: this line is read as the closing"}},
	{"another boundary", strings.Replace(top, `"B"`, "“B”", 1) + scriptPart + "--B--", []string{"1 x-shellscript in:7 - #!/bin/sh\na"}, []string{"in:1: warning: the declared boundary"}},
	{"no top headers", scriptPart + "--B--", []string{"1 x-shellscript in:4 - #!/bin/sh\na"}, []string{"in:1: warning: no boundary is declared"}},
	{"comments on top", "# mine\n" + top + scriptPart + "--B--", []string{"1 x-shellscript in:8 - #!/bin/sh\na"}, []string{"in:1: warning: comments come before"}},
	{
		"a misspelt delimiter", top + scriptPart + "--b\nContent-Type: text/x-shellscript\n\nb\n--B--",
		[]string{"1 x-shellscript in:7 + #!/bin/sh\na", "1 x-shellscript in:12 - b"}, []string{"in:9: warning: this delimiter differs"},
	},
	{
		"a part pasted from another document", one(TypeScript, "cat <<X\nX\n--==MINE==\nContent-Type: application/node.eks.aws\n\n"+nodeConfig),
		[]string{"1 x-shellscript in:7 + cat <<X\nX", "1 node.eks.aws in:12 - " + nodeConfig}, []string{"in:9: warning: this delimiter differs"},
	},
	{
		"two documents on one line", strings.TrimSpace(one(TypeScript, "a")) + one(TypeScript, "b"),
		[]string{"1 x-shellscript in:7 + a", "2 x-shellscript in:14 + b"}, []string{"in:8: warning: the content after the closing"},
	},
	{
		"content in the preamble", top + "#!/bin/sh\n" + scriptPart + "--B--",
		[]string{"0 x-shellscript in:4 - #!/bin/sh", "1 x-shellscript in:8 + #!/bin/sh\na"}, []string{"in:4: warning: the content before the first"},
	},
	{
		"content after the end", top + scriptPart + "--B--\n\n" + nodeConfig,
		[]string{"1 x-shellscript in:7 + #!/bin/sh\na", "2 node.eks.aws in:11 - " + nodeConfig}, []string{"in:11: warning: the content after the closing"},
	},
	{"prose after the end", top + scriptPart + "--B--\nEOT", []string{"1 x-shellscript in:7 + #!/bin/sh\na"}, []string{"in:10: warning: the text after the closing"}},
	{
		"a part after the end", top + scriptPart + "--B--\n" + scriptPart + "--B--",
		[]string{"1 x-shellscript in:7 + #!/bin/sh\na", "2 x-shellscript in:13 - #!/bin/sh\na"}, []string{"in:10: warning: this part follows the closing"},
	},
	{
		"two documents with one boundary", one(TypeScript, "a") + one(TypeScript, "b"),
		[]string{"1 x-shellscript in:7 + a", "2 x-shellscript in:15 - b"}, []string{"in:9: warning: the content after the closing"},
	},
	{
		"two documents with two boundaries", one(TypeScript, "a") + strings.ReplaceAll(one(TypeScript, "b"), "B", "//"),
		[]string{"1 x-shellscript in:7 + a", "2 x-shellscript in:15 - b"}, []string{"in:9: warning: the content after the closing"},
	},
	{
		"a blank line before a part's headers", top + "--B\n\nContent-Type: text/x-shellscript\n\nb\n" + scriptPart + "--B--",
		[]string{"1 x-shellscript in:8 - b", "2 x-shellscript in:12 + #!/bin/sh\na"}, []string{"in:6: warning: MIME headers stand where"},
	},
	{"no delimiter", top + nodeConfig, []string{"1 node.eks.aws in:4 - " + nodeConfig}, []string{"in:4: warning: no delimiter comes before"}},
	{"NodeConfig labelled as a script", one(TypeScript, nodeConfig), []string{"1 node.eks.aws in:7 - " + nodeConfig}, []string{"in:7: warning: this part is declared as"}},
	{"script labelled as NodeConfig", one(TypeNodeConfig, "#!/bin/sh"), []string{"1 x-shellscript in:7 - #!/bin/sh"}, []string{"in:7: warning: this part is declared as"}},
	{"plain text declared as base64", one(TypeScript+"\nContent-Transfer-Encoding: base64", "#!/bin/sh"), []string{"1 x-shellscript in:8 - #!/bin/sh"}, []string{"in:8: warning: this part is declared as base64"}},
	{"cloud-config with no header", one(TypeScript, "runcmd:\n- a"), []string{"1 cloud-config in:7 - runcmd:\n- a"}, []string{"in:7: warning: this looks like a cloud-config", "in:7: warning: this part is declared"}},
	{"shell with no #!", "/etc/eks/bootstrap.sh a", []string{"1 x-shellscript in:1 - /etc/eks/bootstrap.sh a"}, []string{"in:1: note: this text has no #!"}},
	{"shell test is not TOML", "[ -f a ] && b", []string{"1 x-shellscript in:1 - [ -f a ] && b"}, []string{"in:1: note: this text has no #!"}},
}

var refusedCases = []readCase{
	{"Windows", "<PowerShell>\na\n</PowerShell>", nil, []string{"in:1: error: this is Windows"}},
	{"EC2Launch", "version: 1.0\ntasks:\n- task: executeScript", nil, []string{"in:1: error: this is Windows"}},
	{"NodeConfig with no header", "spec:\n  cluster: {}", nil, []string{"in:1: error: this looks like a NodeConfig"}},
	{"the same, labelled as a script", one(TypeScript, "spec:\n  cluster: {}"), nil, []string{"in:7: error: this looks like a NodeConfig"}},
	{"prose", "Hello there", nil, []string{"in:1: warning: this text is in no known format"}},
	{"some other YAML", "role: web", nil, []string{"in:1: warning: this text is in no known format"}},
	{"unknown type", one("text/x-shelscript", "Hello"), nil, []string{`in:7: warning: this part has the unknown type "text/x-shelscript" and no effect; did you mean text/x-shellscript?`}},
	{"zip", "PK\x03\x04", nil, []string{"in:1: error: this is binary"}},
	{"gzip cut short", gz("#!/bin/sh")[:15], nil, []string{"in: error: the gzip data is damaged"}},
	{"bad base64", one(TypeScript+"\nContent-Transfer-Encoding: base64", "a!"), nil, []string{"in:8: error: this part is declared as base64"}},
	{"multipart of prose", top + "Hello", nil, []string{"in:4: error: no line starts a part"}},
	{"archive that is a map", "#cloud-config-archive\na: b", nil, []string{"in:2: error: #cloud-config-archive: want a list"}},
}

func (c readCase) run(t *testing.T) {
	var f finding.List
	if got := lo.Map(Read("in", []byte(c.input), &f), describe); len(got)+len(c.parts) > 0 && !cmp.Equal(got, c.parts) {
		t.Errorf("parts:\n got %q\nwant %q", got, c.parts)
	}
	ok := len(f) == len(c.findings)
	for i := 0; ok && i < len(f); i++ {
		ok = strings.HasPrefix(f[i].String(), c.findings[i])
	}
	if !ok {
		t.Errorf("findings:\n got %q\nwant %q", f, c.findings)
	}
}

func allCases() []readCase {
	return lo.Flatten([][]readCase{validCases, repairedCases, refusedCases})
}

func TestRead(t *testing.T) {
	for _, c := range allCases() {
		t.Run(c.name, c.run)
	}
}

const savedScript = "#!/bin/sh\ncat <<X\n  日本\n\nX"

type wayOfSaving struct {
	input string
	lines int // added at the top
	seen  string
}

func waysOfSaving() map[string]wayOfSaving {
	clean := top + "--B\nContent-Type: text/x-shellscript\n\n" + savedScript + "\n--B\nContent-Type: application/node.eks.aws\n\n" + nodeConfig + "\n--B--\n"
	return map[string]wayOfSaving{
		"clean":               {clean, 0, "+"},
		"CRLF":                {crlf(clean), 0, "+"},
		"CRLF twice":          {crlf(crlf(clean)), 0, "-"},
		"CR":                  {strings.ReplaceAll(clean, "\n", "\r"), 0, "+"},
		"gzip":                {gz(clean), 0, "+"},
		"gzip and a newline":  {gz(clean) + "\n", 0, "-"},
		"gzip in two members": {gz(clean[:9]) + gz(clean[9:]), 0, "+"},
		"base64":              {b64(clean), 0, "+"},
		"gzip in base64":      {b64(gz(clean)), 0, "+"},
		"wrapped base64":      {strings.Join(lo.ChunkString(b64(gz(clean)), 76), "\r\n") + "\n", 0, "-"},
		"base64 twice":        {b64(b64(clean)), 0, "-"},
		"BOM":                 {gz(utf8BOM + crlf(clean)), 0, "-"},
		"UTF-16LE":            {utf16(unicode.LittleEndian, unicode.UseBOM, crlf(clean)), 0, "-"},
		"UTF-16BE":            {utf16(unicode.BigEndian, unicode.UseBOM, clean), 0, "-"},
		"UTF-16 with no BOM":  {b64(utf16(unicode.LittleEndian, unicode.IgnoreBOM, clean)), 0, "-"},
		"blank lines first":   {"\n \n" + clean, 2, "-"},
		"indented":            {indent(clean), 0, "-"},
		"indented but line 1": {strings.TrimSpace(indent(clean)), 0, "-"},
	}
}

func TestWaysOfSavingGiveTheSameParts(t *testing.T) {
	for name, way := range waysOfSaving() {
		t.Run(name, readCase{input: way.input, parts: []string{
			fmt.Sprintf("1 x-shellscript in:%d %s %s", 7+way.lines, way.seen, savedScript),
			fmt.Sprintf("2 node.eks.aws in:%d - %s", 15+way.lines, nodeConfig),
		}}.run)
	}
}

func nested(levels int) string {
	text := "\n#!/bin/sh"
	for i := range levels {
		text = fmt.Sprintf("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%[1]s\n\n--%[1]s\n%s\n--%[1]s--", strings.Repeat(string(rune('a'+i)), 5), text)
	}
	return text
}

func TestLimits(t *testing.T) {
	megabytes := func(n int) string { return gz("#!/bin/sh\n" + strings.Repeat("a", n<<20-10)) }
	packedPart := "--B\nContent-Transfer-Encoding: base64\n\n" + b64(megabytes(6)) + "\n"
	for name, c := range map[string]struct {
		input   string
		parts   int
		refusal string
	}{
		"1 MiB":              {"#!" + strings.Repeat("a", MaxInput-2), 1, ""},
		"past 1 MiB":         {"#!" + strings.Repeat("a", MaxInput-1), 0, "1 MiB"},
		"16 MiB":             {megabytes(16), 1, ""},
		"past 16 MiB":        {megabytes(16) + gz("a"), 0, "16 MiB"},
		"past 16 MiB in all": {top + strings.Repeat(packedPart, 3) + "--B--", 0, "16 MiB"},
		"1,000 parts":        {top + strings.Repeat(scriptPart, 1000) + "--B--", 1000, ""},
		"1,001 parts":        {top + strings.Repeat(scriptPart, 1001) + "--B--", 0, "1,000"},
		"1,001 in archive":   {"#cloud-config-archive\n" + strings.Repeat("- '#!'\n", 1001), 0, "1,000"},
		"endless endings":    {top + strings.Repeat("--B--\n--B\n", 5000), 0, "1,000"},
		"8 levels":           {nested(8), 1, ""},
		"9 levels":           {nested(9), 0, "nested too deep"},
		"9 encodings":        {gz(gz(gz(gz(gz(gz(gz(gz(gz("#!"))))))))), 0, "nested too deep"},
		"endless headers":    {strings.Repeat("Content-Type: a/b\n", 1000), 0, "16 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			var f finding.List
			parts := Read("in", []byte(c.input), &f)
			errs := lo.Filter(f, func(f finding.Finding, _ int) bool { return f.Severity == finding.Error })
			if len(parts) != c.parts || len(errs) != min(len(c.refusal), 1) || !strings.Contains(fmt.Sprint(errs), c.refusal) {
				t.Errorf("got %d parts and %q, want %d and %q", len(parts), errs, c.parts, c.refusal)
			}
		})
	}
}

func TestStored(t *testing.T) {
	packed := gz("#!/bin/sh")
	for input, want := range map[string]string{"#!/bin/sh": "#!/bin/sh", packed: packed, b64(packed) + "\n": packed, "/sbin/reboot": "/sbin/reboot"} {
		if got := string(Stored([]byte(input))); got != want {
			t.Errorf("Stored(%q) = %q, want %q", input, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range allCases() {
		f.Add([]byte(c.input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, part := range Read("in", data, new(finding.List)) {
			if lines := strings.Count(part.At.Source.Text, "\n") + 1; part.Kind == "" || isBlank(part.Body) || part.At.Line < 1 ||
				part.At.Line > lines && !strings.Contains(strings.ToLower(part.At.Source.Text), "archive") {
				t.Errorf("a part with no kind, body or line: %s", describe(part, 0))
			}
		}
	})
}
