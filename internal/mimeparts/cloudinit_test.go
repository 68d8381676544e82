//go:build cloudinit

package mimeparts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeagent/nodeagent/internal/finding"
)

// splitInCloudInit has cloud-init's own code split each input. It runs no part.
const splitInCloudInit = `
import base64, contextlib, json, logging, sys
from cloudinit import handlers, user_data, util
logging.disable()
user_data.UserDataProcessor._do_include = lambda self, content, into: None
def split(data):
    parts = []
    def keep(_, filename, payload, headers):
        with contextlib.suppress(UnicodeEncodeError):  # as when a handler saves it
            parts.append({"Type": headers["Content-Type"], "Name": filename, "Body": base64.b64encode(util.encode_text(payload)).decode()})
    try:
        handlers.walk(user_data.UserDataProcessor(None).process(util.maybe_b64decode(data)), keep, None)
    except Exception:
        return []
    return parts
json.dump([split(base64.b64decode(data)) for data in json.load(sys.stdin)], sys.stdout)
`

type theirPart struct {
	Type, Name string
	Body       []byte
}

// TestAgainstCloudInit needs a python3 that can import cloudinit.
func TestAgainstCloudInit(t *testing.T) {
	inputs := lo.Map(allCases(), func(c readCase, _ int) []byte { return []byte(c.input) })
	for _, way := range waysOfSaving() {
		inputs = append(inputs, []byte(way.input))
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		inputs = append(inputs, Write(lo.Reject(randomParts(random), func(p Part, _ int) bool { return p.Kind == CloudInitOnly })))
	}
	python := exec.Command("python3", "-c", splitInCloudInit)
	python.Stdin, python.Stderr = strings.NewReader(string(lo.Must(json.Marshal(inputs)))), t.Output()
	var theirs [][]theirPart
	lo.Must0(json.Unmarshal(lo.Must(python.Output()), &theirs))
	for i, input := range inputs {
		for _, part := range Read("in", input, new(finding.List)) {
			if part.Kind == Documents || part.Kind == TOML || strings.Contains(part.ContentType, "include") { // fetched, not kept
				continue
			}
			found := slices.ContainsFunc(theirs[i], func(their theirPart) bool {
				return their.Type == part.ContentType && their.Name == cmp.Or(part.Filename, fmt.Sprintf("part-%03d", part.Number)) &&
					sameBody(words(string(their.Body)), part) && (!part.Kind.IsScript() || cloudInitCanUse(part.Kind, string(their.Body), false))
			})
			if found != part.SeenByCloudInit {
				t.Errorf("%q\nours: %q\ntheirs: %q", input, describe(part, 0), theirs[i])
			}
		}
	}
}

// sameBody lets a script run on into a delimiter that cloud-init missed.
func sameBody(theirs string, part Part) bool {
	return theirs == words(part.Body) || part.Kind.IsScript() && strings.HasPrefix(theirs, words(part.Body)+" --")
}

// words leaves out white space, and undoes what cloud-init does to the saved script's letters.
func words(text string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(text, `\u65e5\u672c`, "日本")), " ")
}
