package vm

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"
)

// agent is a connection to qemu-guest-agent.
type agent struct {
	net.Conn
	lines *bufio.Reader
}

// dialAgent fails if the guest does not answer within a few seconds.
func dialAgent(socket string) (*agent, error) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, err
	}
	a := &agent{conn, bufio.NewReader(conn)}
	if err := a.sync(); err != nil {
		conn.Close()
		return nil, err
	}
	return a, nil
}

// sync passes over the replies that were meant for earlier connections.
func (a *agent) sync() error {
	nonce := 1<<30 + rand.IntN(1<<30)
	err := errors.Join(a.SetDeadline(time.Now().Add(3*time.Second)), a.send("guest-sync", map[string]any{"id": nonce}))
	for line := ""; err == nil && !strings.Contains(line, strconv.Itoa(nonce)); {
		line, err = a.lines.ReadString('\n')
	}
	return err
}

func (a *agent) send(command string, arguments map[string]any) error {
	return json.NewEncoder(a).Encode(map[string]any{"execute": command, "arguments": arguments})
}

func (a *agent) call(command string, arguments map[string]any, result any) error {
	if err := a.send(command, arguments); err != nil {
		return err
	}
	line, err := a.lines.ReadBytes('\n')
	if err != nil {
		return err
	}
	reply := struct {
		Return any
		Error  *struct{ Desc string }
	}{Return: result}
	if err := json.Unmarshal(line, &reply); err != nil {
		return err
	}
	if reply.Error != nil {
		return fmt.Errorf("%s: %s", command, reply.Error.Desc)
	}
	return nil
}

// Result is what a command in the guest left behind. Status is 128 plus the signal when one ended it.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (a *agent) exec(script string, limit time.Duration) (Result, error) {
	var started struct{ PID int }
	if err := a.SetDeadline(time.Now().Add(limit)); err != nil {
		return Result{}, err
	}
	err := a.call("guest-exec", map[string]any{
		"path": "/bin/bash", "arg": []string{"-euo", "pipefail", "-c", script}, "capture-output": true,
	}, &started)
	var status struct {
		Exited           bool
		ExitCode, Signal int
		Out              []byte `json:"out-data"`
		Err              []byte `json:"err-data"`
	}
	// The pauses grow, so that a long command is asked after only once a second.
	for pause := 50 * time.Millisecond; err == nil && !status.Exited; pause = min(pause*5/4, time.Second) {
		time.Sleep(pause)
		err = a.call("guest-exec-status", map[string]any{"pid": started.PID}, &status)
	}
	if status.Signal != 0 {
		status.ExitCode = 128 + status.Signal
	}
	return Result{strings.TrimSpace(string(status.Out)), strings.TrimSpace(string(status.Err)), status.ExitCode}, err
}
