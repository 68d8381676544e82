// Package secrets keeps passwords and tokens out of what people and logs see.
package secrets

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/node"
)

// Masked stands where a secret was.
const Masked = "****"

// A shorter secret is masked only beside its name: anywhere else it would eat ordinary words.
const shortest = 6

// secretName matches the end of a key that holds a secret, or a variable with a telling word anywhere in its name.
const secretName = `(?:password|passwd|passphrase|secret|token|(?:api|access|private|server)[_-]?key|credentials|authorization|\bauth|_pass|_pwd|` +
	`(?-i:(?:\b|_)(?:PASS|PASSWORD|PWD|SECRET|TOKEN|KEY|PAT|AUTH|CREDENTIALS?|DSN)(?:_[A-Z0-9_]+)?))`

var (
	urlPassword = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)((?:://|proxy["']?\s*[=:]\s*["']?)[^\s:/@"']*:)(?:\d*[^\s\d/]\S*|\d+)@`)
	})
	namedValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(` + secretName + `(?:["']\s*:|["']?\s*=)\s*\[?\s*)("(?:[^"\\]|\\.)*"|'[^']*'|[^\s"',{\[]+)`)
	})
	// In a message, a name and a colon lead to a cause and not to a value, so this one is for files alone.
	yamlValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)(` + secretName + `:[ \t]+)[^\s{].*`) })
	hints     = []string{"pass", "secret", "token", "key", "credential", "auth", "pwd", "_pat", "dsn"}
)

// A Mask hides the secrets of one input. The zero Mask hides those that show by their shape.
type Mask struct{ known *strings.Replacer }

// In returns the mask for a spec.
func In(spec node.Spec) Mask {
	values := []string{spec.Kubelet.BootstrapToken.Value}
	for _, credential := range spec.Containerd.Credentials {
		values = append(values, credential.Password.Value, credential.Auth.Value, credential.IdentityToken.Value)
	}
	environments := lo.Values(spec.Host.Environment)
	for _, provider := range spec.Kubelet.CredentialProviders {
		environments = append(environments, provider.Environment)
	}
	for _, variables := range environments {
		for name, value := range variables {
			if IsName(name) {
				values = append(values, value.Value)
			}
		}
	}
	values = lo.Filter(lo.Uniq(values), func(value string, _ int) bool { return len(value) >= shortest })
	if len(values) == 0 {
		return Mask{}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return Mask{strings.NewReplacer(lo.FlatMap(values, func(value string, _ int) []string {
		return []string{value, Masked, strings.Trim(strconv.Quote(value), `"`), Masked}
	})...)}
}

// IsName reports whether a key or variable of this name holds a secret.
func IsName(name string) bool { return hinted(name) && namedValue().MatchString(name+"=x") }

// Hide returns the text without its secrets.
func (m Mask) Hide(text string) string {
	if m.known != nil {
		text = m.known.Replace(text)
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		// The cheap tests keep the patterns from being compiled at all on most boots.
		if strings.Contains(line, "@") {
			line = urlPassword().ReplaceAllString(line, "${1}"+Masked+"@")
		}
		if strings.ContainsAny(line, "=:") && hinted(line) {
			line = namedValue().ReplaceAllString(line, `${1}"`+Masked+`"`)
		}
		out.WriteString(line)
	}
	return out.String()
}

// HideInFile is Hide for the text of a file.
func (m Mask) HideInFile(text string) string {
	if text = m.Hide(text); !hinted(text) {
		return text
	}
	return yamlValue().ReplaceAllString(text, "${1}"+Masked)
}

func hinted(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(text, hint) })
}
