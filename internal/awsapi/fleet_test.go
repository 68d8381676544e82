package awsapi

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

// EC2's documented request bucket for a non-mutating action, shared by an account in a region.
const bucketSize, refillPerSecond = 100, 20

// bucket is an EC2 that does nothing but throttle, so that a fleet's requests cost little.
type bucket struct {
	mu       sync.Mutex
	tokens   float64
	filled   time.Time
	requests int
}

func (b *bucket) RoundTrip(*http.Request) (*http.Response, error) {
	time.Sleep(100 * time.Millisecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests++
	b.tokens, b.filled = min(bucketSize, b.tokens+time.Since(b.filled).Seconds()*refillPerSecond), time.Now()
	status, body := http.StatusServiceUnavailable, "<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>"
	if b.tokens >= 1 {
		b.tokens--
		status, body = http.StatusOK, `<DescribeInstancesResponse><reservationSet><item><instancesSet><item>
<privateDnsName>name</privateDnsName></item></instancesSet></item></reservationSet></DescribeInstancesResponse>`
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestAFleetGetsItsNamesNearlyAsFastAsEC2Allows(t *testing.T) {
	const instances = 5000
	const least = (instances - bucketSize) / refillPerSecond * time.Second
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ec2 := &bucket{tokens: bucketSize, filled: start}
		env := variables{"AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": "secret"}
		var fleet errgroup.Group
		for range instances {
			client := New(nil, "us-west-2", env.get)
			client.transport = ec2
			fleet.Go(func() error { return errorOf(client.PrivateDNSName(t.Context(), instanceID)) })
		}
		err := fleet.Wait()
		took := time.Since(start)
		t.Logf("%s, %.2f times the least, with %d requests", took.Round(time.Second), float64(took)/float64(least), ec2.requests)
		if err != nil || took < least || took > least*13/10 {
			t.Errorf("got %v after %s, want every name within 1.3 times %s", err, took, least)
		}
	})
}
