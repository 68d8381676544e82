package mimeparts

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// cloudInitUndoes reports whether cloud-init gets through the layers around a whole user-data.
func cloudInitUndoes(layers []layer) bool {
	return slices.ContainsFunc([][]layer{{}, {layerGzip}, {layerBase64}, {layerBase64, layerGzip}},
		func(known []layer) bool { return slices.Equal(known, layers) })
}

// cloudInitTakesForMIME reports whether cloud-init parses a text that starts with headers.
// To its parser, the second CR of a text that was converted twice is a blank line.
func cloudInitTakesForMIME(text string) bool {
	first, _, _ := strings.Cut(text, "\n")
	return strings.Contains(strings.ToLower(head(text, 4096)), "mime-version:") && !strings.HasSuffix(first, "\r\r") && utf8.ValidString(text)
}

// hasLatin1 finds the letters, such as é, that cloud-init turns into invalid UTF-8 in a part
// with no transfer encoding. It then fails to save the part.
func hasLatin1(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r >= 0x80 && r <= 0xff })
}

// cloudInitType returns the type that cloud-init would handle a part as.
func cloudInitType(declared, body string) string {
	if marked := markedType(body); marked != "" && (declared == typePlain || declared == TypeScript) {
		return marked
	}
	return declared
}

// cloudInitCanUse reports whether a part that cloud-init finds would work there. It executes scripts directly,
// so those that are left to it need #! as their first bytes; YAML does not survive stray lines after it.
func cloudInitCanUse(kind Kind, body string, overrun bool) bool {
	if !utf8.ValidString(body) {
		return false
	}
	switch kind {
	case Script:
		return indentOf(span{text: body}.trimmed().text) == ""
	case Boothook:
		return strings.HasPrefix(strings.TrimLeft(strings.TrimPrefix(body, BoothookMarker), blanks), "#!")
	case PerBoot, PerInstance, PerOnce:
		return strings.HasPrefix(body, "#!")
	case CloudConfig, CloudInitOnly:
		return !overrun
	}
	return false
}

// isGzipType knows the types whose parts cloud-init unpacks.
func isGzipType(mediaType string) bool {
	subtype, ok := strings.CutPrefix(mediaType, "application/")
	return ok && slices.Contains([]string{"gzip", "gzip-compressed", "gzipped", "x-compress", "x-compressed", "x-gunzip", "x-gzip", "x-gzip-compressed"}, subtype)
}
