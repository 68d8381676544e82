package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// TestConfigOnly runs the boot's own command, so it does that in namespaces from which only its mock can be reached.
func TestConfigOnly(t *testing.T) {
	if !inPrivateNamespaces(t) {
		return
	}
	ca := exampleCA(t)
	update := func(ts *testscript.TestScript, change func(*awsmock.Settings)) {
		mockOf(ts).Update(change)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/configonly", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			serveMock(env).Update(func(s *awsmock.Settings) { s.Cluster.CertificateAuthority = ca })
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// user-data FILE serves the file, with @BASE@ and @CA@ filled in.
			"user-data": func(ts *testscript.TestScript, _ bool, args []string) {
				text := strings.ReplaceAll(strings.ReplaceAll(ts.ReadFile(args[0]), "@BASE@", baseConfig), "@CA@", ca)
				update(ts, func(s *awsmock.Settings) { s.UserData = []byte(text) })
			},
			// instance FACT VALUE changes what IMDS says.
			"instance": func(ts *testscript.TestScript, _ bool, args []string) {
				update(ts, func(s *awsmock.Settings) {
					if key, ok := strings.CutPrefix(args[0], "tag:"); ok {
						s.Instance.Tags = map[string]string{key: args[1]}
						return
					}
					*map[string]*string{"id": &s.Instance.ID, "type": &s.Instance.Type, "hostname": &s.Instance.LocalHostname}[args[0]] = args[1]
				})
			},
			// deny CALL makes AWS refuse a call.
			"deny": func(ts *testscript.TestScript, _ bool, args []string) {
				update(ts, func(s *awsmock.Settings) {
					s.Faults = []awsmock.Fault{{Match: args[0], Status: 403, Code: "AccessDeniedException"}}
				})
			},
			"called": func(ts *testscript.TestScript, negated bool, args []string) {
				if n := mockOf(ts).Count(args[0]); (n == 0) != negated {
					ts.Fatalf("%s was called %d times", args[0], n)
				}
			},
		},
	})
}

// inPrivateNamespaces runs the test again in its own user, mount and network namespaces, and is true only there.
func inPrivateNamespaces(t *testing.T) bool {
	t.Helper()
	const inside = "NODEAGENT_TEST_NAMESPACES"
	if os.Getenv(inside) != "" {
		if err := raiseLoopback(); err != nil {
			t.Skipf("no loopback in a private namespace here: %v", err)
		}
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inside+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if output, err := cmd.CombinedOutput(); errors.As(err, new(*exec.ExitError)) {
		t.Errorf("%s", output)
	} else if err != nil {
		t.Skipf("no private namespaces here: %v", err)
	}
	return false
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
