package state_test

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/nodeagent/nodeagent/internal/state"
)

func storeWith(t *testing.T, content string) state.Store {
	t.Helper()
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{"var/lib/nodeagent/state.json": {Data: []byte(content)}}); err != nil {
		t.Fatal(err)
	}
	return state.Store{Root: root}
}

// The file in testdata is never edited: every later release must open it whole.
func TestVersion1OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := storeWith(t, string(stored)).Load()
	if err != nil {
		t.Fatal(err)
	}
	again, _ := json.MarshalIndent(loaded, "", "  ")
	if diff := cmp.Diff(string(stored), string(again)+"\n"); diff != "" {
		t.Error(diff)
	}
}

func TestUnreadableStateIsRefused(t *testing.T) {
	for content, want := range map[string]string{`{"version": 2, "scripts": []}`: "format version 2", `{"vers`: "damaged"} {
		if _, err := storeWith(t, content).Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestUpdatesAtOnceLoseNothing(t *testing.T) {
	store := state.Store{Root: t.TempDir()}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if err := store.Update(t.Context(), func(s *state.State) error {
				s.Calls = append(s.Calls, state.Call{})
				return nil
			}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if loaded, err := store.Load(); err != nil || len(loaded.Calls) != 8 {
		t.Errorf("%d of 8 updates, %v", len(loaded.Calls), err)
	}
}
