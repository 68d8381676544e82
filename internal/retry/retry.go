// Package retry is the one retry loop: it has a deadline, jitters its pauses and keeps the last cause.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Policy bounds a whole wait. A shorter deadline on the context wins.
type Policy struct {
	Timeout time.Duration
	// AttemptTimeout, if set, cuts off a hung attempt. It doubles each time that it is reached,
	// so that a server which is merely slow gets its answer through.
	AttemptTimeout time.Duration
}

// Backoff paces the retries of one kind of failure. The pause doubles from First to Max,
// and is drawn from the upper half of that value so that a fleet spreads out.
type Backoff struct {
	First, Max time.Duration
	// Patience, if set, ends the wait early once nothing but this kind of failure has been seen for so long.
	Patience time.Duration
}

// Again marks an error as worth another attempt. It must be the outermost wrapper:
// Do returns any other error at once.
func (b Backoff) Again(err error) error { return transient{err, b} }

type transient struct {
	error
	backoff Backoff
}

func (t transient) Unwrap() error { return t.error }

// Do calls attempt until it succeeds, fails for good or runs out of time.
// Errors and progress reports begin with what, a phrase such as "fetch user-data".
func Do[T any](ctx context.Context, policy Policy, what string, attempt func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, policy.Timeout)
	defer cancel()
	var (
		zero     T
		failures streak
		start    = time.Now()
		progress = newReporter(ctx)
		wait     = Wait{What: what}
	)
	for {
		value, err := limited(ctx, &policy.AttemptTimeout, attempt)
		if err == nil {
			return value, nil
		}
		wait.Attempts++
		wait.Elapsed = time.Since(start)
		// An attempt that the deadline cut short says less than the one before it.
		if wait.Cause == nil || !expired(ctx) {
			wait.Cause = err
		}
		again, marked := err.(transient) //nolint:errorlint // a wrapped mark is that of an inner loop, which has given up
		if !marked && !expired(ctx) {
			return zero, fmt.Errorf("%s: %w", what, err)
		}
		progress.tell(wait)
		if pause, patient := failures.next(again.backoff); !patient || !sleep(ctx, pause) {
			return zero, gaveUp(ctx, wait, time.Since(start))
		}
	}
}

func limited[T any](ctx context.Context, limit *time.Duration, attempt func(context.Context) (T, error)) (T, error) {
	if *limit == 0 {
		return attempt(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()
	value, err := attempt(ctx)
	if expired(ctx) {
		*limit *= 2
	}
	return value, err
}

// expired also reads the clock, as a socket's deadline can fire just before the context's own timer.
func expired(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return ctx.Err() != nil || !time.Now().Before(deadline)
}

func gaveUp(ctx context.Context, wait Wait, elapsed time.Duration) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("%s: %w", wait.What, ctx.Err())
	}
	return fmt.Errorf("%s: gave up after %s, at attempt %d: %w", wait.What, elapsed.Round(100*time.Millisecond), wait.Attempts, wait.Cause)
}

// streak is a run of failures of one kind.
type streak struct {
	backoff Backoff
	since   time.Time
	ceiling time.Duration
}

func (s *streak) next(b Backoff) (pause time.Duration, patient bool) {
	if b != s.backoff {
		*s = streak{backoff: b, since: time.Now()}
	}
	s.ceiling = max(b.First, min(2*s.ceiling, b.Max))
	pause = s.ceiling - rand.N(s.ceiling/2+1)
	return pause, b.Patience == 0 || time.Since(s.since) < b.Patience
}

func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return !expired(ctx)
}
