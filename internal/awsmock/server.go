// Package awsmock imitates IMDSv2, the AWS calls that a node makes and the API server's token webhook,
// for tests and benchmarks. It checks signatures with its own code, not the SDK's.
package awsmock

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// WebhookPath is where the API server posts its TokenReviews.
const WebhookPath = "/authenticate"

// Server is an http.Handler that answers for every service at one address.
type Server struct {
	mu       sync.Mutex
	settings Settings
	log      []Request
	tokens   map[string]time.Time // IMDS's, with their expiry
}

// New returns a server with the Defaults.
func New() *Server { return &Server{settings: Defaults(), tokens: map[string]time.Time{}} }

// Update changes the settings, also while the server runs.
func (s *Server) Update(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
}

// Requests returns the log, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

// Count says how many requests had a name with the prefix.
func (s *Server) Count(prefix string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r Request) bool { return !strings.HasPrefix(r.Name, prefix) }))
}

// exchange is one request, with the settings as they stood when it arrived.
type exchange struct {
	Settings
	w    http.ResponseWriter
	r    *http.Request
	body []byte
	name string
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	x := &exchange{w: w, r: r, body: body}
	signed, isAPI := headerSignature(r)
	switch {
	case isAPI:
		x.name = signed.service + ":" + action(r)
	case r.URL.Path == WebhookPath:
		x.name = "authenticate"
	default:
		_, x.name, _ = strings.Cut(strings.Join(segments(r.URL.Path), "/"), "/")
	}
	fault := s.admit(x, Request{Name: x.name, Host: r.Host, Region: signed.region})
	w.Header().Set("Date", x.now().UTC().Format(http.TimeFormat))
	if isAPI {
		time.Sleep(x.APILatency)
	} else {
		time.Sleep(x.IMDSLatency)
	}
	switch {
	case fault != nil:
		x.spoil(*fault)
	case isAPI:
		x.serveAPI(signed)
	case r.URL.Path == WebhookPath:
		x.serveWebhook()
	default:
		s.serveIMDS(x)
	}
}

// admit logs a request, gives it the settings and returns the fault that it meets, if any.
func (s *Server) admit(x *exchange, entry Request) *Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, entry)
	x.Settings = s.settings
	i := slices.IndexFunc(x.Faults, func(f Fault) bool { return strings.HasPrefix(x.name, f.Match) })
	if i < 0 {
		return nil
	}
	left := slices.Clone(x.Faults)
	if left[i].Times == 1 {
		left = slices.Delete(left, i, i+1)
	} else if left[i].Times > 1 {
		left[i].Times--
	}
	s.settings.Faults = left
	return &x.Faults[i]
}

func (x *exchange) spoil(f Fault) {
	switch {
	case f.Hang:
		<-x.r.Context().Done()
		panic(http.ErrAbortHandler)
	case f.Drop:
		panic(http.ErrAbortHandler)
	case f.Code != "":
		x.refuse(cmp.Or(f.Status, http.StatusBadRequest), f.Code, "as the test asked")
	default:
		x.reply(cmp.Or(f.Status, http.StatusOK), "text/plain", f.Body)
	}
}

func (x *exchange) now() time.Time { return time.Now().Add(x.ClockSkew) }

func (x *exchange) reply(status int, contentType, body string) {
	x.w.Header().Set("Content-Type", contentType)
	x.w.WriteHeader(status)
	_, _ = io.WriteString(x.w, body) // the caller may have left
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}
