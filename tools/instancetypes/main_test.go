package main

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeagent/nodeagent/internal/awsmock"
	"github.com/nodeagent/nodeagent/internal/node"
)

func TestRefreshAddsAndUpdatesAndKeeps(t *testing.T) {
	offered := map[string]node.Capacity{"m5.large": {VCPUs: 2, MemoryMiB: 8192, ENIs: 9, IPv4PerENI: 10}}
	for i := range 250 {
		offered[fmt.Sprintf("new%d.large", i)] = node.Capacity{VCPUs: 1, MemoryMiB: 2, ENIs: 3, IPv4PerENI: 4, NVMeDisks: 5, NVMeDiskGB: 6}
	}
	mock := awsmock.New()
	mock.Update(func(s *awsmock.Settings) { s.InstanceTypes, s.Keys = offered, awsmock.Keys{ID: "ID", Secret: "secret"} })
	server := httptest.NewServer(mock)
	defer server.Close()
	env := map[string]string{"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": "secret"}

	path := filepath.Join(t.TempDir(), "types.tsv")
	if err := refresh(t.Context(), path, []string{"us-east-1"}, func(name string) string { return env[name] }); err != nil {
		t.Fatal(err)
	}
	table, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for row, want := range map[string]int{".large\t1\t2\t3\t4\t5\t6\n": 250, "\nm5.large\t2\t8192\t9\t10\t0\t0\n": 1, "\na1.large\t2\t4096\t3\t10\t0\t0\n": 1} {
		if got := strings.Count(string(table), row); got != want {
			t.Errorf("%q is there %d times, want %d", row, got, want)
		}
	}
}
