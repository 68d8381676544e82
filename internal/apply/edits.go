package apply

import (
	"fmt"
	"strings"

	"github.com/nodeagent/nodeagent/internal/finding"
	"github.com/nodeagent/nodeagent/internal/node"
	"github.com/nodeagent/nodeagent/internal/state"
	"github.com/nodeagent/nodeagent/internal/tree"
)

const blockStart, blockEnd = "# BEGIN nodeagent\n", "# END nodeagent\n"

// wanted returns what a file should hold, given what it holds now and what was last planned for it.
func wanted(file node.File, current existing, last state.Written, known bool) (string, error) {
	switch {
	case file.Policy == node.Block:
		return withBlock(current.content, file.Content), nil
	case file.Policy.IsOnce() && known:
		return current.content, nil
	case file.Policy == node.AppendOnce:
		// The text is there already if the power failed before the record was saved.
		return strings.TrimSuffix(current.content, file.Content) + file.Content, nil
	case file.Policy == node.Replace || !known || strings.TrimSpace(current.content) == "" || current.content == last.Content:
		return file.Content, nil
	case last.Content == file.Content:
		return current.content, nil
	case file.Policy == node.KeepEdits:
		return file.Content, nil
	}
	return rebase(file, current.content, last.Content)
}

func rebase(file node.File, edited, last string) (string, error) {
	var f finding.List
	parse := func(text string) *tree.Value {
		if file.Policy == node.KeepTOMLEdits {
			return tree.ParseTOML(text, finding.Start(file.Path, text), &f)
		}
		if docs, _ := tree.ParseYAML(text, finding.Start(file.Path, text), &f); len(docs) > 0 {
			return docs[0]
		}
		return nil
	}
	merged := tree.Rebase(parse(edited), parse(last), parse(file.Content))
	if f.HasErrors() {
		return "", fmt.Errorf("%s was edited into something unreadable; mend the script that edits it, or remove the file: %s", file.Path, f[0])
	}
	if file.Policy == node.KeepTOMLEdits {
		return merged.TOML(), nil
	}
	return merged.JSON(), nil
}

func withBlock(text, content string) string {
	before, rest, _ := strings.Cut(text, blockStart)
	inside, after, closed := strings.Cut(rest, blockEnd)
	if !closed {
		after = inside // with its end marker gone, nothing says which lines were ours
	}
	if content == "" {
		return before + after
	}
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	return before + blockStart + content + blockEnd + after
}
