package mimeparts

import (
	"cmp"
	"mime"
	"net/textproto"
	"slices"
	"strings"
)

const (
	contentType        = "Content-Type"
	contentDisposition = "Content-Disposition"
	transferEncoding   = "Content-Transfer-Encoding"
	mimeVersion        = "Mime-Version"

	// maxHeaderBytes is far beyond any real header block.
	maxHeaderBytes = 16 << 10
)

// A header is the block at the top of a document or a part.
type header struct {
	fields textproto.MIMEHeader
	// separated is whether a blank line ends it.
	separated bool
	// misaligned is whether a line of it has spacing that strict parsers read otherwise.
	misaligned bool
	tooLong    bool
}

// fieldName returns the name of a line that has the form of a header.
func fieldName(line string) (string, bool) {
	name, _, ok := strings.Cut(line, ":")
	return name, ok && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}

// opensHeader reports whether a line is a header that no script or YAML document would start with.
func opensHeader(line string) bool {
	name, _, ok := strings.Cut(head(line, sampleSize), ":")
	name = strings.ToLower(strings.TrimSpace(name))
	return ok && isToken(name) && (strings.HasPrefix(name, "content-") ||
		slices.Contains([]string{"mime-version", "merge-type", "x-merge-type", "launch-index", "number-attachments"}, name))
}

func isToken(name string) bool {
	return name != "" && name[0] != '-' && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}

// isField tells a header from the first line of YAML that follows with no blank line: YAML's keys are lower-case.
func isField(line string) bool {
	name, ok := fieldName(line)
	return opensHeader(line) || ok && isToken(name) && (name[0] >= 'A' && name[0] <= 'Z' || strings.HasPrefix(name, "x-"))
}

// startsWithHeader reports whether a text opens with a block that has a MIME header in it.
func startsWithHeader(text string) bool {
	for line := range strings.Lines(head(text, maxHeaderBytes)) {
		if opensHeader(line) || !isField(line) {
			return opensHeader(line)
		}
	}
	return false
}

// cutHeader splits a part into its header and its body. net/textproto cannot: it refuses
// the whole part when the body follows with no blank line.
func cutHeader(s span) (header, span) {
	h := header{fields: textproto.MIMEHeader{}}
	var last *string
	rest := s.text
	for rest != "" && !h.separated {
		line, next := cutLine(rest)
		bare := strings.TrimSpace(line)
		switch {
		case bare == "":
			h.separated = true
		case isField(line):
			name, value, _ := strings.Cut(line, ":")
			h.misaligned = h.misaligned || name != strings.TrimSpace(name)
			name = textproto.CanonicalMIMEHeaderKey(strings.TrimSpace(name))
			h.fields.Add(name, strings.TrimSpace(value))
			last = &h.fields[name][len(h.fields[name])-1]
		case last != nil && continues(*last, line):
			h.misaligned = h.misaligned || indentOf(line) == ""
			*last = strings.TrimSpace(*last + " " + bare)
		default:
			return h, s.from(len(s.text) - len(rest))
		}
		if rest = next; !h.separated && len(s.text)-len(rest) > maxHeaderBytes {
			h.tooLong = true
			break
		}
	}
	return h, s.from(len(s.text) - len(rest))
}

// continues reports whether a line is the folded rest of a header's value.
func continues(value, line string) bool {
	bare := strings.TrimSpace(line)
	if slices.ContainsFunc([]string{"boundary=", "charset=", "filename="}, func(p string) bool { return strings.HasPrefix(bare, p) }) {
		return indentOf(line) != "" || strings.HasSuffix(value, ";")
	}
	return indentOf(line) != "" && bare[0] != '#' && !strings.HasPrefix(bare, "--") && !isYAMLKey(bare)
}

// mediaType returns the declared type in lower case, or text/plain. Of two headers the first counts.
func (h header) mediaType() string {
	value := strings.ToLower(h.fields.Get(contentType))
	if end := strings.IndexAny(value, ";, \t"); end >= 0 {
		value = value[:end]
	}
	if value = strings.Trim(value, `"'`); !strings.Contains(value, "/") {
		return typePlain
	}
	return value
}

func (h header) filename() string {
	return cmp.Or(h.parameter(contentDisposition, "filename"), h.parameter(contentType, "name"))
}

// parameter also reads what mime.ParseMediaType refuses and producers write, such as boundary=//.
func (h header) parameter(field, name string) string {
	value := h.fields.Get(field)
	if _, parameters, err := mime.ParseMediaType(value); err == nil {
		return parameters[name]
	}
	for parameter := range strings.SplitSeq(value, ";") {
		if key, text, _ := strings.Cut(parameter, "="); strings.EqualFold(strings.TrimSpace(key), name) {
			return strings.Trim(strings.TrimSpace(text), `"`)
		}
	}
	return ""
}

// others returns the headers that a Part has no field for, or nil.
func (h header) others() textproto.MIMEHeader {
	var others textproto.MIMEHeader
	for name, values := range h.fields {
		if isFraming(name) {
			continue
		}
		if others == nil {
			others = textproto.MIMEHeader{}
		}
		others[name] = values
	}
	return others
}

func isFraming(name string) bool {
	return slices.Contains([]string{contentType, contentDisposition, transferEncoding, mimeVersion}, textproto.CanonicalMIMEHeaderKey(name))
}
