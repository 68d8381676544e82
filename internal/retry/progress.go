package retry

import (
	"context"
	"fmt"
	"time"
)

const (
	firstReport = 2 * time.Second
	reportEvery = 10 * time.Second
)

// Wait describes a retry loop that is still going.
type Wait struct {
	What     string
	Elapsed  time.Duration
	Attempts int
	Cause    error
}

func (w Wait) String() string {
	return fmt.Sprintf("%s: still trying after %s: %v", w.What, w.Elapsed.Round(time.Second), w.Cause)
}

type progressKey struct{}

// WithProgress has every loop under the context call report once it has waited two seconds, and then
// every ten or so. Loops that run side by side call it concurrently.
func WithProgress(ctx context.Context, report func(Wait)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

type reporter struct {
	report func(Wait)
	due    time.Duration
}

func newReporter(ctx context.Context) reporter {
	report, _ := ctx.Value(progressKey{}).(func(Wait))
	return reporter{report, firstReport}
}

func (r *reporter) tell(wait Wait) {
	if r.report != nil && wait.Elapsed >= r.due {
		r.due = wait.Elapsed + reportEvery
		r.report(wait)
	}
}
