package awsmock

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// Pipe serves a handler over connections in memory, so that a test opens no socket and can run in simulated time.
type Pipe struct {
	server   *http.Server
	listener *pipeListener
}

// NewPipe starts serving. Close stops it.
func NewPipe(handler http.Handler) *Pipe {
	p := &Pipe{
		server:   &http.Server{Handler: handler, ReadHeaderTimeout: time.Hour},
		listener: &pipeListener{incoming: make(chan net.Conn), closed: make(chan struct{})},
	}
	go p.server.Serve(p.listener) //nolint:errcheck // it ends only with Close
	return p
}

// Dial connects to the handler, whatever the address.
func (p *Pipe) Dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.listener.incoming <- server:
		return client, nil
	case <-p.listener.closed:
		return nil, net.ErrClosed
	}
}

// Close ends every connection.
func (p *Pipe) Close() { _ = p.server.Close() }

type pipeListener struct {
	incoming chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
