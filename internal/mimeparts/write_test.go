package mimeparts

import (
	"bytes"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
)

func TestWrite(t *testing.T) {
	got := Write([]Part{
		{Kind: Documents, Body: "kind: é\n"},
		{Kind: Script, Filename: "a.sh", Headers: textproto.MIMEHeader{"X-A": {"1\nX-B: 2"}}, Body: "#!é"},
	})
	want := `MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="BOUNDARY"

--BOUNDARY
Content-Type: application/node.eks.aws

kind: é

--BOUNDARY
Content-Type: text/x-shellscript
Content-Disposition: attachment; filename="a.sh"
X-A: 1 X-B: 2
Content-Transfer-Encoding: base64

IyHDqQ==
--BOUNDARY--
`
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}

func randomParts(random *rand.Rand) []Part {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	parts := make([]Part, 1+random.IntN(4))
	for i := range parts {
		mediaType := pick(TypeNodeConfig, TypeTOML, TypeScript, TypePerBoot, TypePerOnce, TypeBoothook, TypeCloudConfig, TypeInclude)
		kind := kindOf(mediaType)
		body := map[Kind]string{Documents: nodeConfig, TOML: "[settings]", CloudConfig: "#cloud-config", CloudInitOnly: "#include"}[kind]
		body = lo.CoalesceOrEmpty(body, "#!/bin/sh") + "\n"
		for range random.IntN(8) {
			body += pick("\n", "\n", "--BOUNDARY", "--BOUNDARY--", "\n--boundary\nContent-Type: a/b\n", "--//", "  ", "é", "a", "From ", "=3D")
			if kind.IsScript() {
				body += pick("", "", "", "", "\r", "\r\n", "\x00", "\xff")
			}
		}
		parts[i] = Part{
			Kind: kind, ContentType: mediaType, Number: i + 1, Body: body,
			SeenByCloudInit: kind != Documents && kind != TOML && utf8.ValidString(body),
			Filename:        pick("", "a.sh", "a b.sh", `a";b=\`, "é.sh", "a\nb"),
		}
		if random.IntN(3) == 0 {
			parts[i].Headers = textproto.MIMEHeader{"Merge-Type": {"list(append)+dict()"}, "X-Note": {"a: b", "c"}}
		}
	}
	return parts
}

func TestWriteRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		parts := randomParts(random)
		data := Write(parts)
		var f finding.List
		if diff := cmp.Diff(parts, Read("in", data, &f), cmpopts.IgnoreFields(Part{}, "At")); diff != "" || len(f) > 0 {
			t.Fatalf("%s\n%v\n%s", diff, f, data)
		}
		if got, want := strictBodies(data), lo.Map(parts, func(p Part, _ int) string { return p.Body }); !cmp.Equal(got, want) {
			t.Fatalf("mime/multipart read %q, want %q", got, want)
		}
	}
}

// strictBodies reads a multipart with the standard library, as nodeadm does.
func strictBodies(data []byte) []string {
	message := lo.Must(mail.ReadMessage(bytes.NewReader(data)))
	_, parameters := lo.Must2(mime.ParseMediaType(message.Header.Get(contentType)))
	var bodies []string
	for reader := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := reader.NextPart()
		if err != nil {
			return bodies
		}
		bodies = append(bodies, lo.Must(undoTransfer(strings.ToLower(part.Header.Get(transferEncoding)), string(lo.Must(io.ReadAll(part))))))
	}
}
