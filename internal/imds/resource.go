package imds

import "errors"

// A resource is the path of something that IMDS serves.
type resource string

func metadata(path string) resource { return resource("meta-data/" + path) }

// verdict judges each answer, 404 included, and may ask for another.
type verdict func(body []byte, err error) ([]byte, error)

func required(body []byte, err error) ([]byte, error) { return body, err }

func optional(body []byte, err error) ([]byte, error) {
	if errors.Is(err, errAbsent) {
		return nil, nil
	}
	return body, err
}
