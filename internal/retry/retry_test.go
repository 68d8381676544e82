package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var (
	errBusy = errors.New("busy")
	minute  = Policy{Timeout: time.Minute}
	steady  = Backoff{First: time.Second, Max: time.Second}
)

type attempt = func(context.Context) (int, error)

func hang(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, steady.Again(ctx.Err())
}

func failing(err error) attempt { return func(context.Context) (int, error) { return 0, err } }

// inTurn makes each attempt once, and the last from then on.
func inTurn(attempts ...attempt) attempt {
	n := -1
	return func(ctx context.Context) (int, error) {
		n++
		return attempts[min(n, len(attempts)-1)](ctx)
	}
}

func TestHowAWaitEnds(t *testing.T) {
	impatient := Backoff{First: time.Second, Max: time.Second, Patience: 5 * time.Second}
	for name, test := range map[string]struct {
		attempt     attempt
		least, most time.Duration
	}{
		"an unmarked error, at once":          {failing(errBusy), 0, 0},
		"the deadline":                        {failing(steady.Again(errBusy)), time.Minute, time.Minute},
		"the deadline, keeping a real cause":  {inTurn(failing(steady.Again(errBusy)), hang), time.Minute, time.Minute},
		"patience":                            {failing(impatient.Again(errBusy)), 5 * time.Second, 6 * time.Second},
		"patience, from the first of its own": {inTurn(failing(Backoff{First: 40 * time.Second}.Again(errBusy)), failing(impatient.Again(errBusy))), 25 * time.Second, 46 * time.Second},
		"an inner loop's patience": {func(ctx context.Context) (int, error) {
			return Do(ctx, minute, "inner", failing(impatient.Again(errBusy)))
		}, 5 * time.Second, 6 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := Do(t.Context(), minute, "ask", test.attempt)
			if took := time.Since(start); !errors.Is(err, errBusy) || took < test.least || took > test.most {
				t.Errorf("%s: after %s: %v", name, took, err)
			}
		})
	}
}

func TestTheCallersDeadlineAndCancellationWin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
		defer cancel()
		_, err := Do(ctx, minute, "ask", failing(steady.Again(errBusy)))
		if want := "ask: gave up after 400ms, at attempt 1: busy"; err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := Do(ctx, minute, "ask", failing(steady.Again(errBusy))); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}
	})
}

func TestPausesDoubleWithJitter(t *testing.T) {
	var s streak
	var pauses []time.Duration
	for _, seconds := range []time.Duration{1, 2, 4, 5, 5, 5, 5} {
		pause, _ := s.next(Backoff{First: time.Second, Max: 5 * time.Second})
		if ceiling := seconds * time.Second; pause > ceiling || pause < ceiling/2 {
			t.Errorf("paused %s, want %s to %s", pause, ceiling/2, ceiling)
		}
		pauses = append(pauses, pause)
	}
	if len(slices.Compact(pauses[3:])) == 1 {
		t.Error("the pauses have no jitter")
	}
}

func TestASlowAnswerGetsThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		got, err := Do(t.Context(), Policy{Timeout: time.Minute, AttemptTimeout: time.Second}, "ask", func(ctx context.Context) (int, error) {
			attempts++
			select {
			case <-time.After(7 * time.Second):
				return attempts, nil
			case <-ctx.Done():
				return 0, steady.Again(ctx.Err())
			}
		})
		if got != 4 || err != nil {
			t.Errorf("got attempt %d, %v; want the fourth, of 8s", got, err)
		}
	})
}

func TestLongWaitsAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports []Wait
		ctx := WithProgress(t.Context(), func(w Wait) { reports = append(reports, w) })
		_, _ = Do(ctx, Policy{Timeout: 30 * time.Second}, "ask", failing(Backoff{First: 100 * time.Millisecond}.Again(errBusy)))
		if len(reports) != 3 || reports[1].String() != "ask: still trying after 12s: busy" {
			t.Errorf("got %v", reports)
		}
	})
}
