package shell

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"

	"github.com/nodeagent/nodeagent/internal/node"
)

const (
	devNull    = "/dev/null"
	pipePrefix = "/dev/fd/pipe"
)

// A file is one whose text is known, at least in part. Of any other path nothing is known, not even that it is absent.
type file struct {
	versions []string // the texts that it may have
	origin   origin
	maybe    bool // it was written on only some ways
	partial  bool // the versions were appended to whatever the image has
	given    bool // the input states its mode
	noExec   bool
	written  bool
}

func (f *file) text() string {
	return lo.Reduce(f.versions[1:], func(a, b string, _ int) string { return Blend(a, b) }, f.versions[0])
}

func (r *runner) blendFiles(a, b *file) *file {
	if a == nil || b == nil {
		only := *cmp.Or(a, b)
		only.maybe = true
		return &only
	}
	blended := *a
	blended.versions = lo.Union(a.versions, b.versions)
	for _, version := range blended.versions {
		r.m.handle(len(version))
	}
	if len(blended.versions) > maxVersions {
		blended.versions = []string{blended.text()}
	}
	blended.maybe, blended.partial, blended.written = a.maybe || b.maybe, a.partial || b.partial, a.written || b.written
	blended.noExec = a.noExec && b.noExec
	return &blended
}

func (r *runner) path(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(r.dir, name)
}

func (r *runner) newPipe(text string) string {
	r.m.pipes++
	name := pipePrefix + strconv.Itoa(r.m.pipes)
	r.files.put(name, &file{versions: []string{text}, origin: r.here()})
	return name
}

// read returns a file's text, or stdin for "-".
func (r *runner) read(name string) (string, origin) {
	if name == "-" || name == "/dev/stdin" {
		text := *r.stdin
		*r.stdin = ""
		return text, cmp.Or(r.inputAt, r.here())
	}
	switch f := r.files.get(r.path(name)); {
	case name == devNull:
		return "", r.here()
	case f == nil || f.maybe:
		return node.Unknown + "\n", r.here()
	case f.partial:
		return node.Unknown + "\n" + f.text(), r.here()
	default:
		r.m.handle(len(f.versions[0]))
		return f.text(), cmp.Or(f.origin, r.here())
	}
}

// save replaces a file. Every change goes through here.
func (r *runner) save(name string, f file) {
	if strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, pipePrefix) {
		return
	}
	for _, version := range f.versions {
		r.m.handle(len(version))
	}
	edit := Edit{Path: name, At: r.m.at}
	if slices.ContainsFunc(f.versions, func(text string) bool { return strings.HasPrefix(text, node.Unknown) }) {
		edit.Kind = Opaque
	}
	if last, installed := r.m.lastGood[name]; installed && edit.Kind == Opaque {
		f.versions = []string{last}
	} else if installed && f.versions[0] != "" {
		r.m.lastGood[name] = f.versions[0]
	}
	f.written = true
	r.files.put(name, &f)
	if edits := r.m.Edits; !strings.HasPrefix(name, pipePrefix) && (len(edits) == 0 || edits[len(edits)-1] != edit) {
		r.m.Edits = append(r.m.Edits, edit)
	}
}

// write replaces a file's text and keeps its mode.
func (r *runner) write(name, text string, from origin) {
	f := file{versions: []string{text}, origin: from, noExec: true}
	if old := r.files.get(name); old != nil {
		f.noExec, f.given = old.noExec, old.given
	}
	r.save(name, f)
}

func (r *runner) appendTo(name, text string, from origin) {
	f := file{versions: []string{""}, partial: true}
	if old := r.files.get(name); old != nil {
		f = *old
	}
	if f.versions[0] == "" {
		f.origin = from
	}
	f.versions = lo.Map(f.versions, func(version string, _ int) string { return version + text })
	r.save(name, f)
}

func (r *runner) print(text string) { r.printFrom(text, r.here()) }

func (r *runner) printFrom(text string, from origin) {
	if name := r.outputs[1]; name != "" && text != "" {
		r.appendTo(name, text, from)
	}
}

// redirected runs a statement's command with its redirections. As in bash, a simple command's words are expanded first.
func (r *runner) redirected(s *syntax.Stmt) {
	call, simple := s.Cmd.(*syntax.CallExpr)
	if !simple {
		r.withRedirects(s.Redirs, func() { r.command(s.Cmd) })
		return
	}
	r.lastOutput = 0
	args := r.fields(call.Args)
	if len(args) == 1 && args[0].Text == "exec" {
		for _, redirect := range s.Redirs {
			r.redirect(redirect)
		}
		r.finish(0)
		return
	}
	r.withRedirects(s.Redirs, func() { r.simple(call.Assigns, args) })
}

func (r *runner) withRedirects(redirects []*syntax.Redirect, run func()) {
	stdin, inputAt, outputs := r.stdin, r.inputAt, r.outputs
	for _, redirect := range redirects {
		r.redirect(redirect)
	}
	if r.flow == onward {
		run()
	}
	if len(redirects) > 0 {
		r.stdin, r.inputAt, r.outputs = stdin, inputAt, outputs
	}
}

func (r *runner) redirect(redirect *syntax.Redirect) {
	fd := -1
	if redirect.N != nil {
		var err error
		if fd, err = strconv.Atoi(redirect.N.Value); err != nil || fd >= len(r.outputs) {
			r.set(strings.Trim(redirect.N.Value, "{}"), node.Unknown)
			return
		}
	}
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.RdrIn, syntax.DplIn, syntax.RdrInOut:
		if text, from := r.input(redirect); fd <= 0 {
			r.stdin, r.inputAt = &text, from
		}
	default:
		if fd < 0 {
			fd = 1
		}
		r.outputs[fd] = r.output(redirect)
	}
}

func (r *runner) input(redirect *syntax.Redirect) (string, origin) {
	switch redirect.Op {
	case syntax.WordHdoc:
		return r.literal(redirect.Word) + "\n", r.here()
	case syntax.RdrIn:
		return r.read(r.literal(redirect.Word))
	case syntax.DplIn, syntax.RdrInOut:
		return node.Unknown + "\n", r.here()
	}
	if redirect.Hdoc == nil {
		return "", r.here()
	}
	body := redirect.Hdoc
	if redirect.Op == syntax.DashHdoc {
		body = withoutTabs(body)
	}
	from := origin{at: r.pos(redirect.Hdoc), computed: r.origin.computed}
	if delimiter := redirect.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return body.Lit(), from
	}
	return r.document(body), from
}

// withoutTabs takes the leading tabs off the lines of a <<- document.
func withoutTabs(body *syntax.Word) *syntax.Word {
	parts := slices.Clone(body.Parts)
	for i, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			lines := strings.Split(lit.Value, "\n")
			for j := range lines {
				if i == 0 || j > 0 {
					lines[j] = strings.TrimLeft(lines[j], "\t")
				}
			}
			parts[i] = &syntax.Lit{Value: strings.Join(lines, "\n")}
		}
	}
	return &syntax.Word{Parts: parts}
}

// output opens a redirection's target, and returns its path.
func (r *runner) output(redirect *syntax.Redirect) string {
	target := r.literal(redirect.Word)
	if fd, err := strconv.Atoi(target); redirect.Op == syntax.DplOut && (err == nil || target == "-") {
		if err != nil || fd < 0 || fd >= len(r.outputs) {
			return ""
		}
		return r.outputs[fd]
	}
	if target == "/dev/stdout" {
		return r.outputs[1]
	}
	name := r.path(target)
	if strings.HasPrefix(name, "/dev/") || r.flow != onward {
		return ""
	}
	if redirect.Op != syntax.AppOut && redirect.Op != syntax.AppAll {
		r.write(name, "", r.here())
	}
	return name
}
