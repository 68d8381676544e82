package awsmock

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

func serve(s *Server, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func TestIMDSAsCloudInitAndScriptsReadIt(t *testing.T) {
	s := New()
	put := httptest.NewRequest(http.MethodPut, "/latest/api/token", nil)
	if got := serve(s, put).Code; got != http.StatusBadRequest {
		t.Errorf("a token without a lifetime: got %d", got)
	}
	put.Header.Set(ttlHeader, "21600")
	token := serve(s, put).Body.String()
	for path, want := range map[string]string{
		"/2021-03-23/meta-data/instance-id":          "i-0123456789abcdef0",
		"/2009-04-04/meta-data/placement/":           "availability-zone\navailability-zone-id\nregion",
		"/2021-03-23/dynamic/instance-identity":      "document",
		"//latest/meta-data/network/interfaces/macs": "02:00:00:00:00:10/",
		"/latest/meta-data/autoscaling/":             "",
		"/latest/user-data":                          "",
	} {
		get := httptest.NewRequest(http.MethodGet, path, nil)
		if got := serve(s, get).Code; got != http.StatusUnauthorized {
			t.Errorf("%s without a token: got %d", path, got)
		}
		get.Header.Set(tokenHeader, token)
		if w := serve(s, get); w.Body.String() != want || (w.Code == http.StatusNotFound) != (want == "") {
			t.Errorf("%s: got %d %q, want %q", path, w.Code, w.Body, want)
		}
	}
}

func TestSignaturesAreChecked(t *testing.T) {
	const body = "Action=DescribeInstances&InstanceId.1=i-0123456789abcdef0"
	good := Defaults().Keys
	for name, test := range map[string]struct {
		keys       Keys
		signedBody string
		age        time.Duration
		want       string
	}{
		"good":          {good, body, 0, "<privateDnsName>ip-10-99-0-10."},
		"wrong secret":  {Keys{good.ID, "other", good.SessionToken}, body, 0, "AuthFailure"},
		"no session":    {Keys{good.ID, good.Secret, ""}, body, 0, "AuthFailure"},
		"another body":  {good, "", 0, "AuthFailure"},
		"signed before": {good, body, time.Hour, "RequestExpired"},
	} {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		keys := aws.Credentials{AccessKeyID: test.keys.ID, SecretAccessKey: test.keys.Secret, SessionToken: test.keys.SessionToken}
		if err := v4.NewSigner().SignHTTP(t.Context(), keys, r, digest([]byte(test.signedBody)), "ec2", "us-west-2", time.Now().Add(-test.age)); err != nil {
			t.Fatal(err)
		}
		if got := serve(New(), r).Body.String(); !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
