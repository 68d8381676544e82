package mimeparts

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const (
	gzipMagic = "\x1f\x8b"
	utf8BOM   = "\ufeff"
	// sampleSize is how much of a text decides whether it is binary: a script may end in a payload.
	sampleSize = 64
)

// ErrTooLarge says that data unpacks to more than its limit.
var ErrTooLarge = errors.New("too large once unpacked")

// Stored returns the bytes that EC2 would store and count against its 16 KiB:
// the data, less the base64 in which the API takes it.
func Stored(data []byte) []byte {
	if decoded, ok := hiddenInBase64(string(data)); ok {
		return []byte(decoded)
	}
	return data
}

// Gunzip unpacks at most limit bytes, or returns ErrTooLarge.
func Gunzip(packed string, limit int) (string, error) {
	text, _, err := gunzip(packed, limit)
	return text, err
}

// gunzip also returns the line end that a shell or an editor may have added after the last member.
func gunzip(packed string, limit int) (text, trailer string, err error) {
	source := strings.NewReader(packed)
	var out strings.Builder
	var unpacker gzip.Reader
	buffer := make([]byte, 32<<10)
	for trailer = packed; strings.TrimLeft(trailer, "\r\n\x00") != ""; trailer = packed[len(packed)-source.Len():] {
		if err := unpacker.Reset(source); err != nil {
			return "", "", err
		}
		unpacker.Multistream(false)
		if _, err := io.CopyBuffer(&out, io.LimitReader(&unpacker, int64(limit-out.Len()+1)), buffer); err != nil {
			return "", "", err
		}
		if out.Len() > limit {
			return "", "", ErrTooLarge
		}
	}
	return out.String(), trailer, nil
}

// DecodeBase64 decodes base64 however it is wrapped, indented or padded.
func DecodeBase64(text string) (string, error) {
	bare := strings.NewReplacer(" ", "", "\t", "").Replace(strings.TrimRight(text, "= \t\r\n"))
	decoded, err := base64.RawStdEncoding.DecodeString(bare)
	return string(decoded), err
}

// hiddenInBase64 decodes base64 that nothing declared. Plain words are often valid base64 too,
// so the result has to make sense.
func hiddenInBase64(text string) (string, bool) {
	const shortest = 8
	if text = strings.TrimSpace(text); len(text) < shortest || strings.ContainsAny(head(text, sampleSize), "#:-[{") {
		return "", false
	}
	decoded, err := DecodeBase64(text)
	return decoded, err == nil && (strings.HasPrefix(decoded, gzipMagic) || utf16Of(decoded) != nil || startsAsText(decoded))
}

// startsAsText reports whether the first line, as far as the sample goes, is printable UTF-8.
func startsAsText(text string) bool {
	for i, r := range text {
		if i >= sampleSize || r == '\n' && strings.HasPrefix(text, "#!") {
			break
		}
		if r == utf8.RuneError || isControl(r) {
			return false
		}
	}
	return true
}

func isControl(r rune) bool { return r < ' ' && r != '\t' && r != '\r' && r != '\n' }

// utf16Of knows UTF-16 by its BOM, or by the zero halves of two ASCII characters.
func utf16Of(text string) encoding.Encoding {
	zeros := func(i int) bool {
		return len(text) >= 4 && text[i] == 0 && text[i+2] == 0 && text[1-i] != 0 && text[3-i] != 0
	}
	switch {
	case strings.HasPrefix(text, "\xff\xfe") || zeros(1):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(text, "\xfe\xff") || zeros(0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// A layer is one encoding around a text.
type layer string

const (
	layerGzip         layer = "gzip"
	layerLooseGzip    layer = "gzip and a line end"
	layerBase64       layer = "base64"
	layerLooseBase64  layer = "wrapped base64"
	layerCharacterSet layer = "BOM or UTF-16"
)

// peel undoes the outermost encoding. It returns no layer for plain text.
func peel(text string, limit int) (string, layer, error) {
	if strings.HasPrefix(text, gzipMagic) {
		inner, trailer, err := gunzip(text, limit)
		if strings.Trim(trailer, "\x00") != "" {
			return inner, layerLooseGzip, err
		}
		return inner, layerGzip, err
	}
	if strings.HasPrefix(text, utf8BOM) {
		return strings.TrimLeft(text, utf8BOM), layerCharacterSet, nil
	}
	if utf16 := utf16Of(text); utf16 != nil {
		// An odd byte is a line end that was added afterwards.
		inner, err := utf16.NewDecoder().String(text[:len(text)&^1])
		return inner, layerCharacterSet, err
	}
	if inner, ok := hiddenInBase64(text); ok {
		if len(text)%4 != 0 || strings.ContainsAny(text, blanks) {
			return inner, layerLooseBase64, nil
		}
		return inner, layerBase64, nil
	}
	return text, "", nil
}
