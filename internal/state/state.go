// Package state is what the agent remembers about an instance from one boot to the next.
package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nodeagent/nodeagent/internal/atomicfile"
	"github.com/nodeagent/nodeagent/internal/node"
)

// Dir outlives a reboot, and RunDir does not.
const (
	Dir    = "/var/lib/nodeagent"
	RunDir = "/run/nodeagent"
)

// Version is the format of the state file.
const Version = 1

// State belongs to one instance. It holds secrets, so only root reads it.
type State struct {
	Version    int    `json:"version"`
	InstanceID string `json:"instanceID"`
	// Joined is set once kubelet has been healthy. LastGood is what it was configured from.
	Joined   bool               `json:"joined"`
	LastGood LastGood           `json:"lastGood"`
	Calls    []Call             `json:"calls,omitempty"`
	Scripts  map[string]Script  `json:"scripts"`
	Written  map[string]Written `json:"files"`
}

// LastGood stands in for IMDS's user-data and for AWS when they fail.
type LastGood struct {
	UserData    []byte       `json:"userData"`
	ClusterName string       `json:"clusterName"`
	Answers     node.Answers `json:"answers"`
}

// A Call is one use of bootstrap.sh or setup-local-disks, kept because its script does not run again.
type Call struct {
	Program string   `json:"program"`
	Args    []string `json:"args"`
	// UserData is the digest of the user-data at the time.
	UserData string `json:"userData"`
	Failure  string `json:"failure,omitempty"`
}

// Script is the record of one script.
type Script struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Starts counts the attempts since it last came to an end.
	Starts int    `json:"starts"`
	BootID string `json:"bootID"`
}

// An Outcome is how a script's last attempt ended.
type Outcome string

// A script that is still Started when no run is going on was cut off.
const (
	Started   Outcome = "started"
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
)

// Written is what the agent last planned for a file, which tells scripts' edits from its own.
type Written struct {
	Policy  node.Policy `json:"policy,omitempty"`
	Content string      `json:"content,omitempty"`
	Service string      `json:"service,omitempty"`
	// UserFile marks one of the input's own files.
	UserFile bool `json:"userFile,omitempty"`
}

// A Store is the state under a root folder.
type Store struct{ Root string }

func (s Store) path() string { return filepath.Join(s.Root, Dir, "state.json") }

// Load returns the state, which is empty before the first boot.
func (s Store) Load() (State, error) {
	loaded := Empty("")
	data, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return loaded, nil
	} else if err != nil {
		return loaded, fmt.Errorf("read the agent's state: %w", err)
	}
	err = json.Unmarshal(data, &loaded)
	switch {
	case loaded.Version > Version:
		return loaded, fmt.Errorf("%s has format version %d, and this nodeagent reads up to %d; install a newer one", s.path(), loaded.Version, Version)
	case err != nil:
		return loaded, fmt.Errorf("%s is damaged (%w); removing it makes every script run again", s.path(), err)
	}
	return loaded, nil
}

// Empty returns the state of an instance that has never booted.
func Empty(instanceID string) State {
	return State{Version: Version, InstanceID: instanceID, Scripts: map[string]Script{}, Written: map[string]Written{}}
}

// Update changes the state under a lock, and writes it only if it changed.
// What change did before it failed is saved too.
func (s Store) Update(ctx context.Context, change func(*State) error) error {
	// A signal must not keep the end of a script from being recorded.
	unlock, err := s.Lock(context.WithoutCancel(ctx), "state", time.Minute)
	if err != nil {
		return err
	}
	defer unlock()
	current, err := s.Load()
	if err != nil {
		return err
	}
	before, _ := json.Marshal(current)
	changeErr := change(&current)
	after, err := json.Marshal(current)
	if err == nil && string(before) != string(after) {
		err = atomicfile.Write(atomicfile.File{Path: s.path(), Content: string(after), Mode: 0o600})
	}
	if changeErr != nil {
		return changeErr
	}
	return err
}
