package imds

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodeagent/nodeagent/internal/awsmock"
)

// world is an instance in simulated time, whose every connection goes to a mock in memory.
type world struct {
	*awsmock.Server
	client  *Client
	start   time.Time
	routed  func(address string) bool
	routes  chan struct{}
	refused atomic.Int32
}

func machine(env, files map[string]string) Machine {
	return Machine{
		Getenv: func(name string) string { return env[name] },
		ReadFile: func(path string) ([]byte, error) {
			if text, ok := files[path]; ok {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		},
	}
}

var nitro = map[string]string{"/sys/class/dmi/id/sys_vendor": "Amazon EC2\n"}

func simulate(t *testing.T, change func(*awsmock.Settings), test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{Server: awsmock.New(), start: time.Now(), routed: func(string) bool { return true }}
		w.Update(func(s *awsmock.Settings) { s.UserData = []byte("data\n") })
		w.Update(change)
		pipe := awsmock.NewPipe(w.Server)
		defer time.Sleep(time.Minute) // for handlers that are still sleeping
		defer pipe.Close()
		m := machine(nil, nitro)
		m.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if !w.routed(address) {
				w.refused.Add(1)
				return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ENETUNREACH}
			}
			return pipe.Dial(ctx, network, address)
		}
		m.WatchRoutes = func(context.Context) <-chan struct{} { return w.routes }
		var err error
		if w.client, err = NewOn(m); err != nil {
			t.Fatal(err)
		}
		test(t, w)
	})
}

func unchanged(*awsmock.Settings) {}

func faults(list ...awsmock.Fault) func(*awsmock.Settings) {
	return func(s *awsmock.Settings) { s.Faults = list }
}

func (w *world) wantUserData(t *testing.T) {
	t.Helper()
	if got, err := w.client.UserData(t.Context()); string(got) != "data\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

// boot asks for what a boot does, all at once.
func (w *world) boot(ctx context.Context) error {
	var group errgroup.Group
	group.Go(func() error { _, err := w.client.UserData(ctx); return err })
	group.Go(func() error { _, err := w.client.Instance(ctx); return err })
	return group.Wait()
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}

func TestInstance(t *testing.T) {
	for name, change := range map[string]func(*awsmock.Settings){
		"plain": unchanged,
		"everything": func(s *awsmock.Settings) {
			s.Instance.IPv6, s.Instance.TargetState = "2001:db8::10", "Warmed:Stopped"
			s.Instance.VPCBlocks = []string{"10.0.0.0/16", "100.64.0.0/16"}
		},
		"custom DHCP domain": func(s *awsmock.Settings) { s.Instance.LocalHostname = "ip-10-99-0-10.corp.example other.example" },
		"IPv6 only, and nothing optional": func(s *awsmock.Settings) {
			in := &s.Instance
			in.IPv6, in.IPv4, in.ZoneID, in.LifeCycle, in.LocalHostname, in.VPCBlocks = "2001:db8::10", "", "", "", "", []string{}
		},
	} {
		simulate(t, change, func(t *testing.T, w *world) {
			want := awsmock.Defaults()
			change(&want)
			got, err := w.client.Instance(t.Context())
			if err == nil {
				got.Details, err = w.client.Details(t.Context())
			}
			if err != nil || !reflect.DeepEqual(got, want.Instance) {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
		})
	}
}

func TestALinkLocalAddressIsNotTheInstances(t *testing.T) {
	simulate(t, func(s *awsmock.Settings) { s.Instance.IPv4 = "169.254.7.1" }, func(t *testing.T, w *world) {
		in, err := w.client.Instance(t.Context())
		if only, _ := w.client.IPv6Only(t.Context()); in.IPv4 != "" || !only || err != nil {
			t.Errorf("got %q, %v, %v", in.IPv4, only, err)
		}
	})
}

func TestABootTakesOneTokenAndOneRound(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		if err := w.boot(t.Context()); err != nil || w.Count("api/token") != 1 || w.Count("") != 5 {
			t.Errorf("got %v after %v", err, w.Requests())
		}
		w.Update(func(s *awsmock.Settings) { s.IMDSLatency = time.Millisecond })
		if err := w.boot(t.Context()); err != nil || time.Since(w.start) != time.Millisecond {
			t.Errorf("got %v after %s", err, time.Since(w.start))
		}
	})
}

func TestAbsentIsNoError(t *testing.T) {
	simulate(t, func(s *awsmock.Settings) { s.UserData = nil }, func(t *testing.T, w *world) {
		data, err := w.client.UserData(t.Context())
		state, stateErr := w.client.TargetState(t.Context())
		if data != nil || state != "" || errors.Join(err, stateErr) != nil {
			t.Errorf("got %q, %v; %q, %v", data, err, state, stateErr)
		}
	})
}

func TestALateNetworkIsNoticedAtOnceByOnePoller(t *testing.T) {
	const late = 10 * time.Second
	simulate(t, unchanged, func(t *testing.T, w *world) {
		w.routed = func(string) bool { return time.Since(w.start) >= late }
		if err := w.boot(t.Context()); err != nil || time.Since(w.start) > late+80*time.Millisecond {
			t.Errorf("got %v after %s", err, time.Since(w.start))
		}
		if dials := w.refused.Load(); dials > 1000 {
			t.Errorf("dialled %d times, want at most 100 a second", dials)
		}
	})
}

func TestWithNoRouteThePollerWaitsForTheKernelsWord(t *testing.T) {
	const late = 10*time.Second + 321*time.Millisecond
	for told, within := range map[bool]time.Duration{true: reconnect.Max, false: unroutedPause + reconnect.Max} {
		simulate(t, unchanged, func(t *testing.T, w *world) {
			w.routes = make(chan struct{}, 1)
			w.routed = func(string) bool { return time.Since(w.start) >= late }
			if told {
				time.AfterFunc(late, func() { w.routes <- struct{}{} })
			}
			if err := w.boot(t.Context()); err != nil || time.Since(w.start) > late+within || w.refused.Load() > 200 {
				t.Errorf("told %v: got %v after %s and %d dials", told, err, time.Since(w.start), w.refused.Load())
			}
		})
	}
}

func TestANetworkThatNeverComes(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		w.routed = func(string) bool { return false }
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		wantError(t, w.boot(ctx), "gave up after 5s", "cannot reach IMDS", "network is unreachable")
	})
}

func TestIPv6OnlyInstancesUseTheIPv6Endpoint(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		w.routed = func(address string) bool { return address == "[fd00:ec2::254]:80" }
		w.wantUserData(t)
		w.wantUserData(t)
		if w.refused.Load() != 1 || time.Since(w.start) != 0 || w.Requests()[0].Host != "[fd00:ec2::254]" {
			t.Errorf("%d refusals in %s: %v", w.refused.Load(), time.Since(w.start), w.Requests())
		}
	})
}

func TestARefusalOverIPv6DoesNotEndTheWaitForIPv4(t *testing.T) {
	simulate(t, faults(awsmock.Fault{Status: 403, Times: 3}), func(t *testing.T, w *world) {
		w.routed = func(address string) bool { return address == "[fd00:ec2::254]:80" || w.Count("") >= 3 }
		w.wantUserData(t)
	})
}

func TestTransientFaultsAreWaitedOut(t *testing.T) {
	for _, match := range []string{"api/token", "user-data"} {
		for _, fault := range []awsmock.Fault{{Status: 429}, {Status: 500}, {Status: 503}, {Status: 401}, {Drop: true}, {Hang: true}} {
			fault.Match, fault.Times = match, 4
			simulate(t, faults(fault), func(t *testing.T, w *world) {
				w.wantUserData(t)
				if fault.Status != 0 && time.Since(w.start) < 375*time.Millisecond {
					t.Errorf("%+v: did not back off", fault)
				}
			})
		}
	}
}

func TestSlowAnswers(t *testing.T) {
	simulate(t, func(s *awsmock.Settings) { s.IMDSLatency = 9 * time.Second }, func(t *testing.T, w *world) { w.wantUserData(t) })
}

func TestAnExpiredTokenIsRenewed(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		w.wantUserData(t)
		w.ExpireTokens()
		w.wantUserData(t)
		time.Sleep(24 * time.Hour)
		w.wantUserData(t)
		if w.Count("api/token") != 3 {
			t.Errorf("got %v", w.Requests())
		}
	})
}

func TestEveryFailureEndsAndSaysWhy(t *testing.T) {
	for want, fault := range map[string]awsmock.Fault{
		"answered 429 Too Many Requests":                {Status: 429},
		"no answer from IMDS at http://169.254.169.254": {Hang: true},
		"set HttpEndpoint to enabled":                   {Status: 403},
		"only IMDSv2 is supported":                      {Match: "api/token", Status: 404},
		"answered 302 Found":                            {Match: "user-data", Status: 302},
	} {
		simulate(t, faults(fault), func(t *testing.T, w *world) {
			_, err := w.client.UserData(t.Context())
			wantError(t, err, "fetch user-data: ", want)
			if time.Since(w.start) > 5*time.Minute || (fault.Match == "api/token" && w.Count("user-data") > 0) {
				t.Errorf("%s: took %s for %d requests", want, time.Since(w.start), w.Count(""))
			}
		})
	}
}

func TestABrokenIdentityDocument(t *testing.T) {
	for _, body := range []string{"<html>", "{}"} {
		simulate(t, faults(awsmock.Fault{Match: "dynamic", Body: body}), func(t *testing.T, w *world) {
			wantError(t, w.boot(t.Context()), "read dynamic/instance-identity/document from IMDS")
		})
	}
}

func TestCredentials(t *testing.T) {
	simulate(t, func(s *awsmock.Settings) { s.Role = "" }, func(t *testing.T, w *world) {
		_, err := w.client.Credentials(t.Context())
		wantError(t, err, "gave up after 1m0", "attach an instance profile")

		time.AfterFunc(8*time.Second, func() { w.Update(func(s *awsmock.Settings) { s.Role = "late" }) })
		keys, err := w.client.Credentials(t.Context())
		if err != nil || keys.AccessKeyID != "MOCKKEYID" || keys.SecretAccessKey != "mock-secret" || keys.Source != "the instance role late" {
			t.Errorf("got %+v, %v", keys, err)
		}

		w.Update(faults(awsmock.Fault{Match: "meta-data/iam/security-credentials/late", Body: `{"Code": "AssumeRoleUnauthorizedAccess"}`}))
		_, err = w.client.Credentials(t.Context())
		wantError(t, err, "AssumeRoleUnauthorizedAccess", "trust policy")
	})
}

func TestTags(t *testing.T) {
	simulate(t, unchanged, func(t *testing.T, w *world) {
		_, err := w.client.Tags(t.Context(), []string{"team"})
		wantError(t, err, "set InstanceMetadataTags to enabled")

		w.Update(func(s *awsmock.Settings) {
			s.Instance.Tags = map[string]string{"team": "web", "aws:autoscaling:groupName": "a b", "unasked": "x"}
		})
		got, err := w.client.Tags(t.Context(), []string{"team", "missing", "aws:autoscaling:groupName", "../../mac", "team"})
		if err != nil || !maps.Equal(got, map[string]string{"team": "web", "aws:autoscaling:groupName": "a b"}) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}
