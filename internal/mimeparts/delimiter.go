package mimeparts

import (
	"iter"
	"slices"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// maxBoundary is generous: RFC 2046 allows 70 characters.
const maxBoundary = 200

// A delimiter is a line that starts or ends parts.
type delimiter struct {
	start, end int // offsets of the line, and of the next
	closing    bool
	misspelt   bool
	joined     bool // the next document starts on its line
}

// dashedLines yields the offset of each line that starts with two dashes.
func dashedLines(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for offset := 0; !strings.HasPrefix(text[offset:], "--") || yield(offset); {
			next := strings.Index(text[offset:], "\n--")
			if next < 0 {
				return
			}
			offset += next + 1
		}
	}
}

// opensPart reports whether a text starts with what can only be a delimiter: dashes, then a header.
func opensPart(text string) bool {
	if !strings.HasPrefix(text, "--") {
		return false
	}
	line, rest := cutLine(text)
	return len(line) <= maxBoundary && strings.Trim(line, "- \t") != "" && opensHeader(rest)
}

// resembles reports whether a line is a slip of the delimiter.
func resembles(line, boundary string) bool {
	const noise = "-=\"' \t"
	name := strings.Trim(line, noise)
	return name != "" && finding.Closest(name, []string{strings.Trim(boundary, noise)}) != ""
}

func delimiters(text, boundary string) iter.Seq[delimiter] {
	return func(yield func(delimiter) bool) {
		strays := strayFinder{text: text, boundary: boundary}
		for start := range dashedLines(text) {
			line, rest := cutLine(text[start:])
			d := delimiter{start: start, end: len(text) - len(rest)}
			switch suffix, ok := strings.CutPrefix(strings.TrimRight(line[2:], blanks), boundary); {
			case ok && suffix == "":
			case ok && suffix == "--":
				d.closing = true
			case ok && strings.HasPrefix(suffix, "--") && opensHeader(suffix[2:]): // cat joined two files on one line
				d.closing, d.joined, d.end = true, true, start+len("--"+boundary+"--")
			case strays.isDelimiter(start):
				d.misspelt = true
			default:
				continue
			}
			if !yield(d) {
				return
			}
		}
	}
}

// A strayFinder tells a mistyped delimiter, or one pasted from another document, from a part's own text.
type strayFinder struct {
	text, boundary string
	declared       map[string]bool // the boundaries of nested documents
	asked          int
	scanned        int // how far here-documents have been followed
}

// isDelimiter must be asked about lines in their order.
func (s *strayFinder) isDelimiter(start int) bool {
	if !opensPart(s.text[start:]) {
		return false
	}
	if s.asked++; s.asked > maxParts { // these are data, not slips
		return false
	}
	line, rest := cutLine(s.text[start:])
	next, _ := cutLine(head(rest, maxBoundary))
	typed := slices.ContainsFunc(formats, func(f format) bool { return strings.Contains(next, f.mediaType) })
	return (typed || resembles(line, s.boundary)) && !s.isDeclared(strings.TrimSpace(line[2:])) && !s.inHereDocument(start)
}

func (s *strayFinder) isDeclared(boundary string) bool {
	if s.declared == nil {
		s.declared = map[string]bool{}
		for after := range strings.SplitSeq(strings.ToLower(s.text), "boundary=") {
			value := strings.TrimLeft(head(after, maxBoundary), `\"'`)
			if end := strings.IndexAny(value, "\\\"';\r\n"); end >= 0 && len(s.declared) < maxParts {
				s.declared[strings.TrimSpace(value[:end])] = true
			}
		}
	}
	return s.declared[strings.ToLower(boundary)]
}

func (s *strayFinder) inHereDocument(offset int) bool {
	for s.scanned < offset {
		before, after, found := strings.Cut(s.text[s.scanned:offset], "<<")
		if !found {
			s.scanned = offset
			break
		}
		s.scanned += len(before) + len("<<")
		word := strings.TrimLeft(head(after, sampleSize), `- \"'`)
		if word = word[:max(strings.IndexAny(word, "\"'>|;)"+blanks), 0)]; !isToken(word) {
			continue
		}
		_, rest := cutLine(s.text[s.scanned:])
		s.scanned = len(s.text) - len(rest)
		for line := range strings.Lines(rest) {
			if s.scanned += len(line); strings.TrimSpace(line) == word {
				break
			}
		}
	}
	return s.scanned > offset
}

// chooseBoundary returns the declared boundary if any line opens a part with it, or else the one in use.
func chooseBoundary(declared, text string) string {
	inUse, closed := "", false
	for start := range dashedLines(text) {
		line, _ := cutLine(text[start:])
		name := strings.TrimRight(line[2:], blanks)
		if name == declared && declared != "" {
			return declared
		}
		closed = closed || name == declared+"--"
		if inUse == "" && opensPart(text[start:]) {
			inUse = name
		}
	}
	if inUse == "" && closed {
		return declared
	}
	return inUse
}
