package imds

import (
	"context"
	"sync"
)

// outage lets one request poll for the network while the others sleep, so that quick polling
// does not take the processor from the programs that are bringing the network up.
type outage struct {
	mu   sync.Mutex
	over chan struct{} // nil while nobody polls
}

// watcher is one request's part in an outage.
type watcher struct {
	outage  *outage
	polling bool
}

// sitOut reports true after waiting for another request to stop polling.
// It reports false if the caller is the one to poll, or its time is up.
func (w *watcher) sitOut(ctx context.Context) bool {
	w.outage.mu.Lock()
	if w.outage.over == nil {
		w.outage.over, w.polling = make(chan struct{}), true
	}
	over := w.outage.over
	w.outage.mu.Unlock()
	if w.polling {
		return false
	}
	select {
	case <-over:
		return true
	case <-ctx.Done():
		return false
	}
}

// leave wakes the others, if this request was polling for them.
func (w *watcher) leave() {
	if !w.polling {
		return
	}
	w.outage.mu.Lock()
	defer w.outage.mu.Unlock()
	close(w.outage.over)
	w.outage.over, w.polling = nil, false
}
