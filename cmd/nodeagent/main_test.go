package main

import (
	"net/http/httptest"
	"os"
	"testing"

	"github.com/itchyny/gojq/cli"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"nodeagent": main,
		"jq":        func() { os.Exit(cli.Run()) },
	})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", RequireExplicitExec: true, UpdateScripts: os.Getenv("UPDATE") != ""})
}

// serveMock gives a script a mock of its own, as its IMDS and its AWS.
func serveMock(env *testscript.Env) *awsmock.Server {
	mock := awsmock.New()
	server := httptest.NewServer(mock)
	env.Defer(server.Close)
	env.Values["mock"] = mock
	env.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	env.Setenv("AWS_ENDPOINT_URL", server.URL)
	return mock
}

func mockOf(ts *testscript.TestScript) *awsmock.Server { return ts.Value("mock").(*awsmock.Server) }
