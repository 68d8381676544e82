package awsmock

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const algorithm = "AWS4-HMAC-SHA256"

// signature is what a request claims under Signature Version 4.
type signature struct {
	keyID, scope, region, service string
	date, headers, value, session string
}

func headerSignature(r *http.Request) (signature, bool) {
	list, ok := strings.CutPrefix(r.Header.Get("Authorization"), algorithm+" ")
	fields := map[string]string{}
	for field := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name] = value
	}
	return signature{
		date: r.Header.Get("X-Amz-Date"), session: r.Header.Get("X-Amz-Security-Token"),
		headers: fields["SignedHeaders"], value: fields["Signature"],
	}.withCredential(fields["Credential"]), ok
}

func querySignature(query url.Values) signature {
	return signature{
		date: query.Get("X-Amz-Date"), session: query.Get("X-Amz-Security-Token"),
		headers: query.Get("X-Amz-SignedHeaders"), value: query.Get("X-Amz-Signature"),
	}.withCredential(query.Get("X-Amz-Credential"))
}

func (s signature) withCredential(credential string) signature {
	if parts := strings.Split(credential, "/"); len(parts) == 5 {
		s.keyID, s.scope, s.region, s.service = parts[0], strings.Join(parts[1:], "/"), parts[2], parts[3]
	}
	return s
}

// fresh reports whether the signature was made within the given time of now.
func (s signature) fresh(now time.Time, within time.Duration) bool {
	signed, err := time.Parse("20060102T150405Z", s.date)
	return err == nil && now.Sub(signed).Abs() <= within
}

// madeWith reports whether the keys made this signature for the request.
func (s signature) madeWith(keys Keys, r *http.Request, body []byte) bool {
	query := r.URL.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return name == "X-Amz-Signature" })
	var headers strings.Builder
	for name := range strings.SplitSeq(s.headers, ";") {
		value := r.Header.Get(name)
		switch name {
		case "host":
			value = r.Host
		case "content-length":
			value = strconv.Itoa(len(body))
		}
		fmt.Fprintf(&headers, "%s:%s\n", name, value)
	}
	canonical := strings.Join([]string{
		r.Method,
		strings.ReplaceAll(r.URL.EscapedPath(), "%", "%25"), // the path is escaped twice
		strings.ReplaceAll(query.Encode(), "+", "%20"),
		headers.String(), s.headers, digest(body),
	}, "\n")
	key := []byte("AWS4" + keys.Secret)
	for _, text := range append(strings.Split(s.scope, "/"), strings.Join([]string{algorithm, s.date, s.scope, digest([]byte(canonical))}, "\n")) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return s.keyID == keys.ID && s.session == keys.SessionToken && s.value == hex.EncodeToString(key)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
