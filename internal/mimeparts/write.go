package mimeparts

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
)

// Write returns the parts as one multipart, which nodeadm, cloud-init and Read all accept.
// A part with no ContentType gets the usual one of its Kind.
func Write(parts []Part) []byte {
	texts := lo.Map(parts, func(part Part, _ int) string { return part.text() })
	boundary := freeBoundary(texts)
	var out bytes.Buffer
	fmt.Fprintf(&out, "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", boundary)
	for _, text := range texts {
		fmt.Fprintf(&out, "--%s\n%s\n", boundary, text)
	}
	fmt.Fprintf(&out, "--%s--\n", boundary)
	return out.Bytes()
}

// freeBoundary returns a boundary that no text contains: a text cannot hold its own hash.
func freeBoundary(texts []string) string {
	const plain = "BOUNDARY"
	if all := strings.Join(texts, "\n"); strings.Contains(all, plain) {
		return fmt.Sprintf("%.16x", sha256.Sum256([]byte(all)))
	}
	return plain
}

// text returns the part's headers and body.
func (p Part) text() string {
	var out strings.Builder
	field := func(name, value string) {
		fmt.Fprintf(&out, "%s: %s\n", name, strings.NewReplacer("\r", " ", "\n", " ").Replace(value))
	}
	field(contentType, cmp.Or(p.ContentType, usualType(p.Kind)))
	if p.Filename != "" {
		field(contentDisposition, disposition(p.Filename))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		for _, value := range p.Headers[name] {
			if !isFraming(name) {
				field(name, value)
			}
		}
	}
	if !p.needsBase64() {
		return out.String() + "\n" + p.Body
	}
	field(transferEncoding, "base64")
	const lineLength = 76
	return out.String() + "\n" + strings.Join(lo.ChunkString(base64.StdEncoding.EncodeToString([]byte(p.Body)), lineLength), "\n")
}

// needsBase64 reports whether the body would not arrive as it is. Python's parser, as cloud-init calls it,
// mangles all but ASCII; nodeadm knows no transfer encoding, and takes UTF-8.
func (p Part) needsBase64() bool {
	for start := range dashedLines(p.Body) {
		if opensPart(p.Body[start:]) { // Read might take it for a mistyped delimiter
			return true
		}
	}
	if p.Kind == Documents || p.Kind == TOML {
		return !utf8.ValidString(p.Body)
	}
	return strings.ContainsFunc(p.Body, func(r rune) bool { return r > '~' || r == '\r' || isControl(r) })
}
