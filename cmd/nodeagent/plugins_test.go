package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// TestPlugins runs kubelet's two plugins, each script against a mock of its own.
func TestPlugins(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/plugins", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			serveMock(env)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// authenticated gives the token on stdout to the API server's webhook.
			"authenticated": func(ts *testscript.TestScript, negated bool, _ []string) {
				var credential execCredential
				ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &credential))
				review := strings.NewReader(`{"spec": {"token": "` + credential.Status.Token + `"}}`)
				answer := httptest.NewRecorder()
				mockOf(ts).ServeHTTP(answer, httptest.NewRequest(http.MethodPost, awsmock.WebhookPath, review))
				if strings.Contains(answer.Body.String(), `"authenticated":true`) == negated {
					ts.Fatalf("the webhook answered %s", answer.Body)
				}
			},
			// refuse CALL CODE makes AWS answer a call with an error.
			"refuse": func(ts *testscript.TestScript, _ bool, args []string) {
				mockOf(ts).Update(func(s *awsmock.Settings) { s.Faults = []awsmock.Fault{{Match: args[0], Code: args[1]}} })
			},
			// requests prints the mock's log.
			"requests": func(ts *testscript.TestScript, _ bool, _ []string) {
				for _, r := range mockOf(ts).Requests() {
					_, err := ts.Stdout().Write([]byte(strings.TrimSpace(r.Name+" "+r.Region) + "\n"))
					ts.Check(err)
				}
			},
		},
	})
}
