package mimeparts

import (
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// The limits on one input.
const (
	MaxInput    = 1 << 20
	MaxUnpacked = 16 << 20
	maxParts    = 1000
	maxDepth    = 8
)

// Read returns the parts of an input, in order, leaving out empty ones. Past a limit it returns none.
func Read(name string, data []byte, f *finding.List) []Part {
	if len(data) > MaxInput {
		f.Errorf(finding.Named(name), "the input is too large: the limit is 1 MiB; have a script download large content")
		return nil
	}
	r := reader{name: name, findings: f, budget: MaxUnpacked}
	text, layers, ok := r.decode(string(data), finding.Named(name))
	if !ok {
		return nil
	}
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	r.document(span{text, finding.Start(name, text)}, scope{seen: cloudInitUndoes(layers)})
	if r.refused {
		return nil
	}
	return r.parts
}

type reader struct {
	name     string
	findings *finding.List
	parts    []Part
	number   int // of the last part, by cloud-init's count
	leaves   int
	frames   int // multiparts, and texts outside their parts
	budget   int // bytes left to unpack
	settings int // bytes of YAML and TOML so far
	refused  bool
}

// A scope is what a part inherits from the text around it.
type scope struct {
	depth  int
	seen   bool // cloud-init gets this far
	inMIME bool // and does so through Python's email parser
	// overrun is whether cloud-init misses the end of the part, and takes what follows for more of it.
	overrun bool
	// uncounted parts leave the numbering alone, so that later ones keep cloud-init's names.
	uncounted bool
}

func (r *reader) refuse(at finding.Pos, format string, args ...any) {
	if !r.refused {
		r.findings.Errorf(at, format, args...)
	}
	r.refused = true
}

// count adds one to a counter, and reports whether reading may go on.
func (r *reader) count(counter *int, at finding.Pos) bool {
	if *counter++; *counter > maxParts {
		r.refuse(at, "too many parts: the limit is 1,000; join some of them")
	}
	return !r.refused
}

// descend enters one more level of nesting.
func (r *reader) descend(in scope, at finding.Pos) (scope, bool) {
	if in.depth++; in.depth > maxDepth {
		r.refuse(at, "parts are nested too deep: the limit is %d levels; put them side by side", maxDepth)
	}
	return in, r.count(&r.frames, at)
}

// spend charges unpacked bytes to the input's budget.
func (r *reader) spend(size int, at finding.Pos) bool {
	if r.budget -= size; r.budget < 0 {
		r.refuse(at, "the input is too large once unpacked: the limit is 16 MiB; have a script download large content")
	}
	return !r.refused
}

// decode undoes every encoding that a text shows by itself.
func (r *reader) decode(text string, at finding.Pos) (string, []layer, bool) {
	for layers := []layer{}; len(layers) <= maxDepth; {
		inner, layer, err := peel(text, r.budget)
		switch {
		case errors.Is(err, ErrTooLarge):
			return "", nil, r.spend(r.budget+1, at)
		case err != nil:
			r.findings.Errorf(at, "the %s data is damaged or cut short (%v); encode it again, and pass it on as bytes or base64, never as text", layer, err)
			return "", nil, false
		case layer == "":
			return text, layers, true
		case (layer == layerGzip || layer == layerLooseGzip) && !r.spend(len(inner), at):
			return "", nil, false
		}
		text, layers = inner, append(layers, layer)
	}
	r.refuse(at, "encodings are nested too deep: the limit is %d levels; encode the text once", maxDepth)
	return "", nil, false
}

// document reads a whole input.
func (r *reader) document(s span, in scope) {
	top, isMIME := findMIME(s)
	if !isMIME {
		r.leaf(header{}, s, in)
		return
	}
	in.seen, in.inMIME = in.seen && top.text == s.text && cloudInitTakesForMIME(s.text), true
	if skipped := s.trimmed(); skipped.at.Line < top.at.Line {
		r.findings.Warnf(skipped.at, "comments come before the MIME headers, where other readers do not allow them; remove them")
	}
	r.entity(top, in)
}

// findMIME returns a text from its MIME headers or first delimiter on, unindented, if it is MIME.
func findMIME(s span) (span, bool) {
	if s = s.trimmed(); markedType(s.text) != "" {
		return s, false
	}
	offset := 0
	for line := range strings.Lines(s.text) {
		if !isBlank(line) && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			break
		}
		offset += len(line)
	}
	s = s.from(offset)
	indent := indentOf(s.text)
	if !startsWithHeader(s.text[len(indent):]) && !opensPart(s.text[len(indent):]) {
		return s, false
	}
	if indent == "" { // as in a string literal, whose first line alone is flush
		_, rest := cutLine(s.text)
		indent = commonIndent(rest)
	}
	s.text = unindent(s.text, indent)
	return s, true
}

// entity reads headers and the body that they describe.
func (r *reader) entity(s span, in scope) {
	h, body := cutHeader(s)
	if h.tooLong {
		r.refuse(s.at, "these MIME headers are too large: the limit is 16 KiB; put a blank line before the content")
		return
	}
	if h.misaligned {
		r.findings.Warnf(s.at, "a MIME header here has stray spacing; write each as \"Name: value\" at the start of its line")
		in.seen = false
	}
	if len(h.fields) > 0 && !h.separated && !isBlank(body.text) && !strings.HasPrefix(body.text, "#!") {
		r.findings.Warnf(body.at, "the blank line that ends the MIME headers is missing; add one before this line")
		// Python's parser reads on for as long as lines look like headers.
		first, _ := cutLine(body.text)
		_, swallowed := fieldName(first)
		in.seen = in.seen && !swallowed && indentOf(first) == ""
	}
	switch declared := h.mediaType(); {
	case strings.HasPrefix(declared, "multipart/"):
		r.multipart(h.parameter(contentType, "boundary"), s.at, body, in)
	case kindOf(declared) == "" && opensPart(body.trimmed().text):
		r.multipart("", s.at, body, in)
	default:
		r.leaf(h, body, in)
	}
}

// leaf reads a body that is not declared to have parts.
func (r *reader) leaf(h header, body span, in scope) {
	declared := h.mediaType()
	in.seen = in.seen && (!in.inMIME || !hasLatin1(body.text))
	body, layers, ok := r.decodeBody(h, body, r.nextNumber(in))
	if isGzipType(declared) {
		declared = typePlain
		in.seen = in.seen && slices.Equal(layers, []layer{layerGzip})
	} else {
		in.seen = in.seen && len(layers) == 0
	}
	if inner, isMIME := findMIME(body); ok && isMIME {
		r.embedded(inner, in)
		return
	}
	body.at.Part = r.nextNumber(in)
	actual := ""
	if ok && !isBlank(body.text) {
		actual = classify(declared, body.trimmed(), r.findings)
	}
	in.seen = in.seen && actual == cloudInitType(declared, body.text) && cloudInitCanUse(kindOf(actual), body.text, in.overrun)
	if body = body.trimmed(); !r.countSettings(actual, body) {
		return
	}
	if actual == typeArchive {
		r.archive(body, in)
		return
	}
	if r.number = body.at.Part; r.count(&r.leaves, body.at) && actual != "" {
		r.add(h, actual, body, in)
	}
}

// countSettings bounds all of an input's YAML and TOML together, as it costs far more to read than to unpack.
func (r *reader) countSettings(mediaType string, body span) bool {
	if mediaType == typeArchive || slices.Contains([]Kind{Documents, TOML, CloudConfig}, kindOf(mediaType)) {
		if r.settings += len(body.text); r.settings > MaxInput {
			r.refuse(body.at, "the input's YAML and TOML are too large once unpacked: the limit is 1 MiB in all; have a script download large content")
		}
	}
	return !r.refused
}

func (r *reader) nextNumber(in scope) int {
	if in.uncounted {
		return r.number
	}
	return r.number + 1
}

func (r *reader) add(h header, mediaType string, body span, in scope) {
	kind := kindOf(mediaType)
	if h.fields.Get("Launch-Index") != "" {
		r.findings.Warnf(body.at, "Launch-Index is not honoured: this part applies to every instance; remove the header")
	}
	r.parts = append(r.parts, Part{
		Kind: kind, ContentType: mediaType, Filename: h.filename(), Number: r.number, Headers: h.others(),
		Body: tidy(body.text, kind), At: body.at,
		SeenByCloudInit: in.seen,
	})
}

// embedded reads MIME that stands where content should, and that cloud-init counts as one part.
func (r *reader) embedded(s span, in scope) {
	r.findings.Warnf(s.at, "MIME headers stand where content should start, and are read as headers; remove the blank line before them, or declare the part around them as multipart/mixed")
	if in.seen && in.depth > 0 {
		r.number, in.uncounted = r.nextNumber(in), true
	}
	in.seen = false
	if in, ok := r.descend(in, s.at); ok {
		r.entity(s, in)
	}
}

// decodeBody undoes a part's transfer encoding, then the layers that it returns.
// Lines of the result are counted in a source of its own.
func (r *reader) decodeBody(h header, body span, number int) (span, []layer, bool) {
	encoding := strings.ToLower(h.fields.Get(transferEncoding))
	text, err := undoTransfer(encoding, body.text)
	if err != nil && markedType(body.text) == "" && shapeOf(body.text) != shapeManifest {
		r.findings.Errorf(body.at, "this part is declared as %s but is not valid %[1]s; encode it again, or remove its Content-Transfer-Encoding", encoding)
		return body, nil, false
	}
	var layers []layer
	if err != nil {
		r.findings.Warnf(body.at, "this part is declared as %s but is plain text, and is read as that; remove its Content-Transfer-Encoding", encoding)
		text, layers = body.text, []layer{layer(encoding)}
	}
	text, inner, ok := r.decode(text, body.at)
	if text != strings.TrimLeft(body.text, utf8BOM) {
		body.at = finding.Start(fmt.Sprintf("%s (part %d, decoded)", r.name, number), text)
	}
	body.text = text
	return body, append(layers, inner...), ok
}

func undoTransfer(encoding, text string) (string, error) {
	switch encoding {
	case "base64":
		return DecodeBase64(text)
	case "quoted-printable":
		decoded, err := io.ReadAll(quotedprintable.NewReader(strings.NewReader(text)))
		return string(decoded), err
	}
	return text, nil
}
