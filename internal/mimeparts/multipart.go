package mimeparts

import (
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// multipart reads the body of a multipart whose headers are at the position.
func (r *reader) multipart(declared string, at finding.Pos, body span, in scope) {
	in, ok := r.descend(in, at)
	if !ok || isBlank(body.text) {
		return
	}
	boundary := chooseBoundary(declared, body.text)
	switch {
	case boundary == "":
		r.undelimited(declared, body.trimmed(), in)
		return
	case declared == "":
		r.findings.Warnf(at, "no boundary is declared, so the parts are split at %q; put Content-Type: multipart/mixed; boundary=%q at the top", "--"+boundary, boundary)
	case declared != boundary:
		r.findings.Warnf(at, "the declared boundary is %q, but the parts are split at %q; declare boundary=%q", declared, "--"+boundary, boundary)
	}
	in.seen = in.seen && declared == boundary
	r.split(boundary, body, in)
}

// undelimited reads a multipart that has no delimiter at all.
func (r *reader) undelimited(declared string, body span, in scope) {
	if !looksLikeContent(body) {
		r.findings.Errorf(body.at, "no line starts a part of this multipart; put %q on a line of its own before each part, and declare that boundary", "--"+declared)
		return
	}
	r.findings.Warnf(body.at, "no delimiter comes before this content, which is read as one part; put %q on a line of its own before it", "--"+declared)
	in.seen = false
	r.content(body, in)
}

func (r *reader) split(boundary string, body span, in scope) {
	rest, offset := body, 0
	var last *delimiter
	for d := range delimiters(body.text, boundary) {
		section := span{rest.text[:d.start-offset], rest.at}
		rest = rest.from(d.start - offset)
		if d.misspelt {
			r.findings.Warnf(rest.at, "this delimiter differs from the boundary, and is read as %q; correct it", "--"+boundary)
		}
		in.overrun = d.misspelt || d.joined
		r.section(section, last, in)
		if last != nil && last.closing && !d.closing && isBlank(section.text) && r.count(&r.frames, rest.at) {
			r.findings.Warnf(rest.at, "this part follows the closing delimiter, where other readers ignore it; keep %q for the last line only", "--"+boundary+"--")
		}
		if d.closing && last != nil && last.closing && section.text == "" {
			r.count(&r.frames, rest.at)
		}
		if r.refused {
			return
		}
		in.seen = in.seen && (!d.closing || d.joined)
		rest, offset, last = rest.from(d.end-d.start), d.end, &d
	}
	final := rest
	if last == nil || !last.closing {
		final = r.unclosed(boundary, rest)
	}
	in.overrun = len(final.text) < len(rest.text)
	r.section(final, last, in)
}

// section reads the text after a delimiter, or before the first.
func (r *reader) section(s span, after *delimiter, in scope) {
	if s.text == "" {
		return
	}
	// The line end before a delimiter belongs to the delimiter.
	s.text = strings.TrimSuffix(strings.TrimSuffix(s.text, "\n"), "\r")
	switch {
	case after == nil:
		r.outside(s, "before the first delimiter", scope{depth: in.depth, uncounted: in.seen || in.uncounted})
	case after.closing:
		r.outside(s, "after the closing delimiter", scope{depth: in.depth, uncounted: in.uncounted || in.depth > 1})
	case after.misspelt:
		r.entity(s, scope{depth: in.depth, uncounted: in.seen || in.uncounted})
	default:
		r.entity(s, in)
	}
}

// unclosed reports a missing closing delimiter, and returns the last part without any attempt at one.
func (r *reader) unclosed(boundary string, last span) span {
	text := strings.TrimRight(last.text, blanks)
	start := strings.LastIndexByte(text, '\n') + 1
	line, at := strings.TrimSpace(text[start:]), last.from(start).at
	dashed := strings.HasPrefix(line, "--") && strings.HasSuffix(line, "--") && strings.Trim(line, "-") != "" && !strings.Contains(line, " ") && line[2] != '-'
	switch {
	case text == "":
		at.Line--
		r.findings.Warnf(at, "the last delimiter does not close the multipart; write it as %q", "--"+boundary+"--")
		last.text = ""
	case dashed || strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "- ") && len(line) <= maxBoundary && resembles(line, boundary):
		r.findings.Warnf(at, "this line is read as the closing delimiter; write it as %q, with no indentation", "--"+boundary+"--")
		last.text = text[:start]
	default:
		r.findings.Warnf(at, "the closing delimiter is missing; check that nothing was cut off, and add %q after this line", "--"+boundary+"--")
	}
	return last
}

// outside reads a preamble or an epilogue, which MIME readers throw away.
func (r *reader) outside(s span, where string, in scope) {
	s = s.trimmed()
	first := strings.ToLower(firstStatement(s.text))
	switch {
	case looksLikeContent(s):
		if r.count(&r.frames, s.at) {
			r.findings.Warnf(s.at, "the content %s is read, though other readers ignore it; move it into a part of the one multipart", where)
			r.content(s, in)
		}
	case first != "" && !strings.Contains(first, "mime format") && r.count(&r.frames, s.at):
		r.findings.Warnf(s.at, "the text %s belongs to no part and has no effect; move it into a part or remove it", where)
	}
}

func looksLikeContent(s span) bool {
	if _, isMIME := findMIME(s); isMIME || markedType(s.text) != "" {
		return true
	}
	shape := shapeOf(s.text)
	return shape != shapeUnknown && shape != shapeComments && shape != shapeYAML && shape != shapeBinary
}

// content reads a text that may or may not have headers.
func (r *reader) content(s span, in scope) {
	if top, isMIME := findMIME(s); isMIME {
		r.entity(top, in)
	} else {
		r.leaf(header{}, s, in)
	}
}
